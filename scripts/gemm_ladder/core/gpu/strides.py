"""From the shapes and strides of three arrays to one strided product, with no array in hand."""

import math
from functools import lru_cache
from typing import NamedTuple

from gemm_ladder.core.describe.strided import StridedGemm, Strides

Sizes = tuple[int, ...]


class Arrangement(NamedTuple):
    gemm: StridedGemm | None = None  # taking the arrays to be aligned, and C0 to be C
    swapped: bool = False  # it is C' = B' A', so the launcher's A is the caller's B
    to_copy: str = ""  # with no gemm: "a", "b" or "c", which no Strides can describe


@lru_cache(maxsize=4096)
def arrange(
    unit: int,
    a_shape: Sizes,
    a_strides: Sizes,
    b_shape: Sizes,
    b_strides: Sizes,
    c_shape: Sizes,
    c_strides: Sizes,
) -> Arrangement:
    """C is not empty, and A and B broadcast to its stack. An element is `unit` of a stride."""
    stack, (m, n), k = c_shape[:-2], c_shape[-2:], a_shape[-1]
    batch = math.prod(stack)
    a = _matrices(unit, a_shape, a_strides, stack)
    b = _matrices(unit, b_shape, b_strides, stack)
    c = _matrices(unit, c_shape, c_strides, stack)
    if not c or (batch > 1 and not c.batch):
        return Arrangement(to_copy="c")
    if not (a and b):
        return Arrangement(to_copy="b" if a else "a")
    direct = StridedGemm(m, n, k, batch, a, b, c, c).folded()
    c_turned = _transposed(c, m, n)
    turned = StridedGemm(
        n, m, k, batch, _transposed(b, k, n), _transposed(a, m, k), c_turned, c_turned
    ).folded()
    # One matrix times a stack of columns folds only when it is turned.
    folds_turned = turned.batch < direct.batch and not turned.c.is_transposed
    swapped = direct.c.is_transposed or folds_turned
    gemm = turned if swapped else direct
    return Arrangement(to_copy="c") if gemm.c.is_transposed else Arrangement(gemm, swapped)


@lru_cache(maxsize=4096)
def byte_range(shape: Sizes, strides: Sizes, element_bytes: int) -> tuple[int, int]:
    """From an array's address, to its lowest byte and past its highest."""
    if not math.prod(shape):
        return 0, 0
    reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    return sum(r for r in reaches if r < 0), sum(r for r in reaches if r > 0) + element_bytes


def _matrices(unit: int, shape: Sizes, strides: Sizes, stack: Sizes) -> Strides | None:
    rows, cols = shape[-2:]
    if not rows * cols:
        return Strides(0, cols, 1)
    steps = [stride if size > 1 else 0 for size, stride in zip(shape, strides, strict=True)]
    if any(step % unit for step in steps):
        return None
    *own, row, col = (step // unit for step in steps)
    spread = zip(stack, [0] * (len(stack) - len(own)) + own, strict=True)
    axes = [(size, step) for size, step in spread if size > 1]
    batch, matrices = axes[-1][1] if axes else 0, 1
    for size, step in reversed(axes):
        if step != batch * matrices:
            return None
        matrices *= size
    return Strides(batch, row, col).for_matrix(rows, cols)


def _transposed(strides: Strides, rows: int, cols: int) -> Strides:
    turned = Strides(strides.batch, strides.col, strides.row).for_matrix(cols, rows)
    assert turned
    return turned
