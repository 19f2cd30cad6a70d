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

NOISE = 1.02  # a stored speed repeats to about this


@cache
def run_launcher(path: Path) -> dict[str, Any]:
    """The names that a launcher defines."""
    return runpy.run_path(str(path))


def choose(
    kernel: Kernel,
    card: Card,
    gemm: StridedGemm,
    seconds: Estimate | None = None,
    to_beat: float = math.inf,
) -> Kernel:
    """What the launchers expect to be fastest, unless another was measured to be clearly faster.

    An option whose `least_seconds` shows that it cannot win is spared its estimate.
    """
    seconds = seconds or (lambda chosen, gemm: estimate_seconds(chosen, card, gemm))
    shape, sm = gemm.shape, card.sm
    if kernel.name in kernel.failed:
        raise StudyError(f"{kernel.name} has failed its check on the {card.facts.name}.")
    if shape in kernel.winners and (gemm.is_plain or not kernel.takes_any_strides):
        return kernel.winners[shape].in_type(kernel.precision.dtype)
    if not (kernel.offered or kernel.configurations):
        return kernel
    speeds = kernel.measured[shape] if shape in kernel.measured and gemm.is_plain else {}
    least = {
        option: estimate_seconds(option, card, gemm, "least_seconds") or 0
        for option in kernel.offered or kernel.configurations.values()
        if option.runs_on(sm) and not option.refusal(shape) and option.name not in kernel.failed
    }
    if not least:
        why = "".join(f" {name} has failed its check there." for name in sorted(kernel.failed))
        raise StudyError(f"{kernel.name} has no code for {shape} on the {card.facts.name}.{why}")
    chosen, estimates = dict[Kernel, Kernel](), dict[Kernel, float | None]()
    for option in sorted(least, key=least.__getitem__):
        if least[option] < to_beat or not chosen:
            chosen[option] = choose(option, card, gemm, seconds, to_beat)
            estimates[option] = seconds(chosen[option], gemm)
            to_beat = to_beat if speeds else min(to_beat, estimates[option] or math.inf)
    expected = next(iter(least))  # the highest rung, which stands if there is nothing to compare by
    if estimates.get(expected, 0) is not None or any(map(_is_fallback, least)):
        in_order = (option for option in least if option in chosen)
        expected = min(in_order, key=lambda k: (estimates[k] or math.inf, not _is_fallback(k)))
    if expected.name not in speeds:
        return chosen[expected]
    others = {k: speeds.get(k.name, 0) for k in chosen if not _is_fallback(k)}
    measured = others | {expected: NOISE * speeds[expected.name]}
    return chosen[max(measured, key=measured.__getitem__)]


def estimate_seconds(
    kernel: Kernel, card: Card, gemm: StridedGemm, function: str = "estimate_seconds"
) -> float | None:
    estimate = kernel.launcher_path and run_launcher(kernel.launcher_path).get(function)
    if not estimate:
        return None
    if kernel.takes_any_strides:
        return float(estimate(kernel, card, gemm))
    one = StridedGemm.without_gaps(gemm.shape) if kernel.description.strided else gemm.shape
    return gemm.batch * float(estimate(kernel, card, one))


def _is_fallback(kernel: Kernel) -> bool:
    """Whether it is for the cards on which none of ours is expected to win."""
    return kernel.precision.dtype in kernel.description.auto_for
