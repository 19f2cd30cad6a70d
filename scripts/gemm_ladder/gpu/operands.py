"""Brings a user's arrays into the plain form that kernels take. Serves CuPy and NumPy alike."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from gemm_ladder.describe.precisions import INT32, PRECISIONS
from gemm_ladder.describe.problems import Operation
from gemm_ladder.gpu.interface import Array, Multiply


def check_operands(a: Array, b: Array, out: Array | None, alpha: object, beta: object) -> None:
    for name, matrix in (("a", a), ("b", b), ("out", out)):
        if matrix is not None and str(matrix.dtype) not in PRECISIONS:
            raise TypeError(f"{name} is {matrix.dtype}, and matmul takes {', '.join(PRECISIONS)}")
        if matrix is not None and matrix.dtype != a.dtype:
            raise TypeError(f"{name} is {matrix.dtype}, and a is {a.dtype}: convert one of them")
        if matrix is not None and matrix.ndim != 2:
            raise ValueError(f"{name} has shape {matrix.shape}, and matmul takes matrices")
    for name, scalar in (("alpha", alpha), ("beta", beta)):
        if not isinstance(scalar, float | Real):  # float first: the abstract class is slow
            raise TypeError(f"{name} must be a real number, not {type(scalar).__name__}")
        if a.dtype == "int32" and (float(scalar) % 1 or not -(2**31) <= float(scalar) < 2**31):
            raise ValueError(f"{name} is {scalar}, and with int32 matrices it must be an int32 too")
    if a.shape[1] != b.shape[0]:
        raise ValueError(f"a is {a.shape} and b is {b.shape}: a's columns must match b's rows")
    if out is None and beta != 0:
        raise ValueError("beta scales the old content of out, so it needs out")
    if out is not None and out.shape != (a.shape[0], b.shape[1]):
        raise ValueError(f"out is {out.shape}, and the product is {(a.shape[0], b.shape[1])}")


def check_vectors(operation: Operation, vectors: Mapping[str, Array]) -> None:
    for name, vector in vectors.items():
        if vector.dtype != INT32.dtype:
            raise TypeError(f"{name} is {vector.dtype}, and {operation} takes int32")
    x, *others = vectors.values()
    if any(y.shape != x.shape for y in others):
        raise ValueError(f"x is {x.shape} and y is {others[0].shape}: their shapes must match")
    if operation == "minimum" and not x.size:
        raise ValueError("x is empty, and there is no minimum of nothing")


def multiply_into(
    xp: Any, multiply: Multiply, a: Array, b: Array, out: Array, alpha: float, beta: float
) -> None:
    if out.size == 0:
        return
    if alpha == 0 or a.size == 0:  # as in BLAS, A and B are not read
        a, b, alpha = a[:, :0], b[:0], 0.0
    a, b = xp.ascontiguousarray(a), xp.ascontiguousarray(b)
    overlaps = xp.may_share_memory(out, a) or xp.may_share_memory(out, b)
    c = out.copy(order="C") if overlaps or not out.flags.c_contiguous else out
    multiply(a, b, c, alpha, beta)
    if c is not out:
        out[...] = c


def on_aligned_copies(multiply: Multiply) -> Multiply:
    """For a kernel that asks for aligned sizes, and so may count on aligned matrices."""

    def aligned(matrix: Array) -> Array:
        address = matrix.ctypes.data if hasattr(matrix, "ctypes") else matrix.data.ptr
        return matrix.copy() if address % 16 else matrix

    def multiply_aligned(a: Array, b: Array, out: Array, alpha: float, beta: float) -> None:
        multiply(aligned(a), aligned(b), c := aligned(out), alpha, beta)
        if c is not out:
            out[...] = c

    return multiply_aligned
