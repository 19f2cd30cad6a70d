"""`info`: this machine's cards, and whether each tool that the study needs is usable."""

import re
import sys
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from tabulate import tabulate

from gemm_ladder.core.compile.nvrtc import compile_sources, nvrtc_version
from gemm_ladder.core.describe.cards import DriverFacts, card_id, load_datasheets
from gemm_ladder.core.describe.kernels import BASELINE, kernel_named, load_kernels
from gemm_ladder.core.describe.occupancy import MOST_THREADS_PER_BLOCK
from gemm_ladder.core.describe.problems import Gemm
from gemm_ladder.core.folders import find_study
from gemm_ladder.study import gpu
from gemm_ladder.study.check.buffers import Operands
from gemm_ladder.study.check.cases import ALIGNED_ROWS
from gemm_ladder.study.check.checker import Checker
from gemm_ladder.study.describe.launch_shapes import MOST_BLOCKS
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
PACKAGE_REMEDY = "Delete .venv and start ./run again, or install requirements.lock anew."
ONE_LAUNCH = "from gemm_ladder.study import gpu\nwith gpu.open_device().profiled(): pass"


def main(arguments: Namespace) -> None:
    cards, fault = _attempt(each_card)
    first, *_ = cards or [fault]
    usable = [card for card in cards or () if isinstance(card, DriverFacts)]
    sm = first.sm if first in usable else 0  # the tools are tried on the first card
    supported = usable and f"it supports CUDA {usable[0].cuda_driver}"
    tools = {
        "Driver": _verdict(supported, "" if usable else first, DRIVER_REMEDY),
        "NVRTC": _verdict(*_attempt(_nvrtc), PACKAGE_REMEDY),
        "cuBLAS": _verdict(*_attempt(lambda: _cublas(sm)), PACKAGE_REMEDY),
        "ncu": _verdict(*_attempt(lambda: _ncu(sm))),
        "c++": _verdict("it builds the CPU's loop", "" if cpu.has_compiler() else cpu.NO_COMPILER),
        "Environment": (names := ", ".join(switches_set())) and f"ignored while measuring: {names}",
    }
    tables = [*(_facts(f"Device {number}", card) for number, card in enumerate(cards or ())), tools]
    style = {"tablefmt": "plain", "disable_numparse": True, "maxcolwidths": [None, 80]}
    print(*(tabulate([x for x in each.items() if x[1]], **style) for each in tables), sep="\n\n")


def _attempt(probe: Callable[[], Any]) -> tuple[Any, str]:
    """What the probe found, or why it failed."""
    try:
        return answer_of(probe), ""
    except NoTimeError as failure:
        return None, re.sub(r"^No(Card|Profile)Error: (No profiles: )?", "", failure.detail)


def _verdict(found: Any, fault: str, remedy: str = "") -> str:
    return f"NOT USABLE: {fault.rstrip('.')}. {remedy}" if fault else f"usable: {found}"


def _nvrtc() -> str:
    compile_sources({"probe.cu": "__global__ void probe() {}"}, 75)
    return nvrtc_version()


def _cublas(sm: int) -> str:
    version = gpu.cublas_version()
    if not sm:
        return f"{version} loads, but there is no card to try it on"
    device, baseline = gpu.open_device(), kernel_named(BASELINE, load_kernels(find_study()))
    operands = Operands.allocate(device, Gemm(ALIGNED_ROWS))
    Checker(device, device.multiplier(baseline)).check_shape(operands)
    return f"{version}, and its product is true FP32"


def _ncu(sm: int) -> str:
    if ncu.find_ncu() and not sm:
        return "it is on the PATH, but there is no card to try it on"
    ncu.profile([sys.executable, "-c", ONE_LAUNCH], sm, OPENING_SECONDS)
    return "it reads the card's counters"


def _facts(device: str, card: DriverFacts | str) -> dict[str, str]:
    if isinstance(card, str):
        return {device: f"NOT USABLE: {card}"}
    return {
        device: f"{card.name} (gpu={card_id(card.name, load_datasheets(find_study()))})",
        "Compute capability": card.compute_capability,
        "SMs": f"{card.sm_count} at {card.boost_mhz} MHz, for {card.fp32_tflops:.1f} FP32 TFLOP/s",
        "An SM holds": f"{card.threads_per_sm:,} threads, {card.blocks_per_sm} blocks and "
        f"{card.shared_kib_per_sm} KiB of shared memory",
        "Memory": f"{card.memory_bytes / 2**30:.1f} GiB at {card.dram_gbps:,.0f} GB/s",
        "L2": f"{card.l2_bytes / 2**20:g} MiB",
        "Watchdog": card.has_watchdog * f"a call of over {WATCHDOG_SECONDS:g} s is not timed",
        "Limits": f"{MOST_THREADS_PER_BLOCK:,} threads per block, {MOST_BLOCKS:,} blocks per grid",
    }
