"""Operands from real computations, seeded. docs/experiments.md describes each."""

from collections.abc import Callable
from typing import NamedTuple

from gemm_ladder.core.describe.problems import Gemm, Layout
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.experiments.computed import networks, numerical
from gemm_ladder.study.experiments.computed.context import FULL_SIZE, Context, Pair

CUBE = Shape(FULL_SIZE, FULL_SIZE, FULL_SIZE)


class Kind(NamedTuple):
    make: Callable[[Context], Pair]
    layout: Layout = "nn"  # in which the product arises
    full_shape: Shape = CUBE

    def problem(self, size: int = FULL_SIZE) -> Gemm:
        shape = Shape(*(side * size // FULL_SIZE for side in self.full_shape))
        return Gemm(shape, layout=self.layout)

    def size_of(self, problem: Gemm) -> int:
        return problem.shape.m * FULL_SIZE // self.full_shape.m


_TRAINED: list[tuple[str, Callable[[Context], networks.Trained], Layout, Shape]] = [
    ("activations", networks.language_model, "nt", Shape(4096, 1024, 4096)),
    ("logit_gradient", networks.language_model, "nn", Shape(4096, 1024, 16384)),
    ("qkv_gradient", networks.language_model, "tn", Shape(1024, 3072, 4096)),
    ("word_gradient", networks.language_model, "tn", Shape(16384, 1024, 4096)),
    ("relu_gradient", networks.digit_classifier, "tn", Shape(2048, 2048, 3594)),
]


def _from(train: Callable[[Context], networks.Trained], name: str) -> Callable[[Context], Pair]:
    return lambda context: train(context).products[name]


KINDS = {
    "gaussian_kernel": Kind(numerical.gaussian_kernel),
    "attention": Kind(numerical.attention),
    "cholesky": Kind(numerical.cholesky, "nt"),
    "markov_chain": Kind(numerical.markov_chain),
    "heat": Kind(numerical.heat),
    "chebyshev": Kind(numerical.chebyshev),
    "vandermonde": Kind(numerical.vandermonde, "tn"),
    "covariance": Kind(numerical.covariance, "tn"),
    "turbulence": Kind(numerical.turbulence),
    "graph": Kind(numerical.graph),
} | {name: Kind(_from(train, name), layout, shape) for name, train, layout, shape in _TRAINED}
