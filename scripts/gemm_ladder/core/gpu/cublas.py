"""cuBLAS's GEMM on a handle of our own.

CuPy's handle follows CUPY_TF32, and its binding stops at dimensions of 2^31.
"""

import ctypes
import os
import threading
from ctypes import byref, c_double, c_float, c_int, c_int64, c_size_t, c_void_p
from enum import IntEnum
from functools import cache, lru_cache
from typing import Any

from cuda.pathfinder import load_nvidia_dynamic_lib

from gemm_ladder.core.describe.precisions import FP32, FP64
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import Plan, StridedGemm, Strides
from gemm_ladder.core.gpu.driver import needing_cupy
from gemm_ladder.core.gpu.interface import Array

# Variables with which the environment can change cuBLAS's arithmetic behind our back. A process
# that measures drops them, but a user's keeps them.
TF32_OVERRIDE = "NVIDIA_TF32_OVERRIDE"
FP32_SWITCHES = (TF32_OVERRIDE, "CUBLAS_EMULATE_SINGLE_PRECISION")
FP64_SWITCHES = ("CUBLAS_EMULATE_DOUBLE_PRECISION",)

WORKSPACE_BYTES = 32 * 2**20  # the most that NVIDIA recommends for any card
COMPUTE_32F, ANY_ALGORITHM = 68, -1
NO_REDUCED_PRECISION_REDUCTION = 16  # or split-K would sum in a half type

# By type: BLAS's letter, the type of alpha and beta, and for GemmEx the cudaDataType.
ROUTINES: dict[str, tuple[str, Any, int]] = {
    "float32": ("S", c_float, 0),
    "float64": ("D", c_double, 1),
    "complex64": ("C", lambda z: (c_float * 2)(z.real, z.imag), 4),
    "float16": ("", c_float, 2),
    "bfloat16": ("", c_float, 14),
}


class MathMode(IntEnum):
    DEFAULT = 0
    PEDANTIC = 2
    TF32 = 3


def true_fp32_mode() -> MathMode:
    """The default mode is what users of cuBLAS get, but only the pedantic one resists a switch."""
    return MathMode.PEDANTIC if any_on(*FP32_SWITCHES) else MathMode.DEFAULT


def any_on(*switches: str) -> bool:
    return any(os.environ.get(name, "0") != "0" for name in switches)


class Cublas:
    def __init__(self, mode: MathMode, dtype: str = FP32.dtype) -> None:
        self._routine = ROUTINES[dtype]
        self._handle = c_void_p()
        self._lock = threading.Lock()  # a handle has one stream at a time
        _call("cublasCreate_v2", byref(self._handle))
        if dtype == FP64.dtype and any_on(*FP64_SWITCHES):
            mode = MathMode.PEDANTIC
        is_half = not self._routine[0]  # the pedantic mode would keep those off the tensor cores
        _call(
            "cublasSetMathMode", self._handle, NO_REDUCED_PRECISION_REDUCTION if is_half else mode
        )
        self._plain = lru_cache(maxsize=1024)(
            lambda *shape: self.plan(StridedGemm.without_gaps(Shape(*shape)))
        )

    def sgemm(self, a: Array, b: Array, c: Array, alpha: float, beta: float) -> None:
        cuda, (size, start) = needing_cupy("cupy").cuda, self._plain(*c.shape, a.shape[1])
        workspace, addresses = cuda.alloc(size), (a.data.ptr, b.data.ptr, c.data.ptr, c.data.ptr)
        start(cuda.get_current_stream().ptr, *addresses, workspace.ptr, alpha, beta)

    def plan(self, gemm: StridedGemm) -> Plan:
        """One call, for a stack too. C0 must be C."""
        letter, scalar, type_code = self._routine
        is_stack = gemm.batch > 1
        function = (
            f"cublas{letter}gemm{'StridedBatched' if is_stack else '_v2'}_64"
            if letter
            else f"cublasGemm{'StridedBatched' * is_stack}Ex_64"
        )

        def after_address(strides: Strides) -> tuple[Any, ...]:
            sizes = (max(strides.leading, 1), strides.batch)[: 1 + is_stack]
            return *(() if letter else (type_code,)), *map(c_int64, sizes)

        # cuBLAS is column-major, and sees each matrix transposed: C' = B' A'.
        transposes = int(gemm.b.is_transposed), int(gemm.a.is_transposed)
        first = (self._handle, *transposes, *map(c_int64, (gemm.n, gemm.m, gemm.k)))
        of_a, of_b, of_c = map(after_address, (gemm.a, gemm.b, gemm.c))
        last = (c_int64(gemm.batch),) * is_stack + (() if letter else (COMPUTE_32F, ANY_ALGORITHM))

        def start(
            stream: int, a: int, b: int, c: int, c0: int, workspace: int, alpha: Any, beta: Any
        ) -> None:
            if beta and (c0, gemm.c0) != (c, gemm.c):
                raise ValueError("cuBLAS adds only to what C itself holds")
            with self._lock:
                _call("cublasSetStream_v2", self._handle, c_void_p(stream))
                if workspace:  # the handle's own would be shared with every replay of a graph
                    where = c_void_p(workspace), c_size_t(WORKSPACE_BYTES)
                    _call("cublasSetWorkspace_v2", self._handle, *where)
                _call(
                    function,
                    *(*first, byref(scalar(alpha)), c_void_p(b), *of_b, c_void_p(a), *of_a),
                    *(byref(scalar(beta)), c_void_p(c), *of_c, *last),
                )

        return Plan(WORKSPACE_BYTES, start)


def cublas_version() -> str:
    parts = [c_int() for _ in ("major", "minor", "patch")]
    for index, part in enumerate(parts):
        _call("cublasGetProperty", index, byref(part))
    return ".".join(str(part.value) for part in parts)


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(load_nvidia_dynamic_lib("cublas").abs_path)
    library.cublasGetStatusName.restype = ctypes.c_char_p
    return library


def _call(function: str, *arguments: object) -> None:
    if status := getattr(_library(), function)(*arguments):
        raise RuntimeError(f"{function}: {_library().cublasGetStatusName(status).decode()}")
