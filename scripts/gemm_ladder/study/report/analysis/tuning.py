"""Findings about tuning. All compare rows of one final, which were timed in turns."""

import itertools
import statistics
from collections.abc import Iterator
from typing import Any

from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.tuning import parse_setting
from gemm_ladder.study.report.analysis import Summary
from gemm_ladder.study.report.analysis.speed import measured, verdict
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.results.rows import Finalist, Status, Trial
from gemm_ladder.study.results.tables import read_table
from gemm_ladder.study.results.winners import in_force
from gemm_ladder.study.tune.search import next_batch


def findings(results: Results) -> dict[str, Any]:
    tunings = [each for view in results.by_type.values() for each in _tunings(view)]
    swaps = [
        (own, other, _ratios(own.seconds, other.winners, over=own.winners))
        for own, other in itertools.permutations(tunings, 2)
        if own.kernel == other.kernel
    ]
    return {"tunings": tunings, "swaps": swaps}


def _tunings(results: Results) -> Iterator[Summary]:
    """Each kernel's on each card. Stale rows are left out, since they no longer decide anything."""
    trials = [row for card in measured(results, Trial) for row in card.rows if not row.stale]
    for speeds in measured(results, Finalist):
        finalists = read_table(results.folder / speeds.card.gpu, Finalist)
        for name, kernel in results.kernels.items():
            winners = {row.shape: row.parameters for row in in_force(kernel, finalists)}
            seconds = {(r.shape, r.parameters): r.seconds for r in speeds.timed if r.kernel == name}
            gains = _ratios(seconds, winners, over=dict.fromkeys(winners, ""))
            tried = [row for row in trials if row.card is speeds.card and row.kernel == name]
            if gains.by_shape:
                tuning = Summary(card=speeds.card, kernel=name, seconds=seconds, winners=winners)
                tuning.gains, tuning.helps = gains, verdict(gains.highest[1]) == "faster"
                tuning.changed = sum(map(bool, winners.values()))
                tuning.searched = all(_was_searched(kernel, tried, shape) for shape in winners)
                tuning.count = lambda *wanted, rows=tried: sum(row.status in wanted for row in rows)
                yield tuning


def _ratios(seconds: dict[Any, float], these: dict[Shape, str], over: dict[Shape, str]) -> Summary:
    """The speed with some parameters over that with others, at the shapes where both were raced."""
    by_shape = {
        shape: seconds[shape, over[shape]] / time
        for (shape, parameters), time in seconds.items()
        if these.get(shape) == parameters and (shape, over.get(shape)) in seconds
    }
    found = Summary(by_shape=by_shape)
    if pairs := by_shape.items():
        found.mean = statistics.geometric_mean(by_shape.values())
        found.lowest, found.highest = (pick(pairs, key=lambda pair: pair[1]) for pick in (min, max))
        found.loses_somewhere = verdict(found.lowest[1]) == "slower"
    return found


def _was_searched(kernel: Kernel, trials: list[Any], shape: Shape) -> bool:
    """To the end, and more than one setting ran."""
    tried = {parse_setting(row.parameters): row for row in trials if row.shape == shape}
    speeds = {
        setting: row.vs_baseline if row.status == Status.OK else None
        for setting, row in tried.items()
        if kernel.may_try(setting)
    }
    return sum(map(bool, speeds.values())) > 1 and not next_batch(kernel, [], speeds)
