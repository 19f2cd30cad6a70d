"""With the API, the only part of the package that touches the driver, CuPy or NVML.

The workflow reaches it through these functions alone, so it imports none of those until it
needs a card, and the tests have one place to put a fake.
"""

import importlib
import os
from typing import Any

from gemm_ladder.core.describe.cards import DriverFacts
from gemm_ladder.study.gpu.interface import Device
from gemm_ladder.study.gpu.switches import drop_switches


def count_cards() -> int:
    """How many are visible: at least one, or it raises NoCardError."""
    from gemm_ladder.core.gpu import driver

    return driver.count_cards()


def find_card(ordinal: int = 0) -> DriverFacts:
    """Describe a visible card without opening it, or raise NoCardError."""
    from gemm_ladder.core.gpu.driver import describe_card

    return describe_card(ordinal)


def card_in_use() -> bool:
    """Whether a process is working on the first visible card. Ask before opening it."""
    from gemm_ladder.study.gpu.sensors import first_cards_sensors

    return first_cards_sensors().in_use()


def cublas_version() -> str:
    """Loads the library, which needs no card."""
    from gemm_ladder.core.gpu import cublas

    return cublas.cublas_version()


def load_libraries() -> None:
    """Starts no CUDA, so it may precede a fork, and go on while another process measures."""
    drop_switches()
    for module in (f"{__name__}.device", "cupyx.linalg"):  # CuPy's first kernel needs that
        importlib.import_module(module)
    cublas_version()


def rehearse(*arguments: Any) -> None:
    """See rehearsal.py. The process has no card from then on, whatever a launcher may try."""
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    from gemm_ladder.study.gpu import rehearsal

    rehearsal.rehearse(*arguments)


def open_device() -> Device:
    load_libraries()
    from gemm_ladder.study.gpu.device import CudaDevice

    return CudaDevice()
