"""Small implementations of common models. Each maps a batch to its mean loss."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

Batch = tuple[Tensor, ...]  # in training, inputs and targets


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, bias: bool, rotary: bool) -> None:
        super().__init__()
        self.heads, self.rotary = heads, rotary
        self.qkv, self.out = nn.Linear(width, 3 * width, bias), nn.Linear(width, width, bias)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (
            each.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for each in self.qkv(x).chunk(3, dim=-1)
        )
        if self.rotary:
            q, k = _rotated(q), _rotated(k)
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.out(mixed.transpose(1, 2).flatten(2))


def _rotated(x: Tensor) -> Tensor:
    """Turns pairs of features by angles that grow with the token's place."""
    length, pairs = x.shape[-2], x.shape[-1] // 2
    count = partial(torch.arange, device=x.device, dtype=torch.float64)
    angles = count(length)[:, None] * 10_000 ** (-count(pairs) / pairs)
    turns = torch.polar(torch.ones_like(angles), angles).to(x.dtype.to_complex())
    return torch.view_as_real(torch.view_as_complex(x.unflatten(-1, (pairs, 2))) * turns).flatten(3)


class SwiGlu(nn.Module):
    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.gate, self.up = (nn.Linear(width, inner, bias=False) for _ in range(2))
        self.down = nn.Linear(inner, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.down(functional.silu(self.gate(x)) * self.up(x))


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class LanguageModel(nn.Module):
    def __init__(self, words: int, width: int, blocks: list[nn.Module], longest: int = 0) -> None:
        """With `longest`, each place up to that has an embedding too."""
        super().__init__()
        self.words, self.places = nn.Embedding(words, width), nn.Embedding(longest, width)
        self.blocks, self.head = nn.Sequential(*blocks), nn.Linear(width, words, bias=False)
        for weights in self.parameters():
            if weights.dim() == 2:
                nn.init.normal_(weights, std=0.02)

    def forward(self, tokens: Tensor, targets: Tensor) -> Tensor:
        x = self.words(tokens)
        if self.places.num_embeddings:
            x = x + self.places.weight[: tokens.shape[1]]
        return functional.cross_entropy(self.head(self.blocks(x)).flatten(0, 1), targets.flatten())


def gpt2(layers: int, width: int, heads: int, words: int) -> nn.Module:
    blocks = []
    for _ in range(layers):
        up, down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        blocks += [
            Residual(nn.LayerNorm(width), Attention(width, heads, bias=True, rotary=False)),
            Residual(nn.LayerNorm(width), up, nn.GELU("tanh"), down),
        ]
    model = LanguageModel(words, width, [*blocks, nn.LayerNorm(width)], longest=1024)
    model.head.weight = model.words.weight
    return model


def llama(layers: int, width: int, inner: int, heads: int, words: int) -> nn.Module:
    norm, blocks = partial(nn.RMSNorm, width, eps=1e-5), []
    for _ in range(layers):
        blocks += [
            Residual(norm(), Attention(width, heads, bias=False, rotary=True)),
            Residual(norm(), SwiGlu(width, inner)),
        ]
    return LanguageModel(words, width, [*blocks, norm()])


class Mlp(nn.Sequential):
    def __init__(self, layers: int, width: int, activation: type[nn.Module]) -> None:
        parts = [part for _ in range(layers) for part in (nn.Linear(width, width), activation())]
        super().__init__(*parts[:-1])
        for layer in parts[::2]:  # PyTorch's default would let the signal fade
            nn.init.kaiming_normal_(layer.weight)

    def forward(self, x: Tensor, targets: Tensor) -> Tensor:
        return functional.mse_loss(super().forward(x), targets)


def sentences(count: int, length: int, words: int) -> Batch:
    """Words are drawn by Zipf's law, so that the gradients are as uneven as those of text."""
    chances = 1 / torch.arange(1, words + 1)
    tokens = torch.multinomial(chances, count * (length + 1), replacement=True).view(count, -1)
    return tokens[:, :-1].contiguous(), tokens[:, 1:].contiguous()


def points(rows: int, features: int, copies: int = 1) -> Batch:
    """Each target is a smooth function of two features. Few features are quick to learn."""
    x = torch.randn(rows, features).repeat(1, copies)
    return x, torch.sin(x) + torch.tanh(x.roll(1, dims=1))


class Workload(NamedTuple):
    model: Callable[[], nn.Module]
    batch: Callable[[], Batch]
    run: Callable[..., Tensor] = nn.Module.__call__  # on the model and the batch
    trains: bool = True  # then `run` gives the mean loss
    in_a_graph: bool = False


_SMALL_MLP = Workload(partial(Mlp, 6, 512, nn.SiLU), partial(points, 10_000, 512))
WORKLOADS = {
    "gpt2": Workload(partial(gpt2, 12, 768, 12, 50_257), partial(sentences, 8, 512, 50_257)),
    "llama": Workload(
        partial(llama, 4, 2048, 5632, 16, 32_000), partial(sentences, 8, 512, 32_000)
    ),
    "mlp": Workload(partial(Mlp, 6, 4096, nn.ReLU), partial(points, 4096, 4096)),
    "small_mlp": _SMALL_MLP,
    "small_mlp_graph": _SMALL_MLP._replace(in_a_graph=True),
}
LOSS_TASK = Workload(partial(Mlp, 3, 1024, nn.SiLU), partial(points, 4096, 16, 64))
