"""Findings about dispatchers, which choose their code by the shape: at set and random shapes."""

import statistics
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.experiments.sizes import RandomTiming
from gemm_ladder.study.report.analysis.speed import Verdict, measured, verdict
from gemm_ladder.study.report.results import CardInfo, Results
from gemm_ladder.study.results.rows import Status, Timing


@dataclass(frozen=True)
class Sweep:
    """One kernel on one card, over many shapes."""

    card: CardInfo
    kernel: str
    rows: dict[Shape, Any]

    @cached_property
    def timed(self) -> list[Any]:
        """Weakest first."""
        rows = (row for row in self.rows.values() if row.status == Status.OK)
        return sorted(rows, key=lambda row: row.vs_baseline)

    @property
    def geometric_mean(self) -> float:
        return statistics.geometric_mean(row.vs_baseline for row in self.timed)

    def shapes(self, wanted: Verdict) -> list[Shape]:
        found = {row.shape for row in self.timed if verdict(row.vs_baseline) == wanted}
        return [shape for shape in self.rows if shape in found]

    def count(self, wanted: Verdict) -> int:
        return len(self.shapes(wanted))

    @property
    def stale(self) -> bool:
        return any(row.stale for row in self.rows.values())


def findings(results: Results) -> dict[str, Any]:
    dispatchers = [name for name, k in results.kernels.items() if k.configurations or k.offered]
    standard = sweeps_of(results, Timing, dispatchers)
    return {
        "standard_sweeps": standard,
        "swept_shapes": list(dict.fromkeys(shape for sweep in standard for shape in sweep.rows)),
        "random_sweeps": sweeps_of(results, RandomTiming, list(results.kernels)),  # any may join
    }


def sweeps_of(results: Results, model: type[Timing], kernels: list[str]) -> list[Sweep]:
    sweeps = (
        Sweep(speeds.card, name, {row.shape: row for row in speeds.rows if row.kernel == name})
        for speeds in measured(results, model, inexact=False)
        for name in kernels
    )
    return [sweep for sweep in sweeps if sweep.timed]
