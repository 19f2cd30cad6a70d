"""The CUDA driver's functions, replaced. Their structs stay real, and memory is the host's."""

import ctypes
from types import SimpleNamespace
from typing import NamedTuple

from cuda.bindings import driver

from gemm_ladder.core.gpu.tensor_maps import tensor_map

OK = driver.CUresult.CUDA_SUCCESS


def context_of(ordinal):
    return 100 + max(ordinal, 0)  # a tensor on the CPU is on device -1


class Launched(NamedTuple):
    entry: str
    cubin: bytes
    grid: tuple
    block: tuple
    shared_bytes: int
    stream: int
    early: bool
    arguments: list  # as bytes


class FakeDriver:
    def __init__(self, monkeypatch):
        self.launched, self.attributes = [], {}
        self.argument_bytes = [0]  # how much to read of each argument of a launch
        self.on_launch = lambda launched: None
        self.capturing, self.context, self.waits = False, context_of(0), 0
        self.capture_mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL
        self.allocated = {}
        monkeypatch.setattr("gemm_ladder.core.gpu.driver.context", context_of)
        self._modules, self._functions = [], []
        tensor_map.cache_clear()
        for name in dir(self):
            if name.startswith("cu") and name[2].isupper():
                monkeypatch.setattr(driver, name, getattr(self, name))

    def cuCtxGetCurrent(self):
        return OK, driver.CUcontext(self.context)

    def cuCtxSetCurrent(self, context):
        self.context = int(context)
        return (OK,)

    def cuStreamIsCapturing(self, stream):
        return OK, driver.CUstreamCaptureStatus(int(self.capturing))

    def cuThreadExchangeStreamCaptureMode(self, mode):
        mode, self.capture_mode = self.capture_mode, mode
        return OK, mode

    def cuMemAlloc(self, size):
        memory = ctypes.create_string_buffer(size)
        self.allocated[ctypes.addressof(memory)] = memory
        return OK, driver.CUdeviceptr(ctypes.addressof(memory))

    def cuMemFree(self, address):
        del self.allocated[address]
        return (OK,)

    def cuMemcpyHtoD(self, address, content, size):
        ctypes.memmove(address, bytes(content), size)
        return (OK,)

    def cuMemcpyDtoH(self, content, address, size):
        self.waits += 1
        content[:size] = ctypes.string_at(address, size)
        return (OK,)

    def cuModuleLoadData(self, cubin):
        assert cubin.startswith(b"\x7fELF")
        self._modules.append(cubin)
        return OK, driver.CUmodule(len(self._modules))

    def cuModuleGetFunction(self, module, name):
        cubin = self._modules[int(module) - 1]
        if b"\0" + name + b"\0" not in cubin:
            return driver.CUresult.CUDA_ERROR_NOT_FOUND, None
        self._functions.append((name.decode(), cubin))
        return OK, driver.CUfunction(len(self._functions))

    def cuFuncSetAttribute(self, function, attribute, value):
        self.attributes[self._functions[int(function) - 1][0], attribute.name] = value
        return (OK,)

    def cuLaunchKernelEx(self, config, function, addresses, extra):
        table = (ctypes.c_void_p * len(self.argument_bytes)).from_address(addresses)
        launched = Launched(
            *self._functions[int(function) - 1],
            (config.gridDimX, config.gridDimY, config.gridDimZ),
            (config.blockDimX, config.blockDimY, config.blockDimZ),
            *(config.sharedMemBytes, int(config.hStream), bool(config.numAttrs)),
            list(map(ctypes.string_at, table, self.argument_bytes)),
        )
        self.launched.append(launched)
        self.on_launch(launched)
        return (OK,)

    def cuTensorMapEncodeTiled(self, dtype, rank, address, sizes, strides, box, *options):
        """The map is what it was asked for, as text."""
        numbers = (int(each) for each in (address, *sizes, *strides, *box))
        words = dtype.name.split("_")[-1], *map(str, numbers), options[2].name.split("_")[-1]
        encoded = ctypes.create_string_buffer(" ".join(words).ljust(128).encode())
        return OK, SimpleNamespace(getPtr=lambda: ctypes.addressof(encoded))
