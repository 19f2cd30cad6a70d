"""Findings about the GEMMs of real programs: each one's speed, beside what the card allows."""

import math
import statistics
from typing import Any, NamedTuple

import pandas as pd

from gemm_ladder.core.describe.problems import Gemm
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.experiments.programs import PROBLEMS, ProgramTiming, SpecialTiming
from gemm_ladder.study.measure.audit import FEWEST_TENSOR_PRODUCTS
from gemm_ladder.study.report.results import CardInfo, Results
from gemm_ladder.study.results.rows import Status

LAUNCH_SECONDS = 2e-6


class Suite(NamedTuple):
    """One kernel's rows in one type on one card, with `problem`, `limit` and `of_limit`."""

    card: CardInfo
    kernel: str
    dtype: str
    rows: list[Any]

    @property
    def timed(self) -> list[Any]:
        return [row for row in self.rows if row.status == Status.OK]

    def mean(self, column: str) -> float:
        return statistics.geometric_mean(getattr(row, column) for row in self.timed)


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


def _suites(results: Results, model: type[ProgramTiming]) -> list[Suite]:
    table, found = results.rows(model), []
    places = {name: place for place, name in enumerate(PROBLEMS)}
    for key, frame in table.groupby(["gpu", "kernel", "dtype"], sort=False):
        gpu, kernel, dtype = map(str, key)
        cells = frame[["m", "n", "k", "batch", "layout"]].itertuples(index=False)
        problems = [Gemm(Shape(m, n, k), *stack, dtype=dtype) for m, n, k, *stack in cells]
        least = [limit_seconds(results, results.cards[gpu], problem) for problem in problems]
        limit = frame["baseline_seconds"] / least
        rows = frame.assign(limit=limit, of_limit=frame["vs_baseline"] / limit)
        rows["problem"] = pd.Series(problems, frame.index, object)
        in_order = rows.sort_values("name", key=lambda names: names.map(places))
        found.append(Suite(results.cards[gpu], kernel, dtype, list(in_order.itertuples())))
    return found
