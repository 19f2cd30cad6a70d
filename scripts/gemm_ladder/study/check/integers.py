"""References for int32, which must be met exactly. Serves CuPy and NumPy alike."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from gemm_ladder.core.describe.problems import Operation
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.check.accuracy import SLICE_ELEMENTS, Product, slices, tiles
from gemm_ladder.study.check.comparison import Comparison

INT32 = np.iinfo(np.int32)


def compare_product(xp: Any, product: Product, c: Array, alive: Callable[[], None]) -> Comparison:
    comparison, (down, across) = Comparison("C", c.shape), map(range, c.shape)
    for rows, cols, reference in wrapped_product(xp, product):
        _add(comparison, (down[rows], across[cols]), c[rows, cols], reference)
        alive()
    return comparison


def compare_vectors(xp: Any, operation: Operation, *arrays: Array) -> Comparison:
    """Not by the baseline's own call, which is judged here too."""
    x, *others, result = arrays
    parts = slices(x.size, 4 * SLICE_ELEMENTS)
    if operation == "minimum":
        comparison = Comparison("the minimum", ())
        least = xp.stack([x[part].astype(np.float64).min() for part in parts]).min()
        _add(comparison, (), result, least)
        return comparison
    comparison, sign = Comparison("z", x.shape), 1 if operation == "add" else -1
    for part in parts:
        unwrapped = x[part].astype(np.int64) + sign * others[0][part].astype(np.int64)
        _add(comparison, (range(x.size)[part],), result[part], unwrapped.astype(np.int32))
    return comparison


def wrapped_product(xp: Any, product: Product) -> Iterator[tuple[slice, slice, Array]]:
    """Slices of the result modulo 2^32, by float64 products of halves: a BLAS is far faster."""
    a, b, c0, alpha, beta = product
    for rows, cols, depths in tiles(product.shape):
        total = xp.zeros((rows.stop - rows.start, cols.stop - cols.start), np.int64)
        for depth in depths:
            (a_low, a_high), (b_low, b_high) = _halves(a[rows, depth]), _halves(b[depth, cols])
            # A slice's sums stay within 2^52. High times high is a multiple of 2^32.
            total += (a_low @ b_low).astype(np.int64)
            total += (a_low @ b_high + a_high @ b_low).astype(np.int64) << 16
        total *= int(alpha)
        if beta and c0 is not None:
            total += int(beta) * c0[rows, cols].astype(np.int64)
        yield rows, cols, total.astype(np.int32)


def _halves(matrix: Array) -> tuple[Array, Array]:
    """matrix = low + 2^16 high, with each within 2^15."""
    low = matrix.astype(np.int16).astype(np.float64)
    return low, (matrix - low) / 2**16


def _add(comparison: Comparison, axes: Sequence[range], got: Array, reference: Array) -> None:
    error = abs(got.astype(np.float64) - reference)
    comparison.add(axes, error != 0, got, reference, error)
