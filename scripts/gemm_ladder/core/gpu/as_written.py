"""Loads code as its author wrote it: a CUDA file's `call`, or a Python function."""

import ctypes
from typing import Any

import cupy
from cuda.pathfinder import load_nvidia_dynamic_lib

from gemm_ladder.core.compile import nvcc
from gemm_ladder.core.describe.cards import DriverFacts
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.errors import CompileError, UnsupportedError
from gemm_ladder.core.gpu.function import function_on
from gemm_ladder.core.gpu.interface import Array, Compute, Multiply


def as_blas(xp: Any, bare: Compute, scales: bool) -> Multiply:
    """`bare` may lack BLAS's rules, so it never meets K = 0, nor an old C when beta is 0."""

    def multiply(a: Array, b: Array, c: Array, alpha: float, beta: float) -> None:
        if not beta:
            c.fill(0)
        if not a.size:
            c *= c.dtype.type(beta)
        elif scales or (alpha, beta) == (1, 0):
            if (returned := bare(a, b, c, alpha, beta)) is not None:
                c[...] = returned
        else:
            multiply(a, b, product := xp.empty_like(c), 1.0, 0.0)
            wide = xp.dtype("float32") if c.itemsize < 4 else c.dtype
            c[...] = wide.type(alpha) * product.astype(wide) + wide.type(beta) * c.astype(wide)

    return multiply


class Function:
    def __init__(self, kernel: Kernel, card: DriverFacts) -> None:
        self.kernel, self.card = kernel, card

    def bare(self) -> Compute:
        """What is checked and timed: the code with nothing around it. It may return a new C.

        Column-major code sees each matrix transposed, and so is asked for C' = B' A'.
        """
        return function_on(cupy, self.kernel)

    def prepare(self) -> Multiply:
        """For `matmul`, which cannot count on it in the corner cases."""
        multiply = as_blas(cupy, self.bare(), self.kernel.description.scales)

        def in_stream_order(*arguments: Any) -> None:
            """On the default stream, which the code may use whatever it is told."""
            stream, default = cupy.cuda.get_current_stream(), cupy.cuda.Stream.null
            default.wait_event(stream.record())
            with default:
                multiply(*arguments)
            stream.wait_event(default.record())

        return in_stream_order


class Call(Function):
    """Its function is one that nvcc builds."""

    def bare(self) -> Compute:
        function, column_major = self._function(), self.kernel.description.column_major

        def call(a: Array, b: Array, c: Array, alpha: float, beta: float) -> None:
            (m, n), k = c.shape, a.shape[1]
            if max(m, n, k) >= 2**31:
                raise UnsupportedError("a call's sizes are of type int, and so below 2^31")
            if column_major:
                m, n, a, b = n, m, b, a
            stream = cupy.cuda.get_current_stream().ptr
            if error := function(m, n, k, alpha, a.data.ptr, b.data.ptr, beta, c.data.ptr, stream):
                raise RuntimeError(error.decode())

        return call

    def _function(self) -> Any:
        built = nvcc.build(self.kernel, self.card.sm)
        needed = (load_nvidia_dynamic_lib(name).abs_path for name in built.libraries)
        for path in ("libcuda.so.1", *needed):
            ctypes.CDLL(path, ctypes.RTLD_GLOBAL)
        try:
            function = ctypes.CDLL(str(built.library))[nvcc.ENTRY]
        except OSError as error:
            raise CompileError(f"error: {str(error).removeprefix(f'{built.library}: ')}") from None
        size, scalar, address = ctypes.c_int, ctypes.c_double, ctypes.c_void_p
        function.argtypes = size, size, size, scalar, address, address, scalar, address, address
        function.restype = ctypes.c_char_p
        return function
