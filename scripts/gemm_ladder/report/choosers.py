"""Findings about the kernels that choose their code by the shape: at every size, and at random."""

import statistics
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from gemm_ladder.describe.shapes import Shape
from gemm_ladder.report.figures import label_ratios, legend
from gemm_ladder.report.record import Card, Record
from gemm_ladder.report.speed import Verdict, measured, verdict
from gemm_ladder.report.style import INK, Look, panels
from gemm_ladder.results.rows import RandomTiming, Status, Timing


@dataclass(frozen=True)
class Sweep:
    """One kernel on one card, over many shapes."""

    card: Card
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


def findings(record: Record) -> dict[str, Any]:
    standard = _sweeps(record, Timing)
    return {
        "standard_sweeps": standard,
        "swept_shapes": list(dict.fromkeys(shape for sweep in standard for shape in sweep.rows)),
        "random_sweeps": _sweeps(record, RandomTiming),
    }


def plot_random_shapes(record: Record, look: Look) -> Figure:
    points: dict[str, list[tuple[str, float, float]]] = {}
    for sweep in _sweeps(record, RandomTiming):
        points.setdefault(sweep.card.title, []).extend(
            (sweep.kernel, row.shape.flops / 1e9, row.vs_baseline) for row in sweep.timed
        )
    frames = [pd.DataFrame(rows, columns=["kernel", "gflop", "ratio"]) for rows in points.values()]
    figure, grid = panels(list(points), 4.2)
    for axes, frame in zip(grid, frames, strict=True):
        axes.axhline(1, color=INK, linewidth=0.8, linestyle="--")
        # Later kernels are larger and lie behind, so that two with one speed both show.
        for place, (kernel, rows) in enumerate(frame.groupby("kernel", sort=False)):
            size, depth, style = 24 + 36 * place, 3 - place / 100, look.line(str(kernel))
            axes.scatter(rows["gflop"], rows["ratio"], size, zorder=depth, linewidths=0, **style)
        axes.set(xscale="log", xlabel="Work, GFLOP", ylabel="Speed over cuBLAS's (dashed: equal)")
        label_ratios(axes)
    legend(figure, frames, look)
    return figure


def _sweeps(record: Record, model: type[Timing]) -> list[Sweep]:
    """Any kernel may join the random sweep. Of the main table, only those that choose count."""
    choosers = [name for name, kernel in record.kernels.items() if kernel.members or kernel.offered]
    return sweeps_of(record, model, choosers if model is Timing else list(record.kernels))


def sweeps_of(record: Record, model: type[Timing], kernels: list[str]) -> list[Sweep]:
    sweeps = (
        Sweep(speeds.card, name, {row.shape: row for row in speeds.rows if row.kernel == name})
        for speeds in measured(record, model, inexact=False)
        for name in kernels
    )
    return [sweep for sweep in sweeps if sweep.timed]
