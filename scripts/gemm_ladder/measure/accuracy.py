"""The accuracy contract (docs/method.md), judged against float64. Serves CuPy and NumPy alike."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from gemm_ladder.describe.shapes import Shape
from gemm_ladder.gpu.interface import Array, Arrays

U = 2.0**-24
TF32_SLACK = 2 * 2.0**-10  # two factors, each cut to 11 bits; for the inexact reference alone
FLOAT32_MAX = float(np.finfo(np.float32).max)

# The reference is built in slices of this many elements, so that it fits wherever the kernel does.
SLICE_ELEMENTS = 2**22


class HostArrays:
    xp: Any = np

    def widen(self, array: Array) -> Array:
        return array.astype(np.float64)


HOST = HostArrays()


class WrongResultError(Exception):
    """The message says where and how."""


class Product(NamedTuple):
    """C = alpha A B + beta C0. There need be no C0 when beta is 0."""

    a: Array
    b: Array
    c0: Array | None = None
    alpha: float = 1.0
    beta: float = 0.0

    @property
    def shape(self) -> Shape:
        return Shape(self.a.shape[0], self.b.shape[1], self.a.shape[1])


class Faults:
    """The wrong elements of C. Their extent tells a bad edge or tile from a bad sum."""

    def __init__(self) -> None:
        self.count = 0
        self.first = ""
        self.rows: list[int] = []
        self.cols: list[int] = []

    def add(self, top: int, left: int, bad: Array, got: Array, reference: Array) -> None:
        """Take in a slice of C, whose first element is C[top, left]."""
        if not (count := int(bad.sum())):
            return
        self.count += count
        i, j = divmod(int(bad.argmax()), bad.shape[1])
        self.first = self.first or (
            f"C[{top + i}, {left + j}] is {float(got[i, j]):.9g}, not {float(reference[i, j]):.9g}"
        )
        for ends, start, across in ((self.rows, top, 1), (self.cols, left, 0)):
            (lines,) = bad.any(axis=across).nonzero()
            ends += start + int(lines[0]), start + int(lines[-1])

    def describe(self, elements: int) -> str:
        text = f"{self.count} of {elements} elements are wrong; {self.first}"
        if 1 < self.count < elements:
            text += f"; they lie in {_span('row', self.rows)} and {_span('column', self.cols)}"
        return text


def _span(noun: str, places: list[int]) -> str:
    low, high = min(places), max(places)
    return f"{noun} {low}" if low == high else f"{noun}s {low} to {high}"


def judge(
    arrays: Arrays,
    product: Product,
    c: Array,
    exact: bool = False,
    slack: float = 0.0,
    alive: Callable[[], None] = lambda: None,
) -> float:
    """Hold every element of C to the contract, and return the relative error of the whole."""
    xp = arrays.xp
    k = product.shape.k
    underflow = (abs(product.alpha) * k + 1) * 2.0**-148
    faults, error_squares, reference_squares = Faults(), 0.0, 0.0
    with np.errstate(invalid="ignore", over="ignore"):
        for rows, cols, reference, scale in _reference(arrays, product, exact, alive):
            got = arrays.widen(c[rows, cols])
            error = abs(got - reference)
            bound = 0.0 if exact else (2 * (k + 16) * U + slack) * scale + underflow
            finite = xp.isfinite(reference)
            # Each test says what is right, because every comparison with NaN is false.
            same_special = (got == reference) | (xp.isnan(got) & xp.isnan(reference))
            bad = ~xp.where(finite, (error <= bound) | (scale > FLOAT32_MAX), same_special)
            faults.add(rows.start, cols.start, bad, got, reference)
            error_squares += float((xp.where(finite, error, 0.0) ** 2).sum())
            reference_squares += float((xp.where(finite, reference, 0.0) ** 2).sum())
    if faults.count:
        raise WrongResultError(faults.describe(c.size))
    return math.sqrt(error_squares / reference_squares) if reference_squares else 0.0


def judge_normal(rel_error: float, shape: Shape, slack: float = 0.0) -> None:
    """The tighter bound that standard-normal inputs allow. It is what TF32 cannot keep."""
    limit = (4 + math.sqrt(shape.k)) * U + slack
    if shape.m * shape.n >= 1024 and not rel_error <= limit:
        raise WrongResultError(f"the relative error is {rel_error:.3g}, above {limit:.3g}")


def _reference(
    arrays: Arrays, product: Product, exact: bool, alive: Callable[[], None]
) -> Iterator[tuple[slice, slice, Array, Array]]:
    """Slices of the float64 result, each with the magnitude that its rounding scales with."""
    xp, widen = arrays.xp, arrays.widen
    a, b, c0, alpha, beta = product
    shape, step = product.shape, _slice_shape(product.shape)
    for rows, cols in itertools.product(_slices(shape.m, step.m), _slices(shape.n, step.n)):
        size = (rows.stop - rows.start, cols.stop - cols.start)
        reference, magnitude = xp.zeros(size), xp.zeros(size)
        for depth in _slices(shape.k if alpha else 0, step.k):
            left, right = widen(a[rows, depth]), widen(b[depth, cols])
            reference += left @ right
            if not exact:
                magnitude += abs(left) @ abs(right)
        reference *= alpha
        scale = abs(alpha) * magnitude
        if beta and c0 is not None:
            old = beta * widen(c0[rows, cols])
            reference += old
            scale += abs(old)
        alive()
        # The contract is silent where FP32 may overflow on the way.
        yield rows, cols, reference, xp.where(magnitude > FLOAT32_MAX, np.inf, scale)


def _slice_shape(shape: Shape) -> Shape:
    """Square slices for square matrices, and long ones for thin matrices."""
    m, n, k = (max(1, min(size, math.isqrt(SLICE_ELEMENTS))) for size in shape)
    m = min(shape.m, SLICE_ELEMENTS // max(n, k))
    n = min(shape.n, SLICE_ELEMENTS // max(m, k))
    return Shape(m, n, SLICE_ELEMENTS // max(m, n))


def _slices(total: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, total)) for start in range(0, total, step)]
