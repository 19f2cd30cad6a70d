"""Brings a user's arrays into a form that kernels take. Serves CuPy and NumPy alike."""

from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from numbers import Real
from typing import Any

import numpy as np

from gemm_ladder.core.describe.precisions import INT32, PRECISIONS
from gemm_ladder.core.describe.problems import Operation
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.gpu.interface import Array, Multiply
from gemm_ladder.core.gpu.strides import arrange, byte_range

# start(gemm, the addresses of A, B and C, alpha, beta) queues the call, or returns False.
StartStrided = Callable[[StridedGemm, int, int, int, float, float], bool]

dtype_name = cache(str)  # NumPy takes as long as a launch to work it out


def check_operands(a: Array, b: Array, out: Array | None, alpha: object, beta: object) -> None:
    for name, matrix in (("a", a), ("b", b), ("out", out)):
        if matrix is not None and dtype_name(matrix.dtype) not in PRECISIONS:
            raise TypeError(f"{name} is {matrix.dtype}, and matmul takes {', '.join(PRECISIONS)}")
        if matrix is not None and matrix.dtype != a.dtype:
            raise TypeError(f"{name} is {matrix.dtype}, and a is {a.dtype}: convert one of them")
        if matrix is not None and matrix.ndim < 2:
            raise ValueError(f"{name} has shape {matrix.shape}, and matmul takes matrices")
    for name, scalar in (("alpha", alpha), ("beta", beta)):
        if not isinstance(scalar, float | Real):  # float first: the abstract class is slow
            raise TypeError(f"{name} must be a real number, not {type(scalar).__name__}")
        if a.dtype == "int32" and (float(scalar) % 1 or not -(2**31) <= float(scalar) < 2**31):
            raise ValueError(f"{name} is {scalar}, and with int32 matrices it must be an int32 too")
    if a.shape[-1] != b.shape[-2]:
        raise ValueError(f"a is {a.shape} and b is {b.shape}: a's columns must match b's rows")
    if out is None and beta != 0:
        raise ValueError("beta scales the old content of out, so it needs out")
    shape = product_shape(a.shape, b.shape)
    if out is not None and out.shape != shape:
        raise ValueError(f"out is {out.shape}, and the product is {shape}")


@lru_cache(maxsize=4096)
def product_shape(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return (*np.broadcast_shapes(a[:-2], b[:-2]), a[-2], b[-1])
    except ValueError:
        raise ValueError(f"a is {a} and b is {b}: the stacks do not broadcast") from None


def check_vectors(operation: Operation, vectors: Mapping[str, Array]) -> None:
    for name, vector in vectors.items():
        if vector.dtype != INT32.dtype:
            raise TypeError(f"{name} is {vector.dtype}, and {operation} takes int32")
    x, *others = vectors.values()
    if any(y.shape != x.shape for y in others):
        raise ValueError(f"x is {x.shape} and y is {others[0].shape}: their shapes must match")
    if operation == "minimum" and not x.size:
        raise ValueError("x is empty, and there is no minimum of nothing")


def address(array: Array) -> int:
    return int(array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr)


def overlaps(out: Array, *inputs: Array) -> bool:
    """By addresses: CuPy's own test takes two imports of one tensor for separate memory."""

    def bounds(array: Array) -> tuple[int, int]:
        start, (low, high) = address(array), byte_range(array.shape, array.strides, array.itemsize)
        return start + low, start + high

    start, end = bounds(out)
    return any(low < end and start < high for low, high in map(bounds, inputs) if low < high)


def multiply_into(
    xp: Any,
    multiply: Multiply,
    a: Array,
    b: Array,
    out: Array,
    alpha: float,
    beta: float,
    start_strided: StartStrided | None = None,
) -> None:
    """In one strided call if that is taken, else a matrix at a time on row-major copies."""
    if out.size == 0:
        return
    if alpha == 0 or a.size == 0:  # as in BLAS, A and B are not read
        a, b, alpha = a[..., :0], b[..., :0, :], 0.0
    c = _writable_copy(xp, out, beta) if overlaps(out, a, b) else out
    if not (start_strided and _multiply_strided(xp, start_strided, a, b, c, alpha, beta)):
        _multiply_each(xp, multiply, a, b, c, alpha, beta)
    if c is not out:
        out[...] = c


def _multiply_strided(
    xp: Any, start: StartStrided, a: Array, b: Array, out: Array, alpha: float, beta: float
) -> bool:
    def arranged() -> Any:
        return arrange(a.itemsize, a.shape, a.strides, b.shape, b.strides, c.shape, c.strides)

    c = out
    while not (found := arranged()).gemm:
        if found.to_copy == "a":
            a = _copy_for_stack(xp, a, c)
        elif found.to_copy == "b":
            b = _copy_for_stack(xp, b, c)
        else:
            c = _writable_copy(xp, c, beta)
    left, right, result = map(address, (b, a, c) if found.swapped else (a, b, c))
    gemm = found.gemm._replace(aligned=False) if (left | right | result) % 16 else found.gemm
    started = start(gemm, left, right, result, alpha, beta)
    if started and c is not out:
        out[...] = c
    return started


def _multiply_each(
    xp: Any, multiply: Multiply, a: Array, b: Array, out: Array, alpha: float, beta: float
) -> None:
    a, b = xp.ascontiguousarray(a), xp.ascontiguousarray(b)
    c = out if out.flags.c_contiguous else _writable_copy(xp, out, beta)
    if stack := c.shape[:-2]:
        a, b = (xp.broadcast_to(each, (*stack, *each.shape[-2:])) for each in (a, b))
        for index in np.ndindex(stack):
            multiply(a[index], b[index], c[index], alpha, beta)
    else:
        multiply(a, b, c, alpha, beta)
    if c is not out:
        out[...] = c


def _copy_for_stack(xp: Any, matrices: Array, c: Array) -> Array:
    """One matrix stays one. A stack is spread to C's, so that one stride goes through it."""
    is_one = all(size == 1 for size in matrices.shape[:-2])
    stack = matrices.shape[:-2] if is_one else c.shape[:-2]
    return xp.broadcast_to(matrices, (*stack, *matrices.shape[-2:])).copy(order="C")


def _writable_copy(xp: Any, out: Array, beta: float) -> Array:
    return out.copy(order="C") if beta else xp.empty(out.shape, out.dtype)


def on_aligned_copies(multiply: Multiply) -> Multiply:
    """For a kernel that asks for aligned sizes, and so may count on aligned matrices."""

    def aligned(matrix: Array) -> Array:
        return matrix.copy() if address(matrix) % 16 else matrix

    def multiply_aligned(a: Array, b: Array, out: Array, alpha: float, beta: float) -> None:
        multiply(aligned(a), aligned(b), c := aligned(out), alpha, beta)
        if c is not out:
            out[...] = c

    return multiply_aligned
