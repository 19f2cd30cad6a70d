"""One kernel on one card over a table's cases: shapes, operands, layouts, stacks or hard inputs."""

import math
import statistics
from functools import lru_cache
from typing import Any

from gemm_ladder.core.describe.precisions import PRECISIONS
from gemm_ladder.study.experiments import EXPERIMENTS
from gemm_ladder.study.experiments.inputs import NORMAL
from gemm_ladder.study.experiments.programs import ProgramTiming
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.measure.audit import FEWEST_TENSOR_PRODUCTS
from gemm_ladder.study.report.analysis.speed import any_stale, by_size, verdict
from gemm_ladder.study.report.results import Results, Summary, ok

LAUNCH_SECONDS = 2e-6


class Sweep:
    """`cases` go by size, and `timed` from the worst against the baseline to the best."""

    def __init__(self, cases: list[Summary]) -> None:
        first, self.cases, self.stale = cases[0], cases, any_stale(cases)
        self.card, self.kernel, self.dtype = first.card, first.kernel, first.dtype
        self.variant, self.is_half = getattr(first, "variant", ""), first.problem.precision.half
        self.timed = sorted(ok(cases), key=lambda case: case.vs_baseline)
        self.median = statistics.median(case.vs_baseline for case in self.timed)

    def mean(self, column: str = "vs_baseline") -> float:
        return statistics.geometric_mean(getattr(case, column) for case in self.timed)

    def count(self, wanted: str) -> int:
        return sum(verdict(case.vs_baseline) == wanted for case in self.timed)


def findings(results: Results) -> dict[str, Any]:
    return {"sweeps_in": lambda table: sweeps_in(results, table)}


@lru_cache(maxsize=64)
def sweeps_in(results: Results, table: str) -> list[Sweep]:
    """Of each exact kernel that has a time there: by card, then by type and kernel."""
    rows = sorted(results.rows(EXPERIMENTS[table].row()), key=by_size)
    kernels = results.in_order(row.kernel for row in rows)
    exact = [n for n in kernels if n not in results.basics and not results.is_inexact(n)]
    # The normal operands are only the control of their experiment.
    cases = (_case(results, row) for row in rows if getattr(row, "operands", "") != NORMAL)
    known = (case for case in cases if case.kernel in exact and case.dtype in PRECISIONS)
    groups = grouped(known, lambda c: (c.card, c.dtype, c.kernel, getattr(c, "variant", "")))
    cards, types = results.shown, list(PRECISIONS)
    return sorted(
        map(Sweep, filter(ok, groups.values())),
        key=lambda s: (cards.index(s.card), types.index(s.dtype), kernels.index(s.kernel)),
    )


def _case(results: Results, row: Summary) -> Summary:
    """With its `name` if it has one, and a program's shape with the most that it could gain."""
    name = "".join(getattr(row, column, "") for column in ("name", "operands", "family"))
    limit = row.baseline_seconds / _least_seconds(results, row)
    return Summary(**vars(row) | {"name": name, "limit": limit})


def _least_seconds(results: Results, row: Summary) -> float:
    """NaN without a datasheet: the measured `mma` ceiling is no limit where there is `wgmma`."""
    if not (sheet := row.card.datasheet) or row.source is not ProgramTiming:
        return math.nan
    exact_tflops = max(sheet.fp32_tflops, sheet.tensor_fp16_tflops / FEWEST_TENSOR_PRODUCTS)
    tflops = sheet.tensor_fp16_tflops if row.problem.precision.half else exact_tflops
    dram = results.ceilings(row.card).get("dram")
    moving = row.problem.bytes / (dram.value if dram else sheet.dram_gbps) / 1e9
    return float(max(row.problem.operations / tflops / 1e12, moving)) + LAUNCH_SECONDS
