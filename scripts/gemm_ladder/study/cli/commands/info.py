"""Describe this machine's cards, and say whether each tool that the study needs is usable.

It tries the driver, NVRTC, cuBLAS, ncu and the C++ compiler, each in a process of its own, and
gives the remedy for each that fails. That takes a few seconds, and changes nothing.
"""

import argparse
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

from tabulate import tabulate

from gemm_ladder.core.compile.nvrtc import compile_sources, nvrtc_version
from gemm_ladder.core.describe.cards import DriverFacts, card_id, load_datasheets
from gemm_ladder.core.describe.kernels import BASELINE, kernel_named, load_kernels
from gemm_ladder.core.describe.launch_shapes import MOST_BLOCKS
from gemm_ladder.core.describe.occupancy import MOST_THREADS_PER_BLOCK
from gemm_ladder.core.describe.problems import Gemm
from gemm_ladder.core.folders import find_study
from gemm_ladder.study import gpu
from gemm_ladder.study.check.buffers import Operands
from gemm_ladder.study.check.cases import ALIGNED_ROWS
from gemm_ladder.study.check.checker import Checker
from gemm_ladder.study.gpu.interface import WATCHDOG_SECONDS
from gemm_ladder.study.gpu.switches import switches_set
from gemm_ladder.study.measure import cpu
from gemm_ladder.study.measure.isolate import OPENING_SECONDS, NoTimeError, answer_of
from gemm_ladder.study.plan.cards import each_card
from gemm_ladder.study.profile import ncu

DRIVER_REMEDY = (
    "Install NVIDIA's driver, 580 or newer, until nvidia-smi lists the card. A container needs "
    "--gpus all, and CUDA_VISIBLE_DEVICES must not hide the card. The report needs no card."
)
PACKAGE_REMEDY = (
    "It is one of the Python packages: delete .venv and start ./run again, or install "
    "requirements.lock anew."
)
ONE_LAUNCH = "from gemm_ladder.study import gpu\nwith gpu.open_device().profiled(): pass"

Line = tuple[str, str]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def main(arguments: argparse.Namespace) -> int:
    cards, fault = _attempt(each_card)
    cards = cards or []
    usable = [card for card in cards if isinstance(card, DriverFacts)]
    on_card = bool(cards) and isinstance(cards[0], DriverFacts)  # the tools are tried on the first
    supported = usable and f"it supports CUDA {usable[0].cuda_driver}"
    tools = [
        *_verdict("Driver", supported, "" if usable else fault or cards[0], DRIVER_REMEDY),
        *_verdict("NVRTC", *_attempt(_nvrtc), PACKAGE_REMEDY),
        *_verdict("cuBLAS", *_attempt(lambda: _cublas(on_card)), PACKAGE_REMEDY),
        *_verdict("ncu", *_attempt(lambda: _ncu(on_card))),
        *_verdict("c++", "it builds the CPU's loop", "" if cpu.has_compiler() else cpu.NO_COMPILER),
    ]
    if switches := ", ".join(switches_set()):
        tools.append(("Environment", f"ignored while measuring: {switches}"))
    tables = [*(list(_facts(number, card)) for number, card in enumerate(cards)), tools]
    style = {"tablefmt": "plain", "disable_numparse": True, "maxcolwidths": [None, 80]}
    print(*(tabulate(lines, **style) for lines in tables), sep="\n\n")
    return 0


def _attempt(probe: Callable[[], Any]) -> tuple[Any, str]:
    """What the probe found, or why it failed."""
    try:
        return answer_of(probe), ""
    except NoTimeError as failure:
        return None, re.sub(r"^No(Card|Profile)Error: (No profiles: )?", "", failure.detail)


def _verdict(tool: str, found: Any, fault: str, remedy: str = "") -> Iterator[Line]:
    yield tool, f"NOT USABLE: {fault}" if fault else f"usable: {found}"
    if fault and remedy:
        yield "", remedy


def _nvrtc() -> str:
    compile_sources({"probe.cu": "__global__ void probe() {}"}, 75)
    return nvrtc_version()


def _cublas(on_card: bool) -> str:
    version = gpu.cublas_version()
    if not on_card:
        return f"{version} loads, but there is no card to try it on"
    device, baseline = gpu.open_device(), kernel_named(BASELINE, load_kernels(find_study()))
    Checker(device, device.multiplier(baseline)).check_shape(
        Operands.allocate(device, Gemm(ALIGNED_ROWS))
    )
    return f"{version}, and its product is true FP32"


def _ncu(on_card: bool) -> str:
    if ncu.find_ncu() and not on_card:
        return "it is on the PATH, but there is no card to try it on"
    sm = gpu.find_card().sm if on_card else 0
    ncu.profile([sys.executable, "-c", ONE_LAUNCH], sm, OPENING_SECONDS)
    return "it reads the card's counters"


def _facts(number: int, card: DriverFacts | str) -> Iterator[Line]:
    if isinstance(card, str):
        yield f"Device {number}", f"NOT USABLE: {card}"
        return
    gpu_name = card_id(card.name, load_datasheets(find_study()))
    yield f"Device {number}", f"{card.name} (gpu={gpu_name})"
    yield "Compute capability", card.compute_capability
    yield "SMs", f"{card.sm_count} at {card.boost_mhz} MHz, for {card.fp32_tflops:.1f} FP32 TFLOP/s"
    yield (
        "An SM holds",
        f"{card.threads_per_sm:,} threads, {card.blocks_per_sm} blocks and "
        f"{card.shared_kib_per_sm} KiB of shared memory",
    )
    yield "Memory", f"{card.memory_bytes / 2**30:.1f} GiB at {card.dram_gbps:,.0f} GB/s"
    yield "L2", f"{card.l2_bytes / 2**20:g} MiB"
    if card.has_watchdog:
        yield "Watchdog", f"a call that would take over {WATCHDOG_SECONDS:g} s is not timed"
    yield "Limits", f"{MOST_THREADS_PER_BLOCK:,} threads per block, {MOST_BLOCKS:,} blocks per grid"
