"""The loss of one small task in each mode, and how far each strays from float64."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from gemm_ladder.study.experiments.training import OURS, PYTORCH, TF32
from gemm_ladder.study.report.analysis.training import loss_curves
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.report.style import INK, Look, legend, panels

# The curves lie on one another, so each is narrower than the one below it.
LINES: dict[str, dict[str, Any]] = {
    PYTORCH: {"label": "PyTorch, FP32", "color": INK, "linewidth": 4.5},
    OURS: {"label": "Ours", "color": "#CC6677", "linewidth": 2.5},
    TF32: {"label": "PyTorch, TF32", "color": "#88CCEE", "linewidth": 1},
}


def plot_training_loss(results: Results, look: Look) -> Figure:
    found = loss_curves(results)[:1]
    titles = [f"{each.card.title}{' (stale)' * each.stale}" for each in found]
    figure, grid = panels([part for title in titles for part in (title, "")], height=3.4)
    for curves, of_loss, of_distance in zip(found, grid[::2], grid[1::2], strict=True):
        for mode, rows in curves.by_mode.items():
            of_loss.plot(rows["step"], rows["loss"], **LINES[mode])
            apart = rows[rows["from_float64"] > 0]
            dots = {"color": LINES[mode]["color"], "markersize": 3 + LINES[mode]["linewidth"]}
            of_distance.plot(apart["step"], apart["from_float64"], ".", **dots)
        of_loss.set(xlabel="Step", ylabel="Loss", ylim=(0, None))
        of_distance.set(xlabel="Step", ylabel="Relative distance from float64", yscale="log")
        of_distance.yaxis.set(major_formatter="{x:.0e}", minor_formatter="")
    legend(figure, [Line2D([], [], **line) for line in LINES.values() if found], across=3)
    return figure
