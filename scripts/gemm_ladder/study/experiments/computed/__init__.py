"""Operands from real computations, seeded. docs/experiments.md describes each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gemm_ladder.core.describe.problems import Gemm, Layout
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.gpu.interface import Array, Multiply
from gemm_ladder.core.gpu.strides import product_shape
from gemm_ladder.study.check.accuracy import Arrays

FULL_SIZE = 4096

Pair = tuple[Array, Array]  # A and B, where a transposed one is a view


@dataclass(frozen=True)
class Context:
    """What a computation is given to work with."""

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


class Kind(NamedTuple):
    make: Callable[[Context], Pair]
    layout: Layout = "nn"  # in which the product arises
    full_shape: Shape = Shape(FULL_SIZE, FULL_SIZE, FULL_SIZE)

    def problem(self, size: int = FULL_SIZE) -> Gemm:
        shape = Shape(*(side * size // FULL_SIZE for side in self.full_shape))
        return Gemm(shape, layout=self.layout)

    def size_of(self, problem: Gemm) -> int:
        return problem.shape.m * FULL_SIZE // self.full_shape.m
