"""Which code runs a product: the kernel that `auto` stands for, and its tile configuration."""

import math
import runpy
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from gemm_ladder.core.describe.cards import Card as Card
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.sources import SCHEDULING
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.errors import StudyError

sys.path.append(str(SCHEDULING.parent))  # for the launchers
Estimate = Callable[[Kernel, StridedGemm], float | None]


@cache
def run_launcher(path: Path) -> dict[str, Any]:
    """The names that a launcher defines."""
    return runpy.run_path(str(path))


def choose(
    kernel: Kernel, card: Card, gemm: StridedGemm, seconds: Estimate | None = None
) -> Kernel:
    """What was measured to be fastest for this very product, else what the launchers expect."""
    seconds = seconds or (lambda chosen, gemm: estimate_seconds(chosen, card, gemm))
    shape = gemm.shape
    if kernel.name in kernel.failed:
        raise StudyError(f"{kernel.name} has failed its check on the {card.facts.name}.")
    if shape in kernel.winners and (gemm.is_plain or not kernel.takes_any_strides):
        return kernel.winners[shape].in_type(kernel.precision.dtype)
    if not (kernel.offered or kernel.configurations):
        return kernel
    speeds = kernel.measured.get(shape, {}) if gemm.is_plain else {}
    options: dict[Kernel, float | None] = {}  # with their estimates
    for option in kernel.offered or kernel.configurations.values():
        best = min(filter(None, options.values()), default=math.inf)
        if not option.runs_on(card.sm) or option.refusal(shape) or option.name in kernel.failed:
            continue
        if speeds or _least_seconds(option, card, gemm) < best:
            chosen = choose(option, card, gemm, seconds)
            options[chosen] = seconds(chosen, gemm)
    if not options:
        why = "".join(f" {name} has failed its check there." for name in sorted(kernel.failed))
        raise StudyError(f"{kernel.name} has no code for {shape} on the {card.facts.name}.{why}")
    expected = _expected_fastest(options)
    if expected.name not in speeds:
        return expected
    allowed = (option for option in options if option is expected or not _is_fallback(option))
    return max(allowed, key=lambda option: speeds.get(option.name, 0))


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


def _least_seconds(kernel: Kernel, card: Card, gemm: StridedGemm) -> float:
    """The FP32 peak's, if that limits it. It spares estimating each of its configurations."""
    is_limited = kernel.configurations and not kernel.tensor_products
    return gemm.batch * gemm.shape.flops / card.facts.fp32_tflops / 1e12 if is_limited else 0


def _expected_fastest(options: dict[Kernel, float | None]) -> Kernel:
    first = next(iter(options))
    if options[first] is None and not any(map(_is_fallback, options)):
        return first  # nothing to compare by, so the highest rung stands
    return min(options, key=lambda option: (options[option] or math.inf, not _is_fallback(option)))
