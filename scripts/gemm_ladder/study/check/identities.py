"""Clauses 5 to 7 of the contract (docs/method.md): what `auto` keeps to the bit in float32."""

import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.precisions import FP32
from gemm_ladder.core.describe.problems import Gemm, Layout
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.check.cases import ALIGNED_ROWS, PRIMES, widely_scaled
from gemm_ladder.study.check.comparison import Comparison

# The last takes tensor cores and several waves, of which a kernel may want to split the last.
SHAPES = [PRIMES, ALIGNED_ROWS, Shape(5, 300, 1031), Shape(150, 140, 4099), Shape(2304, 2304, 2304)]
# Primes, so that equal rows and equal columns meet every place in a tile.
DISTINCT_ROWS, DISTINCT_COLUMNS = 31, 37
GRAM_LAYOUTS: tuple[Layout, ...] = ("nt", "tn")  # x @ x.T and x.T @ x


class Identity(NamedTuple):
    """Operands on the host, and what the clause makes of their product."""

    name: str
    problem: Gemm  # if symmetric, B must be given as A's own memory
    a: Array
    b: Array
    expected: Callable[[Array], Array]  # from C, which stands wherever the clause is silent

    def require(self, c: Array) -> None:
        if not np.array_equal(c, expected := self.expected(c)):
            Comparison("C", c.shape).add_exact(map(range, c.shape), c, expected).require_right()


def shapes_for(kernel: Kernel) -> list[Shape]:
    """None, unless it is `auto` in float32 or a kernel that `auto` may choose there."""
    if kernel.precision != FP32 or not (kernel.offered or kernel.description.auto):
        return []
    m, n, k = kernel.multiples
    return [shape.rounded_up(Shape(math.lcm(m, n), n, k)) for shape in SHAPES]


@cache
def identities(shape: Shape) -> tuple[Identity, ...]:
    rng, (m, n, k) = np.random.default_rng(0), shape
    a, b = rng.standard_normal((m, k), np.float32), rng.standard_normal((k, n), np.float32)
    rows, cols = np.arange(m) % DISTINCT_ROWS, np.arange(n) % DISTINCT_COLUMNS
    grams = (Gemm(Shape(m, m, k), layout=each, symmetric=True) for each in GRAM_LAYOUTS)
    equal = a[rows], b.take(cols, axis=1)
    return (
        *_selections(rng, Gemm(shape), a, b),
        *(Identity("a matrix times its transpose", x, a, a.T, np.transpose) for x in grams),
        Identity("equal rows and columns", Gemm(shape), *equal, lambda c: c[rows][:, cols]),
    )


def _selections(rng: np.random.Generator, problem: Gemm, a: Array, b: Array) -> Iterator[Identity]:
    def selection(name: str, left: Array, right: Array) -> Identity:
        known = _selected(left, right)
        return Identity(name, problem, left, right, lambda c: np.where(np.isnan(known), c, known))

    # Each row of the first, and each column of the second, has a single one.
    order = rng.permutation(len(b))
    in_rows = np.resize(order, len(a))[:, None] == np.arange(len(b))
    in_cols = np.resize(order, b.shape[1]) == np.arange(len(b))[:, None]
    yield selection("a permutation of rows", in_rows.astype(np.float32), b)
    yield selection("a permutation of columns", a, in_cols.astype(np.float32))
    in_rows[::3], in_cols[:, ::5] = True, True  # these lines keep all of their values
    a, b = a * in_rows, b * in_cols
    yield selection("lines with one nonzero", a, b)
    wide = (widely_scaled(rng, matrix, 60) for matrix in (a, b))
    yield selection("lines with one nonzero, from 2^-60 to 2^60", *wide)


def _selected(a: Array, b: Array) -> Array:
    """The one FP32 product where a row of A or a column of B has a single nonzero, else NaN."""
    c = np.full((len(a), b.shape[1]), np.nan, np.float32)
    for left, right, result in ((a, b, c), (b.T, a.T, c.T)):
        (lines,) = (np.count_nonzero(left, axis=1) == 1).nonzero()
        places = (left[lines] != 0).argmax(axis=1)
        result[lines] = left[lines, places, None] * right[places]
    return c
