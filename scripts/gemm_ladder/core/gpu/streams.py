"""Takes other libraries' arrays, and keeps a call in order with their work."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import cupy
import numpy as np

from gemm_ladder.core.gpu import graphs
from gemm_ladder.core.gpu.interface import Array

DLPACK_CPU, DLPACK_PINNED = 1, 3
DLPACK_NO_ORDER = -1


class _ForeignStream(NamedTuple):
    address: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.address


def is_ordinary(stream: int) -> bool:
    """Whether a call on CuPy's own arrays can do without `ordered_with`."""
    if graphs.kept:
        graphs.release_unneeded()
    return not graphs.is_capturing(stream)


@contextmanager
def ordered_with(*arrays: Any) -> Iterator[None]:
    """The arrays' streams wait for what is queued inside. `as_array` sees to the other direction.

    The work stays on CuPy's stream, unless only the arrays' is capturing a graph.
    """
    theirs = {stream for stream in map(_stream_of, arrays) if stream is not None}
    ours = cupy.cuda.get_current_stream()
    capturing = not is_ordinary(ours.ptr)
    if not (theirs or capturing):
        yield
        return
    with ExitStack() as stack:
        if captured := set(filter(graphs.is_capturing, theirs)):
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
    if array.__dlpack_device__()[0] in (DLPACK_CPU, DLPACK_PINNED):
        return np.from_dlpack(array)
    streams = cupy.cuda.get_current_stream().ptr, _stream_of(array) or 0
    if sum(map(graphs.is_capturing, streams)) == 1:  # a graph is in order with nothing outside it
        return cupy.from_dlpack(array.__dlpack__(stream=DLPACK_NO_ORDER))
    return cupy.from_dlpack(array)


def on_card(array: Array) -> Array:
    if isinstance(array, cupy.ndarray):
        return array
    if graphs.is_capturing(cupy.cuda.get_current_stream().ptr):
        raise ValueError("a graph cannot capture an array in host memory: copy it to the GPU first")
    # The card would read pinned memory itself, after the call has returned.
    is_pinned = cupy.cuda.pinned_memory.is_memory_pinned(array.ctypes.data)
    return cupy.asarray(array.copy() if is_pinned else array)


def _stream_of(array: Any) -> int | None:
    """DLPack has no way to ask, so only PyTorch's is known."""
    torch = sys.modules.get("torch")
    if torch and isinstance(array, torch.Tensor) and array.is_cuda:
        return int(torch.cuda.current_stream(array.device).cuda_stream)
    return None
