"""Between CuPy and other libraries: takes their arrays, and keeps in order with their work."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

import cupy
import numpy as np

from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.gpu import graphs
from gemm_ladder.core.gpu.interface import Array, Multiply

DLPACK_CPU, DLPACK_PINNED = 1, 3
DLPACK_NO_ORDER = -1


class _ForeignStream(NamedTuple):
    address: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.address


def is_capturing(stream: int) -> bool:
    """Unlike the driver's, it can be asked in a thread that has no context yet."""
    return bool(stream and cupy.cuda.runtime.streamIsCapturing(stream))


@contextmanager
def ordered_with(*arrays: Any) -> Iterator[None]:
    """The arrays' streams wait for what is queued inside. `as_array` sees to the other direction.

    The work stays on CuPy's stream, unless only the arrays' is capturing a graph.
    """
    theirs = {stream for stream in map(_stream_of, arrays) if stream is not None}
    ours = cupy.cuda.get_current_stream()
    capturing = is_capturing(ours.ptr)
    graphs.release_unneeded()
    if not (theirs or capturing):
        yield
        return
    with ExitStack() as stack:
        if captured := set(filter(is_capturing, theirs)):
            if not capturing:
                stack.callback(ours.use)
                ours = cupy.cuda.Stream.from_external(_ForeignStream(min(captured)))
                ours.use()
            capturing = True
        if capturing:
            stack.enter_context(graphs.memory_of_graph(ours.ptr))
        yield
        for stream in (captured if capturing else theirs) - {ours.ptr}:
            done = ours.record(cupy.cuda.Event(disable_timing=True))
            cupy.cuda.runtime.streamWaitEvent(stream, done.ptr)


def as_array(name: str, array: Any) -> Array:
    """CuPy's if it is on a card, and else NumPy's."""
    if isinstance(array, cupy.ndarray | np.ndarray):
        return array
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"{name} must be a CuPy array or offer DLPack, not {type(array).__name__}")
    array = _resolved(array)
    if array.__dlpack_device__()[0] in (DLPACK_CPU, DLPACK_PINNED):
        return np.from_dlpack(array)
    streams = cupy.cuda.get_current_stream().ptr, _stream_of(array) or 0
    if sum(map(is_capturing, streams)) == 1:  # a graph is in order with nothing outside it
        return cupy.from_dlpack(array.__dlpack__(stream=DLPACK_NO_ORDER))
    return cupy.from_dlpack(array)


@contextmanager
def writing_to(out: Any) -> Iterator[Any]:
    """Gives what to write to. Autograd hears of it, as it does of any change in place."""
    yield (target := _resolved(out))
    if target is not out:
        out.copy_(target)
    elif _is_tensor(out):
        sys.modules["torch"].autograd.graph.increment_version(out)


def on_card(array: Array) -> Array:
    if isinstance(array, cupy.ndarray):
        return array
    if is_capturing(cupy.cuda.get_current_stream().ptr):
        raise ValueError("a graph cannot capture an array in host memory: copy it to the GPU first")
    # The card would read pinned memory itself, after the call has returned.
    is_pinned = cupy.cuda.pinned_memory.is_memory_pinned(array.ctypes.data)
    return cupy.asarray(array.copy() if is_pinned else array)


def on_arrays(multiply: Multiply, dtype: str, shape: Shape) -> Callable[..., None]:
    """A plan's `start`, for code that takes CuPy's arrays and works on CuPy's current stream."""
    (m, n, k), device = shape, cupy.cuda.runtime.getDevice()

    @lru_cache(maxsize=16)
    def matrix(address: int, rows: int, cols: int) -> Array:
        size = rows * cols * np.dtype(dtype).itemsize
        memory = cupy.cuda.UnownedMemory(address, size, None, device)
        return cupy.ndarray((rows, cols), dtype, cupy.cuda.MemoryPointer(memory, 0))

    def start(stream: int, a: int, b: int, c: int, _: int, __: int, *scalars: Any) -> None:
        arguments = matrix(a, m, k), matrix(b, k, n), matrix(c, m, n), *scalars
        if stream == (ours := cupy.cuda.get_current_stream()).ptr:
            return multiply(*arguments)
        try:
            cupy.cuda.Stream.from_external(_ForeignStream(stream)).use()
            with ordered_with():
                return multiply(*arguments)
        finally:
            ours.use()

    return start


def _is_tensor(array: Any) -> bool:
    return "torch" in sys.modules and isinstance(array, getattr(sys.modules["torch"], "Tensor", ()))


def _resolved(array: Any) -> Any:
    """A tensor may be negated or conjugated by a flag alone, which DLPack does not pass on."""
    return array.resolve_conj().resolve_neg() if _is_tensor(array) else array


def _stream_of(array: Any) -> int | None:
    """DLPack has no way to ask, so only PyTorch's is known."""
    if _is_tensor(array) and array.is_cuda:
        return int(sys.modules["torch"].cuda.current_stream(array.device).cuda_stream)
    return None
