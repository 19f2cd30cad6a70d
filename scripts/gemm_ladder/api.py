"""Behind the public functions: hands the user's arrays to a kernel."""

from collections.abc import Mapping, Sequence
from typing import Any

import cupy
import numpy as np

from gemm_ladder.describe.precisions import FP32, INT32
from gemm_ladder.describe.problems import Operation
from gemm_ladder.gpu.dispatch import Dispatcher, current_device, dispatchers
from gemm_ladder.gpu.interface import Array
from gemm_ladder.gpu.operands import (
    check_operands,
    check_vectors,
    dtype_name,
    multiply_into,
    product_shape,
)
from gemm_ladder.gpu.streams import as_array, is_ordinary, on_card, ordered_with

FLOAT32 = np.dtype(np.float32)

prepare = Dispatcher


def matmul(a: Any, b: Any, kernel: str | Dispatcher, out: Any, alpha: float, beta: float) -> Any:
    """The benchmark passes a kernel that it has prepared, and users a name."""
    if not (_are_plain(a, b, out, alpha, beta) and is_ordinary()):
        return _matmul_with_care(a, b, kernel, out, alpha, beta)
    c = cupy.ndarray((a.shape[0], b.shape[1]), FLOAT32) if out is None else out
    _dispatcher(kernel, "matmul", FP32.dtype).multiply(a, b, c, alpha, beta)
    return c


def on_vectors(
    operation: Operation, inputs: Sequence[Any], kernel: str | Dispatcher, out: Array = None
) -> Any:
    """Only the benchmark passes `out`, which it has put between guard bands."""
    named = {name: as_array(name, vector) for name, vector in zip("xy", inputs, strict=False)}
    check_vectors(operation, named)
    dispatcher = _dispatcher(kernel, operation, INT32.dtype)
    _check_device(named)
    x = named["x"]
    with ordered_with(*inputs):
        if out is None:
            out = cupy.ndarray(() if operation == "minimum" else x.shape, x.dtype)
        if x.size:
            vectors = (cupy.asarray(on_card(each), order="C") for each in named.values())
            dispatcher.on_vectors(*vectors, out)
    return out


def _are_plain(a: Any, b: Any, out: Any, alpha: Any, beta: Any) -> bool:
    """Whether all can go to a kernel as it is. The general checks cost more than a launch."""
    if not (type(a) is cupy.ndarray and type(alpha) is type(beta) is float and alpha):
        return False
    device = current_device()
    for matrix in (a, b) if out is None else (a, b, out):
        if not (
            type(matrix) is cupy.ndarray
            and matrix.dtype == FLOAT32
            and matrix.ndim == 2
            and matrix.size
            and matrix.flags.c_contiguous
            and matrix.data.device_id == device
        ):
            return False
    (m, k), (rows, n) = a.shape, b.shape
    if out is None:
        return bool(k == rows and not beta)
    start = out.data.ptr
    overlaps = -a.nbytes < a.data.ptr - start < out.nbytes or (
        -b.nbytes < b.data.ptr - start < out.nbytes
    )
    return bool(k == rows and out.shape == (m, n) and not overlaps)


def _matmul_with_care(
    a: Any, b: Any, kernel: str | Dispatcher, out: Any, alpha: float, beta: float
) -> Any:
    given = a, b, out
    a, b = as_array("a", a), as_array("b", b)
    c = None if out is None else as_array("out", out)
    check_operands(a, b, c, alpha, beta)
    if isinstance(c, np.ndarray):
        raise TypeError("out is in host memory, and must be on the GPU")
    dispatcher = _dispatcher(kernel, "matmul", dtype_name(a.dtype))
    _check_device({"a": a, "b": b, "out": c})
    with ordered_with(*given):
        if c is None:
            out = c = cupy.ndarray(product_shape(a.shape, b.shape), a.dtype)
        arguments = on_card(a), on_card(b), c, float(alpha), float(beta)
        multiply_into(cupy, dispatcher.multiply, *arguments, dispatcher.start_strided)
    return out


def _check_device(arrays: Mapping[str, Array]) -> None:
    device = current_device()
    for name, array in arrays.items():
        if isinstance(array, cupy.ndarray) and array.data.device_id != device:
            raise ValueError(f"{name} is on GPU {array.device.id}, but GPU {device} is current")


def _dispatcher(kernel: str | Dispatcher, operation: Operation, dtype: str) -> Dispatcher:
    if isinstance(kernel, Dispatcher):
        return kernel
    return dispatchers(str(kernel), dtype, operation)(current_device())
