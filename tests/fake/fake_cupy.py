"""As much of CuPy as a call of `matmul` uses, on the host's memory."""

import ctypes
from types import SimpleNamespace

import numpy as np

STREAM = 7


class ndarray:
    """Not NumPy's own type, which the library takes for an array on the host."""

    def __init__(self, shape, dtype, pointer=None):
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        memory = (ctypes.c_char * size).from_address(pointer) if pointer else b"\xff" * size
        self._hold(np.frombuffer(memory if pointer else bytearray(memory), dtype).reshape(shape))

    def _hold(self, host):
        self.host, self.data = host, SimpleNamespace(ptr=host.ctypes.data, device_id=0)
        for name in ("shape", "strides", "dtype", "ndim", "size"):
            setattr(self, name, getattr(host, name))
        return self

    def __getitem__(self, index):
        return on_card(self.host[index])

    def __setitem__(self, index, array):
        self.host[index] = array.host


def on_card(host):
    """The same memory."""
    return object.__new__(ndarray)._hold(host)


def _alloc(size):
    memory = np.empty(size, np.uint8)
    return SimpleNamespace(memory=memory, ptr=memory.ctypes.data)


def put_in(monkeypatch, modules=("api", "gpu.streams")):
    stream = SimpleNamespace(ptr=STREAM)
    cuda = SimpleNamespace(
        alloc=_alloc,
        get_current_stream=lambda: stream,
        runtime=SimpleNamespace(getDevice=lambda: 0, streamIsCapturing=lambda stream: False),
        driver=SimpleNamespace(ctxGetCurrent=lambda: 1),
        pinned_memory=SimpleNamespace(is_memory_pinned=lambda address: False),
        UnownedMemory=lambda address, size, owner, device: address,
        MemoryPointer=lambda address, offset: address + offset,
    )
    cupy = SimpleNamespace(
        ndarray=ndarray,
        cuda=cuda,
        asarray=lambda host: on_card(host.copy()),
        from_dlpack=lambda array: on_card(np.from_dlpack(array)),
    )
    for module in modules:
        monkeypatch.setattr(f"gemm_ladder.core.{module}.cupy", cupy)
    monkeypatch.setattr("gemm_ladder.core.gpu.program.needing_cupy", lambda name: cupy)
    return cupy
