"""Products from the last step of training two small networks, in FP32, on data made here.

Each layer returns its output, and the function that takes a gradient back through it.
"""

import math
from collections.abc import Callable
from functools import lru_cache, reduce

import numpy as np

from gemm_ladder.core.describe.shapes import Layout, Shape
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.experiments.computed import Context, Kind, Pair

Backward = Callable[[Array], Array]
Layer = Callable[[Array], tuple[Array, Backward]]
Products = dict[str, Pair]

LANGUAGE_STEPS, SEQUENCES, HEADS = 100, 16, 8
DIGIT_STEPS, PIXELS, DIGITS = 200, 64, 10
LEARNING_RATE, WEIGHT_DECAY, BETAS = 1e-3, 0.01, (0.9, 0.999)


class Linear:
    """Its weights have a row for each output, as PyTorch's do. Going back is a step of AdamW."""

    def __init__(self, context: Context, inputs: int, outputs: int, seed: int) -> None:
        rng, self.context = context.xp.random.default_rng(seed), context
        self.weights = rng.standard_normal((outputs, inputs), np.float32) / math.sqrt(3 * inputs)
        self.mean, self.square, self.steps = 0 * self.weights, 0 * self.weights, 0

    def __call__(self, x: Array) -> tuple[Array, Backward]:
        self.input = x
        return self.context.product(x, self.weights.T), self._backward

    def _backward(self, gradient: Array) -> Array:
        self.gradient, self.steps = gradient, self.steps + 1
        passed_on = self.context.product(gradient, self.weights)
        change = self.context.product(gradient.T, self.input)
        self.mean += (1 - BETAS[0]) * (change - self.mean)
        self.square += (1 - BETAS[1]) * (change * change - self.square)
        of_mean, of_square = (1 - beta**self.steps for beta in BETAS)
        step = self.mean / of_mean / (self.context.xp.sqrt(self.square / of_square) + 1e-8)
        self.weights -= LEARNING_RATE * (step + WEIGHT_DECAY * self.weights)
        return passed_on


@lru_cache(maxsize=1)
def language_model(context: Context) -> Products:
    """A transformer of two layers, with fixed random embeddings."""
    xp, width, words, length = context.xp, *map(context.scaled, (1024, 16384, 256))
    sizes = [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)] * 2
    *linear, head = (
        Linear(context, *sides, seed) for seed, sides in enumerate([*sizes, (width, words)])
    )
    layers = []
    for qkv, mix, up, down in (linear[:4], linear[4:]):
        layers.append(_residual(_in_order(_rms_norm, qkv, _attention(context, length), mix)))
        layers.append(_residual(_in_order(_rms_norm, up, _silu, down)))
    model = _in_order(*layers, _rms_norm, head)
    embeddings = xp.random.default_rng(99).standard_normal((words + length, width), np.float32)

    for text in xp.asarray(_sentences(words, length + 1)):
        x = embeddings[text[:, :-1]] + embeddings[words:]
        _train(context, model, x.reshape(-1, width), text[:, 1:].ravel())
    qkv, down = linear[4], linear[7]
    return {
        "logit_gradient": (head.gradient, head.weights),
        "qkv_gradient": (qkv.input.T, qkv.gradient),
        "word_gradient": (head.gradient.T, head.input),
        "activations": (down.input, down.weights.T),
    }


@lru_cache(maxsize=1)
def digit_classifier(context: Context) -> Products:
    """Three ReLU layers, on noisy copies of ten patterns."""
    rng, width, count = np.random.default_rng(0), context.scaled(2048), context.scaled(3594)
    labels = rng.integers(DIGITS, size=count)
    patterns = rng.random((DIGITS, PIXELS)) < 0.3
    images = (patterns[labels] + rng.normal(0, 0.7, (count, PIXELS))).astype(np.float32)
    sizes = [(PIXELS, width), (width, width), (width, width), (width, DIGITS)]
    *hidden, head = (Linear(context, *sides, seed) for seed, sides in enumerate(sizes))
    model = _in_order(*(layer for each in hidden for layer in (each, _relu)), head)
    x, targets = context.xp.asarray(images), context.xp.asarray(labels)
    for _ in range(DIGIT_STEPS):
        _train(context, model, x, targets)
    return {"relu_gradient": (hidden[1].gradient.T, hidden[1].input)}


def _sentences(words: int, length: int) -> Array:
    """Words come by Zipf's law, and each has one that is likely to follow it."""
    rng, frequencies = np.random.default_rng(0), 1 / np.arange(1, words + 1)
    frequencies /= frequencies.sum()
    likely = rng.choice(words, words, p=frequencies)
    text = rng.choice(words, (LANGUAGE_STEPS, SEQUENCES, length), p=frequencies)
    for place in range(1, length):
        follows = rng.random(text.shape[:2]) < 0.6
        text[..., place] = np.where(follows, likely[text[..., place - 1]], text[..., place])
    return text


def _train(context: Context, model: Layer, x: Array, targets: Array) -> None:
    """One step down the cross-entropy."""
    logits, backward = model(x)
    gradient = context.softmax(logits)
    gradient[context.xp.arange(len(x)), targets] -= 1
    gradient /= len(x)
    backward(gradient)
    context.alive()


def _in_order(*layers: Layer) -> Layer:
    def forward(x: Array) -> tuple[Array, Backward]:
        ways_back: list[Backward] = []
        for layer in layers:
            x, back = layer(x)
            ways_back.append(back)
        return x, lambda gradient: reduce(lambda g, back: back(g), ways_back[::-1], gradient)

    return forward


def _residual(layer: Layer) -> Layer:
    def forward(x: Array) -> tuple[Array, Backward]:
        y, back = layer(x)
        return x + y, lambda gradient: gradient + back(gradient)

    return forward


def _rms_norm(x: Array) -> tuple[Array, Backward]:
    def mean(values: Array) -> Array:
        return values.sum(axis=-1, keepdims=True) / x.shape[-1]

    rms = np.sqrt(mean(x * x))
    y = x / rms
    return y, lambda gradient: (gradient - y * mean(gradient * y)) / rms


def _relu(x: Array) -> tuple[Array, Backward]:
    is_on, zero = x > 0, np.float32(0)
    return np.where(is_on, x, zero), lambda gradient: np.where(is_on, gradient, zero)


def _silu(x: Array) -> tuple[Array, Backward]:
    gate = 1 / (1 + np.exp(-x))
    y = x * gate
    return y, lambda gradient: gradient * (gate + y * (1 - gate))


def _attention(context: Context, length: int) -> Layer:
    """Causal. It takes each token's queries, keys and values side by side."""
    xp, product = context.xp, context.product
    future = xp.asarray(np.triu(np.full((length, length), -np.inf, np.float32), 1))

    def by_head(x: Array, parts: int) -> Array:
        return x.reshape(SEQUENCES, length, parts, HEADS, -1).transpose(2, 0, 3, 1, 4).copy()

    def by_token(*parts: Array) -> Array:
        return xp.stack(parts).transpose(1, 3, 0, 2, 4).reshape(SEQUENCES * length, -1)

    def forward(x: Array) -> tuple[Array, Backward]:
        q, k, v = by_head(x, 3)
        scale = 1 / math.sqrt(q.shape[-1])
        weights = context.softmax(scale * product(q, k.swapaxes(2, 3)) + future)

        def backward(gradient: Array) -> Array:
            (of_output,) = by_head(gradient, 1)
            weighted = weights * product(of_output, v.swapaxes(2, 3))
            of_scores = scale * (weighted - weights * weighted.sum(axis=-1, keepdims=True))
            of_v = product(weights.swapaxes(2, 3), of_output)
            return by_token(product(of_scores, k), product(of_scores.swapaxes(2, 3), q), of_v)

        return by_token(product(weights, v)), backward

    return forward


def _from(train: Callable[[Context], Products], name: str, layout: Layout, shape: Shape) -> Kind:
    return Kind(lambda context: train(context)[name], layout, shape)


KINDS = {
    "activations": _from(language_model, "activations", "nt", Shape(4096, 1024, 4096)),
    "logit_gradient": _from(language_model, "logit_gradient", "nn", Shape(4096, 1024, 16384)),
    "qkv_gradient": _from(language_model, "qkv_gradient", "tn", Shape(1024, 3072, 4096)),
    "word_gradient": _from(language_model, "word_gradient", "tn", Shape(16384, 1024, 4096)),
    "relu_gradient": _from(digit_classifier, "relu_gradient", "tn", Shape(2048, 2048, 3594)),
}
