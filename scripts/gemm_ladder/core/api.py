"""Behind `matmul`: checks the user's arrays, and hands them to a kernel as CuPy's."""

import os
import sys
from collections.abc import Mapping
from functools import cache
from numbers import Complex, Real
from operator import attrgetter
from typing import Any

import cupy
import numpy as np

from gemm_ladder.core.describe.precisions import INT32, PRECISIONS, Precision
from gemm_ladder.core.describe.shapes import Operation
from gemm_ladder.core.errors import NoCardError
from gemm_ladder.core.gpu.dispatch import Dispatcher, dispatchers
from gemm_ladder.core.gpu.driver import describe_card
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.core.gpu.routes import Library
from gemm_ladder.core.gpu.strides import product_shape

ARRAYS = Library(
    layout=attrgetter("shape", "strides"),
    address=attrgetter("data.ptr"),
    empty=lambda like, shape: cupy.ndarray(shape, like.dtype),
    workspace=lambda _, size: (memory := cupy.cuda.alloc(size), memory.ptr),
)


def matmul(a: Any, b: Any, kernel: str | Dispatcher, out: Any, alpha: Any, beta: Any) -> Any:
    """The benchmark passes a kernel that it has prepared, and users a name."""
    if type(a) is type(b) is type(a if out is None else out) is cupy.ndarray:
        if graphs := sys.modules.get("gemm_ladder.core.gpu.graphs"):  # since a call was captured
            graphs.release_unneeded()
        stream = cupy.cuda.get_current_stream().ptr
        if not (stream and cupy.cuda.runtime.streamIsCapturing(stream)):
            return _multiply(stream, a, b, kernel, out, alpha, beta)
    from gemm_ladder.core.gpu.streams import as_array, on_card, ordered_with, writing_to

    with writing_to(out) as target:
        left, right = as_array("a", a), as_array("b", b)
        c = None if out is None else as_array("out", target)
        # What is wrong with the arguments is said before the card is needed.
        precision = _precision(left.dtype, right.dtype, (left if c is None else c).dtype)
        _scalars(precision, alpha, beta, c)
        product_shape(left.shape, right.shape, None if c is None else c.shape)
        if isinstance(c, np.ndarray):
            raise TypeError("out is in host memory, and must be on the GPU")
        find_dispatcher(kernel, "matmul", precision.dtype)
        check_device({"a": left, "b": right, "out": c})
        with ordered_with(a, b, out):
            stream = cupy.cuda.get_current_stream().ptr
            c = _multiply(stream, on_card(left), on_card(right), kernel, c, alpha, beta)
    return c if out is None else out


def _multiply(
    stream: int, a: Array, b: Array, kernel: str | Dispatcher, out: Array, alpha: Any, beta: Any
) -> Array:
    """The arrays are CuPy's. A check that passes costs no call of its own."""
    c, device = a if out is None else out, current_device()
    # A Path would cost as much as a launch.
    dispatcher, precision = _for_types(kernel, os.getcwd(), device, a.dtype, b.dtype, c.dtype)  # noqa: PTH109
    if not (type(alpha) is type(beta) is float and precision.bound) or (beta and out is None):
        alpha, beta = _scalars(precision, alpha, beta, out)
    if not a.data.device_id == b.data.device_id == c.data.device_id == device:
        check_device({"a": a, "b": b, "out": out})
    return ARRAYS.multiply(dispatcher, stream, a, b, out, alpha, beta)


@cache  # NumPy takes as long as a launch to name a type
def _for_types(
    kernel: str | Dispatcher, directory: str, device: int, *dtypes: Any
) -> tuple[Dispatcher, Precision]:
    precision = _precision(*dtypes)
    return find_dispatcher(kernel, "matmul", precision.dtype), precision


def _precision(a: Any, b: Any, out: Any) -> Precision:
    for name, dtype in (("a", a), ("b", b), ("out", out)):
        if str(dtype) not in PRECISIONS:
            raise TypeError(f"{name} is {dtype}, and matmul takes {', '.join(PRECISIONS)}")
        if dtype != a:
            raise TypeError(f"{name} is {dtype}, and a is {a}: convert one of them")
    return PRECISIONS[str(a)]


def _scalars(precision: Precision, alpha: Any, beta: Any, out: Array) -> tuple[complex, ...]:
    """As Python's own numbers."""
    kind: Any = Complex if precision.is_complex else Real
    for name, scalar in (("alpha", alpha), ("beta", beta)):
        if not isinstance(scalar, kind):
            wanted = kind.__name__.lower()
            raise TypeError(f"{name} must be a {wanted} number, not {type(scalar).__name__}")
        if precision is INT32 and (float(scalar) % 1 or not -(2**31) <= float(scalar) < 2**31):
            raise ValueError(f"{name} is {scalar}, and with int32 matrices it must be an int32 too")
    if out is None and beta != 0:
        raise ValueError("beta scales the old content of out, so it needs out")
    number = int if precision is INT32 else complex if precision.is_complex else float
    return number(alpha), number(beta)


def check_device(arrays: Mapping[str, Array]) -> None:
    device = current_device()
    for name, array in arrays.items():
        if isinstance(array, cupy.ndarray) and array.data.device_id != device:
            raise ValueError(f"{name} is on GPU {array.device.id}, but GPU {device} is current")


def find_dispatcher(kernel: str | Dispatcher, operation: Operation, dtype: str) -> Dispatcher:
    """A wrong name is refused before the card is asked for."""
    if isinstance(kernel, Dispatcher):
        return kernel
    return dispatchers(str(kernel), dtype, operation)(current_device())


def current_device() -> int:
    """It also gives a new thread its context, which the driver's own launches do not."""
    try:
        device: int = cupy.cuda.runtime.getDevice()
        if not cupy.cuda.driver.ctxGetCurrent():
            cupy.cuda.runtime.setDevice(device)
        return device
    except cupy.cuda.runtime.CUDARuntimeError as error:
        describe_card(0)  # says why, if it can
        raise NoCardError(str(error)) from None
