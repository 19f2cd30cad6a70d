"""Which code runs a product: the kernel that `auto` stands for, and its tile configuration."""

import math
import runpy
from functools import cache
from pathlib import Path
from typing import Any

from gemm_ladder.core.describe.cards import Card as Card
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.errors import StudyError


@cache
def run_launcher(path: Path) -> dict[str, Any]:
    """The names that a launcher defines."""
    return runpy.run_path(str(path))


def choose(kernel: Kernel, card: Card, gemm: StridedGemm) -> Kernel:
    """What was measured to be fastest for this very product, else what the launchers expect."""
    shape = gemm.shape
    if kernel.name in kernel.failed:
        raise StudyError(f"{kernel.name} has failed its check on the {card.facts.name}.")
    if shape in kernel.winners and (gemm.is_plain or not kernel.takes_any_strides):
        return kernel.winners[shape].in_type(kernel.precision.dtype)
    if not (kernel.offered or kernel.configurations):
        return kernel
    options = [
        choose(option, card, gemm)
        for option in kernel.offered or kernel.configurations.values()
        if option.runs_on(card.sm) and not (option.refusal(shape) or option.name in kernel.failed)
    ]
    if not options:
        why = "".join(f" {name} has failed its check there." for name in sorted(kernel.failed))
        raise StudyError(f"{kernel.name} has no code for {shape} on the {card.facts.name}.{why}")
    expected = _expected_fastest(options, card, gemm)
    speeds = kernel.measured.get(shape, {}) if gemm.is_plain else {}
    if expected.name not in speeds:
        return expected
    allowed = (option for option in options if option is expected or not _is_fallback(option))
    return max(allowed, key=lambda option: speeds.get(option.name, 0))


def name_choice(kernel: Kernel, card: Card, gemm: StridedGemm) -> str:
    """Empty for a kernel that has no choice to make."""
    chosen = choose(kernel, card, gemm)
    return f"{chosen.name if kernel.offered else ''} {chosen.configuration}".strip()


def estimate_seconds(kernel: Kernel, card: Card, gemm: StridedGemm) -> float | None:
    estimate = kernel.launcher_path and run_launcher(kernel.launcher_path).get("estimate_seconds")
    if not estimate:
        return None
    if kernel.takes_any_strides:
        return float(estimate(kernel, card, gemm))
    one = StridedGemm.without_gaps(gemm.shape) if kernel.description.strided else gemm.shape
    return gemm.batch * float(estimate(kernel, card, one))


def _is_fallback(kernel: Kernel) -> bool:
    """Whether it is for the cards on which none of ours is expected to win."""
    return kernel.precision.dtype in kernel.description.auto_for


def _expected_fastest(options: list[Kernel], card: Card, gemm: StridedGemm) -> Kernel:
    estimates = [estimate_seconds(option, card, gemm) for option in options]
    is_fallback = list(map(_is_fallback, options))
    if estimates[0] is None and not any(is_fallback):
        return options[0]  # nothing to compare by, so the highest rung stands

    def rank(place: int) -> tuple[float, bool]:
        return estimates[place] or math.inf, not is_fallback[place]

    return options[min(range(len(options)), key=rank)]
