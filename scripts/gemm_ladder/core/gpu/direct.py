"""A call that needs no copy, worked out once for its arrays' shapes and strides.

The general checks cost the host more than a launch does.
"""

import math
from collections.abc import Callable
from typing import Any

import cupy

from gemm_ladder.core.gpu.dispatch import Dispatcher
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.core.gpu.operands import product_shape
from gemm_ladder.core.gpu.strides import Sizes, arrange, byte_range

Geometry = tuple[Sizes, Sizes]  # an array's shape and strides
# direct(a, b, out or None, alpha, beta, stream) returns C, or None if `out` overlaps an input.
Direct = Callable[[Array, Array, Array, float, float, int], Array]


def prepare_direct(
    dispatcher: Dispatcher, dtype: Any, of_a: Geometry, of_b: Geometry, of_out: Geometry | None
) -> Direct | None:
    """None where the general path has something to copy, or to complain of."""
    (a_shape, _), (b_shape, _), unit = of_a, of_b, dtype.itemsize
    if min(len(a_shape), len(b_shape)) < 2 or a_shape[-1] != b_shape[-2] or 0 in a_shape + b_shape:
        return None
    shape = product_shape(a_shape, b_shape)
    of_c = of_out or _row_major(shape, unit)
    gemm, swapped, _ = arrange(unit, *of_a, *of_b, *of_c) if of_c[0] == shape else (None, False, "")
    if not gemm:
        return None
    a_bytes, b_bytes, c_bytes = (byte_range(*each, unit)[1] for each in (of_a, of_b, of_c))
    is_strided = dispatcher.kernel.takes_any_strides and dispatcher.choice(gemm).is_strided
    if not (is_strided or (gemm.is_plain and len(shape) == 2 and not swapped)):
        return None
    multiply = None if is_strided else dispatcher.plain(shape, gemm.k)
    plan = dispatcher.plans(gemm)
    allocate, new_array = cupy.cuda.alloc, cupy.ndarray

    def direct(a: Array, b: Array, out: Array, alpha: float, beta: float, stream: int) -> Array:
        c = new_array(shape, dtype) if out is None else out
        a_at, b_at, c_at = a.data.ptr, b.data.ptr, c.data.ptr
        if -a_bytes < a_at - c_at < c_bytes or -b_bytes < b_at - c_at < c_bytes:
            return None
        if multiply:
            multiply(a, b, c, alpha, beta)
            return c
        if swapped:
            a_at, b_at = b_at, a_at
        size, start = plan(not (a_at | b_at | c_at) % 16)
        workspace: Any = allocate(size) if size else None
        start(stream, a_at, b_at, c_at, c_at, workspace.ptr if size else 0, alpha, beta)
        return c

    return direct


def _row_major(shape: Sizes, unit: int) -> Geometry:
    return shape, tuple(unit * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
