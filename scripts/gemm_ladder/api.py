"""Behind the public functions: finds the kernel, and hands it the user's arrays."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

import cupy
import numpy as np

from gemm_ladder.describe.kernels import Kernel, kernel_named, load_kernels, with_variants
from gemm_ladder.describe.precisions import FP32, INT32
from gemm_ladder.describe.problems import Operation
from gemm_ladder.describe.shapes import Shape
from gemm_ladder.errors import StudyError
from gemm_ladder.gpu.choice import Card, card_in, choose
from gemm_ladder.gpu.driver import describe_card
from gemm_ladder.gpu.interface import Array, Compute, NoCardError
from gemm_ladder.gpu.operands import check_operands, check_vectors, multiply_into, on_aligned_copies
from gemm_ladder.gpu.program import load
from gemm_ladder.results.winners import folder_of, load_tuned
from gemm_ladder.study import find_study

DLPACK_CPU = 1
FLOAT32 = np.dtype(np.float32)

# The code for a shape of m, n and k.
Prepared = Callable[[int, int, int], Compute]


def matmul(a: Any, b: Any, kernel: str | Prepared, out: Any, alpha: float, beta: float) -> Any:
    """The benchmark passes a kernel that it has prepared, and users a name."""
    if not _are_plain(a, b, out, alpha, beta):
        return _matmul_with_care(a, b, kernel, out, alpha, beta)
    (m, k), n = a.shape, b.shape[1]
    multiply = _prepared(kernel, "matmul", FP32.dtype)(m, n, k)
    c = cupy.ndarray((m, n), FLOAT32) if out is None else out
    multiply(a, b, c, alpha, beta)
    return c


def on_vectors(
    operation: Operation, inputs: Sequence[Any], kernel: str | Prepared, out: Array = None
) -> Any:
    """Only the benchmark passes `out`, which it has put between guard bands."""
    named = {name: _as_array(name, vector) for name, vector in zip("xy", inputs, strict=False)}
    check_vectors(operation, named)
    prepared = _prepared(kernel, operation, INT32.dtype)
    _check_device(named)
    x = named["x"]
    if out is None:
        out = cupy.ndarray(() if operation == "minimum" else x.shape, x.dtype)
    if x.size:
        prepared(x.size, 1, 1)(*(cupy.asarray(each, order="C") for each in named.values()), out)
    return out


def prepare(kernel: Kernel, card: Card) -> Prepared:
    """Each shape's code is chosen, compiled and loaded when that shape first comes."""

    @cache
    def loaded(chosen: Kernel) -> Compute:
        multiply: Compute = load(chosen, card.facts)
        return on_aligned_copies(multiply) if chosen.description.multiple_of else multiply

    @lru_cache(maxsize=4096)
    def for_shape(m: int, n: int, k: int) -> Compute:
        if refusal := kernel.refusal(shape := Shape(m, n, k)):
            raise ValueError(f"{kernel.name} {refusal}, and the product is {m}x{n}x{k}")
        return loaded(choose(kernel, card, shape))

    return for_shape


def _are_plain(a: Any, b: Any, out: Any, alpha: Any, beta: Any) -> bool:
    """Whether all can go to a kernel as it is. The general checks cost more than a launch."""
    if not (type(a) is cupy.ndarray and type(alpha) is type(beta) is float and alpha):
        return False
    device = cupy.cuda.runtime.getDevice()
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
    overlaps = cupy.may_share_memory(out, a) or cupy.may_share_memory(out, b)
    return bool(k == rows and out.shape == (m, n) and not overlaps)


def _matmul_with_care(
    a: Any, b: Any, kernel: str | Prepared, out: Any, alpha: float, beta: float
) -> Any:
    a, b = _as_array("a", a), _as_array("b", b)
    c = None if out is None else _as_array("out", out)
    check_operands(a, b, c, alpha, beta)
    if isinstance(c, np.ndarray):
        raise TypeError("out is in host memory, and must be on the GPU")
    prepared = _prepared(kernel, "matmul", a.dtype.name)
    _check_device({"a": a, "b": b, "out": c})

    def multiply(a: Array, b: Array, c: Array, alpha: float, beta: float) -> None:
        prepared(c.shape[0], c.shape[1], a.shape[1])(a, b, c, alpha, beta)

    if c is None:
        out = c = cupy.ndarray((a.shape[0], b.shape[1]), a.dtype)
    multiply_into(cupy, multiply, cupy.asarray(a), cupy.asarray(b), c, float(alpha), float(beta))
    return out


def _check_device(arrays: Mapping[str, Array]) -> None:
    device = _current_device()
    for name, array in arrays.items():
        if isinstance(array, cupy.ndarray) and array.data.device_id != device:
            raise ValueError(f"{name} is on GPU {array.device.id}, but GPU {device} is current")


def _prepared(kernel: str | Prepared, operation: Operation, dtype: str) -> Prepared:
    if callable(kernel):
        return kernel
    on_device = _named(str(kernel), operation, dtype, os.getcwd())  # noqa: PTH109 (a Path costs a launch)
    return on_device(_current_device())


@cache
def _named(
    name: str, operation: Operation, dtype: str, working_directory: str
) -> Callable[[int], Prepared]:
    """The kernel of the study that the directory is in, as tuned for each card."""
    study = find_study()
    described = kernel_named(name, with_variants(load_kernels(study)))
    if described.operation != operation:
        raise StudyError(f"{name} computes {described.operation}, not {operation}.")
    described.in_type(dtype)

    @cache
    def on_device(device: int) -> Prepared:
        card = card_in(study, describe_card(device))
        tuned = with_variants(load_tuned(study, folder_of(study, card.facts)))
        return prepare(tuned[name].in_type(dtype), card)

    return on_device


def _as_array(name: str, array: Any) -> Array:
    if isinstance(array, cupy.ndarray | np.ndarray):
        return array
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"{name} must be a CuPy array or offer DLPack, not {type(array).__name__}")
    on_host = array.__dlpack_device__()[0] == DLPACK_CPU
    return (np if on_host else cupy).from_dlpack(array)


def _current_device() -> int:
    try:
        return int(cupy.cuda.runtime.getDevice())
    except cupy.cuda.runtime.CUDARuntimeError as error:
        describe_card(0)  # says why, if it can
        raise NoCardError(str(error)) from None
