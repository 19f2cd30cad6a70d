"""With the library, the only part of the package that touches the driver, CuPy or NVML.

The workflow reaches the card through these names alone, so the tests have one place to put a fake.
"""

import importlib

from gemm_ladder.core.gpu.cublas import cublas_version
from gemm_ladder.core.gpu.driver import count_cards
from gemm_ladder.core.gpu.driver import describe_card as find_card
from gemm_ladder.study.gpu.interface import Device
from gemm_ladder.study.gpu.sensors import first_cards_sensors
from gemm_ladder.study.gpu.switches import drop_switches

__all__ = ["count_cards", "cublas_version", "find_card"]


def card_in_use() -> bool:
    """Whether a process is working on the first visible card. Ask before opening it."""
    return first_cards_sensors().in_use()


def load_libraries() -> None:
    """Starts no CUDA, so it may precede a fork, and go on while another process measures."""
    drop_switches()
    # The first gives NumPy and CuPy the name bfloat16, and CuPy's first kernel needs the last.
    for module in ("ml_dtypes", f"{__name__}.device", "cupyx.linalg"):
        importlib.import_module(module)
    cublas_version()


def open_device() -> Device:
    load_libraries()
    from gemm_ladder.study.gpu import device

    return device.Device()
