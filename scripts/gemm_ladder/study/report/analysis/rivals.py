"""Findings about the rivals."""

import statistics
from typing import Any

from gemm_ladder.core.describe.kernels import AUTO
from gemm_ladder.study.report.analysis import Summary
from gemm_ladder.study.report.analysis.speed import CardSpeeds, Comparison, measured
from gemm_ladder.study.report.results import Results


def findings(results: Results) -> dict[str, Any]:
    return {"races": races(results)}


def races(results: Results) -> list[Summary]:
    return [
        _race(speeds, rivals)
        for speeds in measured(results)
        if (rivals := results.in_order(r.kernel for r in speeds.rows if results.is_rival(r.kernel)))
    ]


def _race(speeds: CardSpeeds, rivals: list[str]) -> Summary:
    heats, found = [], []
    for column in speeds.columns.values():
        either = filter(None, (column.speeds.get(AUTO), column.best))
        ours = min(either, key=lambda row: row.stale, default=None)
        found += [Comparison(column.speeds[n], ours) for n in rivals if ours and n in column.speeds]
        if any(name in column.speeds or name in column.statuses for name in rivals):
            heats.append(Summary(column=column, ours=ours))
    found.sort(key=lambda each: -each.factor)  # the closest to beating us first

    def our_lead(rival: str) -> float | None:
        factors = [1 / each.factor for each in found if each.kernel == rival]
        return statistics.geometric_mean(factors) if factors else None

    return Summary(
        card=speeds.card,
        rivals=rivals,
        heats=heats,
        comparisons=lambda: found,
        defeats=[each for each in found if each.factor > 1],  # with those within the noise
        our_lead=our_lead,
    )
