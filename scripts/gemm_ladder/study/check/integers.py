"""The reference for a GEMM in int32, which must be met exactly. Serves CuPy and NumPy alike."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.check.accuracy import Product, tiles
from gemm_ladder.study.check.comparison import Comparison


def compare_product(xp: Any, product: Product, c: Array, alive: Callable[[], None]) -> Comparison:
    comparison, (down, across) = Comparison("C", c.shape), map(range, c.shape)
    for rows, cols, reference in wrapped_product(xp, product):
        comparison.add_exact((down[rows], across[cols]), c[rows, cols], reference)
        alive()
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
        total *= int(alpha.real)
        if beta and c0 is not None:
            total += int(beta.real) * c0[rows, cols].astype(np.int64)
        yield rows, cols, total.astype(np.int32)


def _halves(matrix: Array) -> tuple[Array, Array]:
    """matrix = low + 2^16 high, with each within 2^15."""
    low = matrix.astype(np.int16).astype(np.float64)
    return low, (matrix - low) / 2**16
