"""What a computation is given to work with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gemm_ladder.core.gpu.interface import Array, Multiply
from gemm_ladder.core.gpu.strides import product_shape
from gemm_ladder.study.gpu.interface import Arrays

FULL_SIZE = 4096

Pair = tuple[Array, Array]  # A and B, where a transposed one is a view


@dataclass(frozen=True)
class Context:
    arrays: Arrays
    baseline: Multiply  # true FP32, whatever the environment tells CuPy's own product
    size: int = FULL_SIZE
    alive: Callable[[], None] = lambda: None

    @property
    def xp(self) -> Any:
        return self.arrays.xp

    def scaled(self, at_full_size: int) -> int:
        return at_full_size * self.size // FULL_SIZE

    def product(self, a: Array, b: Array) -> Array:
        c = self.xp.empty(product_shape(a.shape, b.shape), np.float32)
        self.baseline(a, b, c, 1.0, 0.0)
        return c

    def softmax(self, scores: Array) -> Array:
        weights = self.xp.exp(scores - scores.max(axis=-1, keepdims=True))
        weights /= weights.sum(axis=-1, keepdims=True)
        return weights
