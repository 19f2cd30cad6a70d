"""Behind the public functions: hands the user's arrays to a kernel."""

import os
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import cupy
import numpy as np

from gemm_ladder.core.describe.precisions import INT32, PRECISIONS
from gemm_ladder.core.describe.problems import Operation
from gemm_ladder.core.gpu.direct import Direct, prepare_direct
from gemm_ladder.core.gpu.dispatch import MOST_PRODUCTS, Dispatcher, current_device, dispatchers
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.core.gpu.operands import (
    check_operands,
    check_vectors,
    dtype_name,
    multiply_into,
    product_shape,
)
from gemm_ladder.core.gpu.streams import as_array, is_ordinary, on_card, ordered_with

prepare = Dispatcher


def matmul(a: Any, b: Any, kernel: str | Dispatcher, out: Any, alpha: float, beta: float) -> Any:
    """The benchmark passes a kernel that it has prepared, and users a name."""
    if (
        type(a) is type(b) is cupy.ndarray
        and type(alpha) is type(beta) is float
        and alpha
        and (not beta if out is None else type(out) is cupy.ndarray)
        and isinstance(kernel, (str, Dispatcher))
        and is_ordinary(stream := cupy.cuda.get_current_stream().ptr)
    ):
        direct = _direct(
            kernel,
            os.getcwd(),  # noqa: PTH109 (a Path costs a launch)
            current_device(),
            (a.data.device_id, a.dtype, a.shape, a.strides),
            (b.data.device_id, b.dtype, b.shape, b.strides),
            None if out is None else (out.data.device_id, out.dtype, out.shape, out.strides),
        )
        if direct and (c := direct(a, b, out, alpha, beta, stream)) is not None:
            return c
    return _matmul_with_care(a, b, kernel, out, alpha, beta)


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


@lru_cache(MOST_PRODUCTS)
def _direct(
    kernel: str | Dispatcher, working_directory: str, device: int, a: Any, b: Any, out: Any
) -> Direct | None:
    """Each array is given as its device, type, shape and strides."""
    dtype = a[1]
    precision = PRECISIONS.get(dtype_name(dtype))
    are_alike = all(each[:2] == (device, dtype) for each in (a, b, out) if each)
    if not (are_alike and precision and precision.bound):  # int32 has its scalars checked
        return None
    dispatcher = _dispatcher(kernel, "matmul", precision.dtype)
    return prepare_direct(dispatcher, dtype, a[2:], b[2:], out and out[2:])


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
