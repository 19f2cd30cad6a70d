"""Findings about real operands, transposes, stacks and thin shapes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from gemm_ladder.core.describe.problems import Gemm
from gemm_ladder.study.experiments.inputs import NORMAL, OperandsTiming
from gemm_ladder.study.experiments.sizes import ThinTiming
from gemm_ladder.study.experiments.strided import BatchTiming, LayoutTiming
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis.speed import measured
from gemm_ladder.study.report.results import CardInfo, Results
from gemm_ladder.study.results.rows import Status, Timing


class Case(NamedTuple):
    name: str
    row: Any
    share: float = math.nan  # of the speed in the ordinary case of its shape


@dataclass(frozen=True)
class Cases:
    """One kernel's timed rows on one card."""

    card: CardInfo
    kernel: str
    cases: list[Case]

    @property
    def slowest(self) -> Case:
        return min(self.cases, key=lambda case: case.row.vs_baseline)

    @property
    def fastest(self) -> Case:
        return max(self.cases, key=lambda case: case.row.vs_baseline)

    @property
    def least_share(self) -> Case | None:
        known = (case for case in self.cases if not math.isnan(case.share))
        return min(known, key=lambda case: case.share, default=None)

    @property
    def stale(self) -> bool:
        return any(case.row.stale for case in self.cases)


def findings(results: Results) -> dict[str, Any]:
    return {
        "operand_cases": on_operands(results),
        "layout_cases": _cases(results, LayoutTiming, _by_layout),
        "batch_cases": _cases(results, BatchTiming, _by_problem),
        "thin_cases": _cases(results, ThinTiming, _by_problem),
    }


def on_operands(results: Results) -> list[Cases]:
    return _cases(results, OperandsTiming, _by_operands)


def _cases(
    results: Results, model: type[Timing], describe: Callable[[list[Any]], list[Case]]
) -> list[Cases]:
    found = (
        Cases(speeds.card, kernel, describe([row for row in rows if row.status == Status.OK]))
        for speeds in measured(results, model, inexact=False)
        for kernel, rows in grouped(speeds.rows, lambda row: row.kernel).items()
    )
    return [each for each in found if each.cases]


def _by_operands(rows: list[Any]) -> list[Case]:
    normal = {(row.shape, row.layout): row.seconds for row in rows if row.operands == NORMAL}
    cases = [
        Case(row.operands, row, normal.get((row.shape, row.layout), math.nan) / row.seconds)
        for row in rows
        if row.operands != NORMAL
    ]
    return sorted(cases, key=lambda case: -case.row.vs_baseline)


def _by_layout(rows: list[Any]) -> list[Case]:
    plain = {row.shape: row.seconds for row in rows if row.layout == "nn"}
    return [
        Case(f"{row.shape} {row.layout}", row, plain.get(row.shape, math.nan) / row.seconds)
        for row in rows
    ]


def _by_problem(rows: list[Any]) -> list[Case]:
    return [Case(str(Gemm(row.shape, int(getattr(row, "batch", 1)))), row) for row in rows]
