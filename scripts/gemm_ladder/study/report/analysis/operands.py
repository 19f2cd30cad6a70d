"""Findings about real operands, transposes, stacks and thin shapes."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from gemm_ladder.core.describe.problems import Gemm
from gemm_ladder.study.experiments.inputs import NORMAL, OperandsTiming
from gemm_ladder.study.experiments.sizes import ThinTiming
from gemm_ladder.study.experiments.strided import BatchTiming, LayoutTiming
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis import Summary
from gemm_ladder.study.report.analysis.speed import any_stale, measured
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.results.rows import Timing


class Case(NamedTuple):
    name: str
    row: Any
    share: float = math.nan  # of the speed in the ordinary case of its shape


def findings(results: Results) -> dict[str, Any]:
    return {
        "operand_cases": list(_cases(results, OperandsTiming, _by_operands)),
        "layout_cases": list(_cases(results, LayoutTiming, _by_layout)),
        "batch_cases": list(_cases(results, BatchTiming, _by_problem)),
        "thin_cases": list(_cases(results, ThinTiming, _by_problem)),
    }


def _cases(
    results: Results, model: type[Timing], describe: Callable[[list[Any]], list[Case]]
) -> Iterator[Summary]:
    """Each kernel's timed rows on each card."""
    for speeds in measured(results, model, inexact=False):
        for kernel, rows in grouped(speeds.timed, lambda row: row.kernel).items():
            if cases := describe(rows):
                shared = (case for case in cases if not math.isnan(case.share))
                yield Summary(
                    card=speeds.card,
                    kernel=kernel,
                    cases=cases,
                    slowest=min(cases, key=lambda case: case.row.vs_baseline),
                    fastest=max(cases, key=lambda case: case.row.vs_baseline),
                    least_share=min(shared, key=lambda case: case.share, default=None),
                    stale=any_stale(case.row for case in cases),
                )


def _by_operands(rows: list[Any]) -> list[Case]:
    normal = {(row.shape, row.layout): row.seconds for row in rows if row.operands == NORMAL}
    return [
        Case(row.operands, row, normal.get((row.shape, row.layout), math.nan) / row.seconds)
        for row in sorted(rows, key=lambda row: -row.vs_baseline)
        if row.operands != NORMAL
    ]


def _by_layout(rows: list[Any]) -> list[Case]:
    nn = {row.shape: row.seconds for row in rows if row.layout == "nn"}
    return [Case(f"{r.shape} {r.layout}", r, nn.get(r.shape, math.nan) / r.seconds) for r in rows]


def _by_problem(rows: list[Any]) -> list[Case]:
    return [Case(str(Gemm(row.shape, int(getattr(row, "batch", 1)))), row) for row in rows]
