"""Findings about the GEMMs of real programs: each one's speed, beside what the card allows."""

import math
import statistics
from typing import Any

from gemm_ladder.core.describe.problems import Gemm
from gemm_ladder.study.experiments.programs import PROBLEMS, ProgramTiming, SpecialTiming
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.measure.audit import FEWEST_TENSOR_PRODUCTS
from gemm_ladder.study.report.analysis import Summary
from gemm_ladder.study.report.analysis.speed import any_stale, rows_of
from gemm_ladder.study.report.results import CardInfo, Results
from gemm_ladder.study.results.rows import Status

LAUNCH_SECONDS = 2e-6


def findings(results: Results) -> dict[str, Any]:
    return {
        "program_suites": _suites(results, ProgramTiming),
        "special_suites": _suites(results, SpecialTiming),
    }


def limit_seconds(results: Results, card: CardInfo, problem: Gemm) -> float:
    """NaN without a datasheet: the measured `mma` ceiling is no limit where there is `wgmma`."""
    if not (sheet := card.datasheet):
        return math.nan
    exact_tflops = max(sheet.fp32_tflops, sheet.tensor_fp16_tflops / FEWEST_TENSOR_PRODUCTS)
    tflops = sheet.tensor_fp16_tflops if problem.precision.half else exact_tflops
    dram = results.ceilings(card).get("dram")
    gbps = float(dram.value) if dram else sheet.dram_gbps
    return max(problem.operations / tflops / 1e12, problem.bytes / gbps / 1e9) + LAUNCH_SECONDS


def _suites(results: Results, model: type[ProgramTiming]) -> list[Summary]:
    """Each kernel's rows in each type on each card, with `problem`, `limit` and `of_limit`."""
    rows, places = [], {name: place for place, name in enumerate(PROBLEMS)}
    for row in rows_of(results, results.rows(model)):
        problem = Gemm(row.shape, row.batch, row.layout, dtype=row.dtype)
        limit = row.baseline_seconds / limit_seconds(results, row.card, problem)
        more = {"problem": problem, "limit": limit, "of_limit": row.vs_baseline / limit}
        rows.append(Summary(**row._asdict(), **more))
    suites = grouped(rows, lambda row: (row.gpu, row.kernel, row.dtype)).values()
    return [_suite(sorted(own, key=lambda row: places.get(row.name, math.inf))) for own in suites]


def _suite(rows: list[Summary]) -> Summary:
    suite = Summary(card=rows[0].card, kernel=rows[0].kernel, dtype=rows[0].dtype, rows=rows)
    suite.timed, suite.stale = [row for row in rows if row.status == Status.OK], any_stale(rows)
    suite.mean = lambda column: statistics.geometric_mean(vars(row)[column] for row in suite.timed)
    return suite
