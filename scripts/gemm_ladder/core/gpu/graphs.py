"""Memory for calls that are captured in a CUDA graph.

A call frees its workspace and its copies as it returns, but a graph goes on using their addresses.
So each graph gets a pool of its own, which is kept until the driver says that the graph is gone.
"""

import ctypes
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cupy
from cuda.bindings import driver

from gemm_ladder.core.gpu.driver import call, relaxed_capture

SEMAPHORE_BYTES = 32

_libc = ctypes.CDLL(None)
_libc.malloc.restype = ctypes.c_void_p
_lock = threading.Lock()


class _GraphMemory:
    def __init__(self, capture: int, graph: Any) -> None:
        self.capture, self.device = capture, cupy.cuda.Device()
        self.pool = cupy.cuda.MemoryPool(cupy.cuda.get_allocator())
        self._is_gone = False
        # The driver may call back after Python has ended, so the callback and its memory are C's.
        self._semaphore = ctypes.c_void_p(_libc.malloc(SEMAPHORE_BYTES))
        _libc.sem_init(self._semaphore, 0, 0)
        post = driver.CUhostFn(ctypes.cast(_libc.sem_post, ctypes.c_void_p).value)
        unsynchronised = driver.CUuserObject_flags.CU_USER_OBJECT_NO_DESTRUCTOR_SYNC
        move = driver.CUuserObjectRetain_flags.CU_GRAPH_USER_OBJECT_MOVE
        owned = call("cuUserObjectCreate", self._semaphore.value, post, 1, unsynchronised)
        call("cuGraphRetainUserObject", graph, owned, 1, move)

    def is_needed(self) -> bool:
        """By the graph or a launch of it, or by a result that has outlived it."""
        if not self._is_gone and _libc.sem_trywait(self._semaphore) == 0:
            self._is_gone = True
            _libc.free(self._semaphore)
        if not self._is_gone:
            return True
        with self.device:
            self.pool.free_all_blocks()
            return bool(self.pool.used_bytes())


kept: deque[_GraphMemory] = deque()


def release_unneeded(most: int = 1) -> None:
    """Looks at so many graphs, in turn, so that a call's cost does not grow with their number."""
    if kept:
        with _lock:
            for _ in range(min(most, len(kept))):
                if (memory := kept.popleft()).is_needed():
                    kept.append(memory)


@contextmanager
def memory_of_graph(stream: int) -> Iterator[None]:
    """What CuPy allocates inside belongs to the graph that the stream is capturing."""
    with relaxed_capture():
        _, capture, graph, *_ = call("cuStreamGetCaptureInfo", stream)
        with _lock:
            memory = next((each for each in kept if each.capture == int(capture)), None)
        if memory is None:
            release_unneeded(len(kept))
            memory = _GraphMemory(int(capture), graph)
            with _lock:
                kept.append(memory)
        with cupy.cuda.using_allocator(memory.pool.malloc):
            yield
