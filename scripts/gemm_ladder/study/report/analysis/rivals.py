"""Findings about the rivals, and about kernels that have a time though they fail corner cases."""

import statistics
from dataclasses import dataclass
from typing import Any, NamedTuple

from gemm_ladder.core.describe.kernels import AUTO
from gemm_ladder.study.experiments.sizes import ColdTiming
from gemm_ladder.study.report.analysis.speed import CardSpeeds, Column, Comparison, measured
from gemm_ladder.study.report.results import CardInfo, Results
from gemm_ladder.study.results.rows import Status, Timing


class Heat(NamedTuple):
    """One shape."""

    column: Column
    ours: Any  # the row of `auto` or the fastest rung, a fresh one first; None if neither has one
    rivals: dict[str, Comparison]  # each over ours


@dataclass(frozen=True)
class Race:
    card: CardInfo
    rivals: list[str]  # that have rows
    heats: list[Heat]

    def comparisons(self, rival: str = "") -> list[Comparison]:
        """Of one rival or of all, the closest to beating us first."""
        found = (each for heat in self.heats for each in heat.rivals.values())
        return sorted((c for c in found if rival in ("", c.kernel)), key=lambda c: -c.factor)

    @property
    def defeats(self) -> list[Comparison]:
        """With those that are too small to tell from noise."""
        return [each for each in self.comparisons() if each.factor > 1]

    def our_lead(self, rival: str) -> float | None:
        """The geometric mean over the shapes."""
        factors = [1 / each.factor for each in self.comparisons(rival)]
        return statistics.geometric_mean(factors) if factors else None


def findings(results: Results) -> dict[str, Any]:
    return {"races": races(results), "failed_corner_cases": _failed_corner_cases(results)}


def races(results: Results) -> list[Race]:
    rivals = [name for name, kernel in results.kernels.items() if kernel.description.rival]
    found = (_race(speeds, rivals) for speeds in measured(results, Timing))
    return [race for race in found if race.rivals]


def _race(speeds: CardSpeeds, rivals: list[str]) -> Race:
    present = [name for name in rivals if any(row.kernel == name for row in speeds.rows)]
    heats = []
    for column in speeds.columns.values():
        either = filter(None, (column.speeds.get(AUTO), column.best))
        ours = min(either, key=lambda row: row.stale, default=None)
        timed = [column.speeds[name] for name in present if name in column.speeds]
        over_ours = {row.kernel: Comparison(row, ours) for row in timed if ours}
        if any(name in column.speeds or name in column.statuses for name in present):
            heats.append(Heat(column, ours, over_ours))
    return Race(speeds.card, present, heats)


def _failed_corner_cases(results: Results) -> list[tuple[CardInfo, str, str]]:
    found = {
        (str(row.gpu), str(row.kernel), str(row.detail))
        for model in (Timing, ColdTiming)
        for row in results.rows(model).itertuples()
        if row.status == Status.OK and row.detail
    }
    return [(results.cards[gpu], kernel, detail) for gpu, kernel, detail in sorted(found)]
