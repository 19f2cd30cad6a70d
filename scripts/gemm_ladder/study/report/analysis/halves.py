"""The ladder in BF16 and FP16: the analyses of the FP32 ladder, seen from those types."""

import statistics
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gemm_ladder.core.describe.kernels import AUTO
from gemm_ladder.study.experiments.neighbours import SHAPES
from gemm_ladder.study.report.analysis import dispatchers, explanations, speed
from gemm_ladder.study.report.analysis.counter_tables import CardCounters, counter_tables
from gemm_ladder.study.report.analysis.pools import pools
from gemm_ladder.study.report.analysis.speed import CardSpeeds, Column, measured
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.results.rows import Timing


@dataclass(frozen=True)
class Climb:
    """One card in one type."""

    results: Results
    speeds: CardSpeeds

    @property
    def title(self) -> str:
        return f"{self.speeds.card.title}, {self.results.precision.dtype}"

    @property
    def large(self) -> list[Column]:
        """At the sizes where neighbours take turns, or else at the card's headline."""
        found = (self.speeds.columns.get(shape) for shape in SHAPES)
        return [column for column in found if column and column.speeds] or [self.speeds.headline]

    @property
    def best_portable(self) -> Any:
        """The fastest rung that later cards than Hopper run too."""
        timed, kernels = self.speeds.headline.speeds, self.results.kernels
        portable = (n for n in self.results.rungs if not kernels[n].compute_capabilities[1])
        rows = (timed[name] for name in portable if name in timed)
        return max(rows, key=lambda row: row.gflops, default=None)

    @property
    def never_faster(self) -> list[str]:
        """The rungs that beat the one below at none of the large sizes."""
        gains = [gain for column in self.large for gain in column.gains.values()]
        faster = {gain.kernel for gain in gains if gain.verdict == "faster"}
        return self.results.in_order({gain.kernel for gain in gains} - faster)

    @cached_property
    def auto(self) -> dict[str, Any]:
        return {str(row.shape): row for row in self.speeds.timed if row.kernel == AUTO}

    @property
    def auto_mean(self) -> float | None:
        """cuBLAS is so slow on unaligned rows that they would flatter it, so they are left out."""
        ratios = [row.vs_baseline for row in self.auto.values() if row.n % 8 == row.k % 8 == 0]
        return statistics.geometric_mean(ratios) if ratios else None


@dataclass(frozen=True)
class Halves:
    results: Results  # in the type that leads

    @cached_property
    def climbs(self) -> list[Climb]:
        """Those with a time for any kernel: by card, and then the fuller type first."""
        found = (
            Climb(each, card) for each in _views(self.results) for card in measured(each, Timing)
        )
        return sorted((climb for climb in found if climb.speeds.timed), key=_place)

    @property
    def views(self) -> list[dict[str, Any]]:
        return [
            {"dtype": each.precision.dtype, "pools": pools(each)}
            | speed.findings(each)
            | dispatchers.findings(each)
            for each in _views(self.results)
        ]

    @property
    def kernels(self) -> list[str]:
        columns = (climb.speeds.headline for climb in self.climbs)
        return self.results.in_order(n for each in columns for n in (*each.speeds, *each.statuses))

    @property
    def auto_shapes(self) -> list[str]:
        return list(dict.fromkeys(shape for climb in self.climbs for shape in climb.auto))

    @cached_property
    def explanations(self) -> list[explanations.Explanation]:
        return list(explanations.findings(self.results)["explanations"])

    @property
    def profiled_cards(self) -> list[CardCounters]:
        return counter_tables(self.results)


def leading(results: Results) -> Results:
    """BF16, unless the leading card has more times in FP16, as a T4 does."""
    return next((climb.results for climb in Halves(results).climbs), _views(results)[0])


def findings(results: Results) -> dict[str, Any]:
    return {"halves": Halves(leading(results))}


def _place(climb: Climb) -> tuple[bool, int, int]:
    column = climb.speeds.headline
    return not column.best, climb.results.shown.index(climb.speeds.card), -len(column.speeds)


def _views(results: Results) -> list[Results]:
    return [each for each in results.by_type.values() if each.precision.half]
