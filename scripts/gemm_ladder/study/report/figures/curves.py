"""The figures of long runs: a card's sensors under load, the loss, and whole programs."""

from typing import Any

from matplotlib.figure import Figure

from gemm_ladder.study.experiments.training import OURS, PYTORCH, TF32, ProgramStep
from gemm_ladder.study.report.analysis.power import SENSORS, under_load
from gemm_ladder.study.report.analysis.training import loss_curves, side_by_side
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.report.style import DASHED, INK, Look, kernel_legend, legend, marked, panels

# The curves lie on one another, so each is narrower than the one below it.
MODE_LINES: dict[str, dict[str, Any]] = {
    PYTORCH: {"label": "PyTorch, FP32", "color": INK, "linewidth": 4.5},
    OURS: {"label": "Ours", "color": "#CC6677", "linewidth": 2.5},
    TF32: {"label": "PyTorch, TF32", "color": "#88CCEE", "linewidth": 1},
}


def plot_power(results: Results, look: Look) -> Figure:
    if not (load := next(iter(under_load(results)), None)):
        return panels([], 0)[0]
    runs = load.largest
    stale = " (has stale rows)" if any(run.stale for run in runs) else ""
    figure, grid = panels([f"{load.card.title} at {runs[0].shape}{stale}", "", "", ""], 3, across=4)
    for axes, (column, label) in zip(grid, SENSORS.items(), strict=False):
        for run in runs:
            read = run.windows.dropna(subset=column)
            axes.plot(read["elapsed_seconds"], read[column], markersize=4, **look.line(run.kernel))
        if column == "watts" and load.card.power_watts:
            axes.axhline(load.card.power_watts, **DASHED)
            label += " (dashed: limit)"
        # From 0, or a step of 1% would fill the panel.
        axes.set(ylabel=label, ylim=(0, 1.1 * max(1, axes.dataLim.y1)))

    # A band for each reason, and in it a line of marks for each kernel.
    reasons = sorted({each for run in runs for held in run.windows["reasons"] for each in held})
    for band, reason in enumerate(reasons):
        for place, run in enumerate(runs, start=1):
            times = run.windows["elapsed_seconds"][[reason in x for x in run.windows["reasons"]]]
            height = band - 0.4 + 0.8 * place / (len(runs) + 1)
            grid[-1].plot(times, [height] * len(times), ls="", ms=5, **look.line(run.kernel))
    grid[-1].set_yticks(range(len(reasons)), reasons, rotation=90, va="center")
    grid[-1].set(ylabel="Throttled by", ylim=(max(len(reasons), 1) - 0.5, -0.5))
    grid[-1].grid(visible=False, axis="y")

    for axes in grid:
        axes.set(xlabel="Time, s", xlim=(0, 1.04 * max(run.seconds for run in runs)))
        if not any(line.get_marker() != "None" and line.get_path() for line in axes.lines):
            axes.set_yticks([])
            axes.text(0.5, 0.5, "none reported", ha="center", va="center", transform=axes.transAxes)
    kernel_legend(figure, {run.kernel for run in runs}, look)
    return figure


def plot_training_loss(results: Results, look: Look) -> Figure:
    if not (curves := next(loss_curves(results), None)):
        return panels([], 0)[0]
    figure, (of_loss, of_distance) = panels([marked(curves.card.title, curves.stale), ""], 3.4)
    for mode, rows in curves.by_mode.items():
        line, apart = MODE_LINES[mode], rows[rows["from_float64"] > 0]
        of_loss.plot(rows["step"], rows["loss"], **line)
        dots = {"color": line["color"], "markersize": 3 + line["linewidth"]}
        of_distance.plot(apart["step"], apart["from_float64"], ".", **dots)
    of_loss.set(xlabel="Step", ylabel="Loss", ylim=(0, None))
    of_distance.set(xlabel="Step", ylabel="Relative distance from float64", yscale="log")
    of_distance.yaxis.set(major_formatter="{x:.0e}", minor_formatter="")
    legend(figure, list(of_loss.lines), across=3)
    return figure


def plot_programs(results: Results, look: Look) -> Figure:
    every = side_by_side(results, ProgramStep)
    if not (found := [each for each in every if each.card is every[0].card]):
        return panels([], 0)[0]
    found.sort(key=lambda each: each.ours.vs_baseline, reverse=True)
    title = marked(found[0].card.title, any(each.ours.stale for each in found))
    figure, (of_speed, of_error) = panels([title, ""], 1.2 + 0.5 * len(found), sharey=True)
    for place, (mode, line) in enumerate(MODE_LINES.items()):
        rows, style = [vars(each)[mode] for each in found], {"color": line["color"]}
        heights = [at + 0.27 * (place - 1) for at in range(len(rows))]
        speeds = [row.vs_baseline for row in rows]
        bars = of_speed.barh(heights, speeds, 0.27, label=line["label"], **style)
        of_speed.bar_label(bars, fmt="%.2f", padding=3, size=9)
        of_error.plot([row.rel_error for row in rows], heights, "o", label=line["label"], **style)
    of_speed.set_yticks(range(len(found)), [each.name for each in found])
    of_speed.set(xlabel="Speed over PyTorch's FP32", xmargin=0.1, ylim=(len(found) - 0.5, -0.5))
    of_speed.grid(visible=False, axis="y")
    of_error.set(xlabel="Relative error against float64", xscale="log")
    of_error.xaxis.set(major_formatter="{x:.0e}", minor_formatter="")
    legend(figure, list(of_error.lines), across=3)
    return figure
