"""Which code runs a shape: the kernel that `auto` stands for, and its tile configuration."""

import math
import runpy
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from gemm_ladder.describe.cards import Datasheet, DriverFacts, card_id, load_datasheets
from gemm_ladder.describe.kernels import Kernel
from gemm_ladder.describe.shapes import Shape
from gemm_ladder.describe.strided import StridedGemm
from gemm_ladder.errors import StudyError
from gemm_ladder.study import Study


class Card(NamedTuple):
    facts: DriverFacts
    sheet: Datasheet | None  # its file in config/gpus, if it has one


def card_in(study: Study, facts: DriverFacts) -> Card:
    datasheets = load_datasheets(study)
    return Card(facts, datasheets.get(card_id(facts.name, datasheets)))


@cache
def run_launcher(path: Path) -> dict[str, Any]:
    """The names that a launcher defines."""
    return runpy.run_path(str(path))


def choose(kernel: Kernel, card: Card, shape: Shape) -> Kernel:
    """What tuning found for this very shape, else what the launchers expect to be fastest."""
    if shape in kernel.winners:
        return kernel.winners[shape]
    if not (kernel.offered or kernel.configurations):
        return kernel
    options = [
        choose(option, card, shape)
        for option in kernel.offered or kernel.configurations.values()
        if option.runs_on(card.facts.sm) and not option.refusal(shape)
    ]
    if not options:
        raise StudyError(f"{kernel.name} has no code for {shape} on the {card.facts.name}.")
    estimates = [estimate_seconds(option, card, shape) for option in options]
    if estimates[0] is None:  # nothing to compare by, so the highest rung stands
        return options[0]
    return min(zip(options, estimates, strict=True), key=lambda pair: pair[1] or math.inf)[0]


def name_choice(kernel: Kernel, card: Card, shape: Shape) -> str:
    """Empty for a kernel that has no choice to make."""
    chosen = choose(kernel, card, shape)
    return f"{chosen.name if kernel.offered else ''} {chosen.configuration}".strip()


def estimate_seconds(kernel: Kernel, card: Card, shape: Shape) -> float | None:
    estimate = kernel.launcher_path and run_launcher(kernel.launcher_path).get("estimate_seconds")
    gemm = StridedGemm.without_gaps(shape) if kernel.description.strided else shape
    return float(estimate(kernel, card, gemm)) if estimate else None
