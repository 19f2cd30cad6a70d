"""One kernel on one card over many cases: shapes, real operands, transposes and stacks."""

import math
import statistics
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from gemm_ladder.core.describe.problems import Gemm
from gemm_ladder.study.experiments.inputs import NORMAL, OperandsTiming
from gemm_ladder.study.experiments.programs import BatchTiming, LayoutTiming
from gemm_ladder.study.experiments.sizes import RandomTiming, ThinTiming
from gemm_ladder.study.report.analysis import Summary
from gemm_ladder.study.report.analysis.speed import any_stale, measured, verdict
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.results.rows import Timing


class Case(NamedTuple):
    name: str
    row: Any
    share: float = math.nan  # of the speed in the ordinary case of its shape


def findings(results: Results) -> dict[str, Any]:
    dispatchers = [name for name, k in results.kernels.items() if k.configurations or k.offered]
    standard = sweeps_of(results, Timing, dispatchers)
    return {
        "standard_sweeps": standard,
        "swept_shapes": list(dict.fromkeys(shape for sweep in standard for shape in sweep.rows)),
        "random_sweeps": sweeps_of(results, RandomTiming, results.kernels),  # any may join
        "operand_cases": _cases(results, OperandsTiming, _by_operands),
        "layout_cases": _cases(results, LayoutTiming, _by_layout),
        "batch_cases": _cases(results, BatchTiming, _by_problem),
        "thin_cases": _cases(results, ThinTiming, _by_problem),
    }


def sweeps_of(results: Results, model: type[Timing], kernels: Iterable[str]) -> list[Summary]:
    """Of each of the kernels, on each card where it has a time."""
    return [
        _sweep([row for row in card.rows if row.kernel == name], timed)
        for card in measured(results, model, inexact=False)
        for name in kernels
        if (timed := [row for row in card.timed if row.kernel == name])
    ]


def _sweep(rows: list[Any], timed: list[Any]) -> Summary:
    sweep = Summary(card=rows[0].card, kernel=rows[0].kernel, stale=any_stale(rows), by_size=timed)
    sweep.rows = {row.shape: row for row in rows}
    sweep.timed = sorted(timed, key=lambda row: row.vs_baseline)
    sweep.geometric_mean = statistics.geometric_mean(row.vs_baseline for row in timed)
    sweep.shapes = lambda wanted: [row.shape for row in timed if verdict(row.vs_baseline) == wanted]
    sweep.count = lambda wanted: len(sweep.shapes(wanted))
    return sweep


def _cases(results: Results, model: type[Timing], name: Callable[..., list[Case]]) -> list[Summary]:
    found = sweeps_of(results, model, results.in_order(results.tables[model]["kernel"]))
    for sweep in found:
        sweep.cases = name(sweep.by_size)
        sweep.slowest = min(sweep.cases, key=lambda case: case.row.vs_baseline, default=None)
        sweep.fastest = max(sweep.cases, key=lambda case: case.row.vs_baseline, default=None)
        shared = (case for case in sweep.cases if not math.isnan(case.share))
        sweep.least_share = min(shared, key=lambda case: case.share, default=None)
    return [sweep for sweep in found if sweep.cases]


def _by_operands(rows: list[Any]) -> list[Case]:
    normal = {(row.shape, row.layout): row.seconds for row in rows if row.operands == NORMAL}
    own = sorted((row for row in rows if row.operands != NORMAL), key=lambda r: -r.vs_baseline)
    return [Case(r.operands, r, normal.get((r.shape, r.layout), math.nan) / r.seconds) for r in own]


def _by_layout(rows: list[Any]) -> list[Case]:
    nn = {row.shape: row.seconds for row in rows if row.layout == "nn"}
    return [Case(f"{r.shape} {r.layout}", r, nn.get(r.shape, math.nan) / r.seconds) for r in rows]


def _by_problem(rows: list[Any]) -> list[Case]:
    return [Case(str(Gemm(row.shape, int(getattr(row, "batch", 1)))), row) for row in rows]
