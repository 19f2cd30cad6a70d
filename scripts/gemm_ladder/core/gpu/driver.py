"""The CUDA driver. Asking it about a card opens no context, so is quick and takes no memory."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from cuda.bindings import driver

from gemm_ladder.core.describe.cards import DriverFacts
from gemm_ladder.core.gpu.interface import NoCardError

LOWEST_DRIVERS = {12: 525, 13: 580}  # by the major version of the CUDA packages installed
LOWEST_COMPUTE_CAPABILITY = (7, 5)


def call(function: str, *arguments: object) -> Any:
    """What a function of the driver returns after its status: None, one value, or a list."""
    status, *values = getattr(driver, function)(*arguments)
    if status:
        raise RuntimeError(f"{function}: {status.name}")
    return values if len(values) > 1 else next(iter(values), None)


@cache
def needing_cupy(module: str) -> Any:
    """Imports CuPy, or a module of ours that does. The library installs none."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != "cupy":
            raise
        advice = f"pip install cupy-cuda{driver.CUDA_VERSION // 1000}x"
        raise ModuleNotFoundError(f"this call needs CuPy: {advice}", name="cupy") from None


def is_capturing(stream: int) -> bool:
    """The default stream cannot be, and asking about it may spoil another's capture."""
    return bool(stream and call("cuStreamIsCapturing", stream))


@contextmanager
def relaxed_capture() -> Iterator[None]:
    """PyTorch's mode of capture would forbid this thread to allocate the card's memory."""
    relaxed = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
    mode = call("cuThreadExchangeStreamCaptureMode", relaxed)
    try:
        yield
    finally:
        call("cuThreadExchangeStreamCaptureMode", mode)


@contextmanager
def on_card(ordinal: int) -> Iterator[None]:
    """Gives this thread the card's context, which PyTorch leaves to its first launch."""
    if int(before := call("cuCtxGetCurrent")) == context(ordinal):
        yield
        return
    call("cuCtxSetCurrent", driver.CUcontext(context(ordinal)))
    try:
        yield
    finally:
        call("cuCtxSetCurrent", before)


@cache
def context(ordinal: int) -> int:
    """The one that CuPy and PyTorch use."""
    return int(call("cuDevicePrimaryCtxRetain", _device(ordinal)))


def count_cards() -> int:
    _start()
    if count := int(_value(driver.cuDeviceGetCount())):
        return count
    raise NoCardError("the driver offers no card")


def describe_card(ordinal: int = 0) -> DriverFacts:
    cuda_driver, device = _start(), _device(ordinal)

    def attribute(name: str) -> int:
        key = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(_value(driver.cuDeviceGetAttribute(key, device)))

    name = bytes(_value(driver.cuDeviceGetName(256, device))).partition(b"\0")[0].decode().strip()
    major, minor = attribute("COMPUTE_CAPABILITY_MAJOR"), attribute("COMPUTE_CAPABILITY_MINOR")
    if (major, minor) < LOWEST_COMPUTE_CAPABILITY:
        raise NoCardError(
            f"the {name} has compute capability {major}.{minor}, and the kernels need 7.5 or higher"
        )
    return DriverFacts(
        name=name,
        compute_capability=f"{major}.{minor}",
        sm_count=attribute("MULTIPROCESSOR_COUNT"),
        threads_per_sm=attribute("MAX_THREADS_PER_MULTIPROCESSOR"),
        blocks_per_sm=attribute("MAX_BLOCKS_PER_MULTIPROCESSOR"),
        shared_kib_per_sm=attribute("MAX_SHARED_MEMORY_PER_MULTIPROCESSOR") // 1024,
        boost_mhz=attribute("CLOCK_RATE") // 1000,
        memory_bytes=_value(driver.cuDeviceTotalMem(device)),
        memory_mhz=attribute("MEMORY_CLOCK_RATE") // 1000,
        memory_bus_bits=attribute("GLOBAL_MEMORY_BUS_WIDTH"),
        l2_bytes=attribute("L2_CACHE_SIZE"),
        cuda_driver=cuda_driver,
        has_watchdog=bool(attribute("KERNEL_EXEC_TIMEOUT")),
    )


def _start() -> str:
    """Initialises the driver, and returns the version of CUDA that it supports."""
    try:
        version = _value(driver.cuDriverGetVersion())
    except RuntimeError:
        raise NoCardError("no NVIDIA driver is installed") from None
    supported, needed = f"{version // 1000}.{version % 1000 // 10}", driver.CUDA_VERSION // 1000
    if version // 1000 < needed:
        way_in = "; docs/install.md shows how to set up CUDA 12" if version >= 12_000 else ""
        raise NoCardError(
            f"the driver supports CUDA {supported}, and CUDA {needed} needs driver "
            f"{LOWEST_DRIVERS[needed]} or newer{way_in}"
        )
    _value(driver.cuInit(0))
    return supported


def _device(ordinal: int) -> Any:
    _start()
    return _value(driver.cuDeviceGet(ordinal))


def _value(result: tuple[Any, ...]) -> Any:
    if result[0] != driver.CUresult.CUDA_SUCCESS:
        raise NoCardError(f"the driver offers no usable card: {result[0].name}")
    return result[-1]
