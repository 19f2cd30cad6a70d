"""Findings about tuning. All compare rows of one final, which were timed in turns."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.tuning import parse_setting
from gemm_ladder.study.report.analysis.speed import measured, verdict
from gemm_ladder.study.report.results import CardInfo, Results
from gemm_ladder.study.results.rows import Finalist, Status, Trial
from gemm_ladder.study.results.tables import read_table
from gemm_ladder.study.results.winners import in_force
from gemm_ladder.study.tune.search import next_batch


@dataclass(frozen=True)
class Ratios:
    """A ratio of speeds at each tuned shape."""

    by_shape: dict[Shape, float]

    @property
    def mean(self) -> float:
        return statistics.geometric_mean(self.by_shape.values())

    @property
    def highest(self) -> tuple[Shape, float]:
        return max(self.by_shape.items(), key=lambda pair: pair[1])

    @property
    def lowest(self) -> tuple[Shape, float]:
        return min(self.by_shape.items(), key=lambda pair: pair[1])

    @property
    def loses_somewhere(self) -> bool:
        return verdict(self.lowest[1]) == "slower"


@dataclass(frozen=True)
class Tuning:
    """One kernel's on one card."""

    card: CardInfo
    kernel: str
    seconds: dict[Shape, dict[str, float]]  # of each finalist, by its parameters
    winners: dict[Shape, str]
    trials: list[Any]
    searched: bool  # to the end, and more than one setting ran

    @property
    def gains(self) -> Ratios:
        return self.speed_of(self.winners, over=dict.fromkeys(self.winners, ""))

    def speed_of(self, these: dict[Shape, str], over: dict[Shape, str]) -> Ratios:
        """At the shapes where both ran in the final."""
        raced = self.seconds
        both = (s for s in raced if these.get(s) in raced[s] and over.get(s) in raced[s])
        return Ratios({s: raced[s][over[s]] / raced[s][these[s]] for s in both})

    @property
    def helps(self) -> bool:
        return verdict(self.gains.highest[1]) == "faster"

    @property
    def changed(self) -> int:
        return sum(map(bool, self.winners.values()))

    def count(self, *statuses: str) -> int:
        return sum(row.status in statuses for row in self.trials)


def findings(results: Results) -> dict[str, Any]:
    tunings = [each for view in results.by_type.values() for each in _tunings(view)]
    swaps = [
        (own, other, own.speed_of(other.winners, over=own.winners))
        for own in tunings
        for other in tunings
        if own.kernel == other.kernel and own is not other
    ]
    return {"tunings": tunings, "swaps": swaps}


def _tunings(results: Results) -> Iterator[Tuning]:
    """Stale rows are left out, since they no longer decide anything."""
    trials = {speeds.card.gpu: speeds.rows for speeds in measured(results, Trial)}
    for speeds in measured(results, Finalist):
        finalists = read_table(results.folder / speeds.card.gpu, Finalist)
        for name, kernel in results.kernels.items():
            winners = {row.shape: row.parameters for row in in_force(kernel, finalists)}
            rows = [row for row in speeds.timed if row.kernel == name]
            seconds = {
                shape: {row.parameters: row.seconds for row in rows if row.shape == shape}
                for shape in speeds.columns
                if shape in winners
            }
            tried = [r for r in trials.get(speeds.card.gpu, []) if r.kernel == name and not r.stale]
            searched = all(_was_searched(kernel, tried, shape) for shape in winners)
            tuning = Tuning(speeds.card, name, seconds, winners, tried, searched)
            if tuning.gains.by_shape:
                yield tuning


def _was_searched(kernel: Kernel, trials: list[Any], shape: Shape) -> bool:
    tried = {parse_setting(row.parameters): row for row in trials if row.shape == shape}
    speeds = {
        setting: row.vs_baseline if row.status == Status.OK else None
        for setting, row in tried.items()
        if kernel.may_try(setting)
    }
    return sum(map(bool, speeds.values())) > 1 and not next_batch(kernel, [], speeds)
