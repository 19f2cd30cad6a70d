"""The CUDA driver. Asking it about a card opens no context, so is quick and takes no memory."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from cuda.bindings import driver

from gemm_ladder.core.describe.cards import DriverFacts
from gemm_ladder.core.errors import NoCardError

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
    count_cards()
    return int(call("cuDevicePrimaryCtxRetain", call("cuDeviceGet", ordinal)))


def count_cards() -> int:
    """It starts the driver, or says why no card can be used."""
    try:
        version = call("cuDriverGetVersion")
    except RuntimeError:
        raise NoCardError("no NVIDIA driver is installed") from None
    if version // 1000 < (needed := driver.CUDA_VERSION // 1000):
        way_in = "; docs/install.md shows how to set up CUDA 12" if version >= 12_000 else ""
        raise NoCardError(
            f"the driver supports CUDA {_supported_cuda()}, and CUDA {needed} needs driver "
            f"{LOWEST_DRIVERS[needed]} or newer{way_in}"
        )
    if status := driver.cuInit(0)[0]:
        raise NoCardError(f"the driver offers no usable card: {status.name}")
    return int(call("cuDeviceGetCount"))


def describe_card(ordinal: int = 0) -> DriverFacts:
    if ordinal >= count_cards():
        raise NoCardError(f"the driver offers no card {ordinal}")
    device = call("cuDeviceGet", ordinal)

    def attribute(name: str) -> int:
        key = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(call("cuDeviceGetAttribute", key, device))

    name = bytes(call("cuDeviceGetName", 256, device)).partition(b"\0")[0].decode().strip()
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
        memory_bytes=call("cuDeviceTotalMem", device),
        memory_mhz=attribute("MEMORY_CLOCK_RATE") // 1000,
        memory_bus_bits=attribute("GLOBAL_MEMORY_BUS_WIDTH"),
        l2_bytes=attribute("L2_CACHE_SIZE"),
        cuda_driver=_supported_cuda(),
        has_watchdog=bool(attribute("KERNEL_EXEC_TIMEOUT")),
    )


def _supported_cuda() -> str:
    major, rest = divmod(call("cuDriverGetVersion"), 1000)
    return f"{major}.{rest // 10}"
