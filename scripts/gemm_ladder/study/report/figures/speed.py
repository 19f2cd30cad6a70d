"""The figures of speed: the main view of each chart, and whole programs in PyTorch."""

from typing import Any

import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gemm_ladder.core.describe.kernels import AUTO
from gemm_ladder.study.experiments.training import OURS, PYTORCH, TF32, ProgramStep
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis import charts
from gemm_ladder.study.report.analysis.halves import in_halves
from gemm_ladder.study.report.analysis.programs import suites
from gemm_ladder.study.report.pages.templates import tflops
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.report.style import INK, Look, key, legend, log_scale, marked, panels

BEHIND: dict[str, Any] = {"linewidth": 6, "alpha": 0.6, "zorder": 1.5}

MODES: dict[str, dict[str, Any]] = {
    PYTORCH: {"label": "PyTorch, FP32", "color": INK},
    OURS: {"label": "Ours", "color": "#CC6677"},
    TF32: {"label": "PyTorch, TF32", "color": "#88CCEE"},
}


def plot_ladder(results: Results, look: Look) -> Figure:
    points = _main_view(charts.ladder(results))
    figure, grid = panels([point.panel for point in points[:1]], 1.1 + 0.3 * len(points))
    numbers = {name: kernel.description.rung for name, kernel in results.kernels.items()}
    rows = [point.row for point in points]
    names = [f"{n}. {r.kernel}" if (n := numbers.get(r.kernel)) else r.kernel for r in rows]
    labels = [marked(f"{tflops(p.row.gflops)} ({p.bar_label})", p.row.stale) for p in points]
    for axes in grid:
        colours = [look.colours[row.kernel] for row in rows]
        bars = axes.barh(names, [row.gflops / 1e3 for row in rows], color=colours)
        axes.bar_label(bars, labels, padding=4)
        note = "\n* on tensor cores, which cuBLAS in FP32 does not use" * ("*" in "".join(labels))
        axes.set_xlabel(f"TFLOP/s in {results.precision.dtype}, and the share of cuBLAS{note}")
        axes.set(xmargin=0.06 + 0.025 * max(map(len, labels)), ylim=(len(rows) - 0.4, -0.6))
        axes.grid(visible=False, axis="y")
        sns.despine(ax=axes, left=True)
    return figure


def plot_bf16_ladder(results: Results, look: Look) -> Figure:
    return plot_ladder(in_halves(results)[0], look)


def plot_speed_by_size(results: Results, look: Look) -> Figure:
    return _draw(charts.speed_by_size(results), look)


def plot_random_shapes(results: Results, look: Look) -> Figure:
    return _draw(charts.random_shapes(results), look)


def plot_speed_and_error(results: Results, look: Look) -> Figure:
    return _draw(charts.speed_and_error(results), look)


def plot_power(results: Results, look: Look) -> Figure:
    return _draw(charts.power(results), look, count=4)


def plot_cpu(results: Results, look: Look) -> Figure:
    return _draw(charts.cpu(results), look, count=4)


def _main_view(chart: charts.Chart) -> list[charts.Point]:
    """The first card's points in it."""
    main = [point for point in chart.points if point.is_main and not point.on_request]
    return [point for point in main if point.panel == main[0].panel]


def _draw(chart: charts.Chart, look: Look, count: int = 1) -> Figure:
    """A panel for each of the first `count` quantities."""
    if not (points := _main_view(chart)):
        return panels([], 0)[0]
    title = points[0].panel + " (has stale rows)" * any(point.row.stale for point in points)
    figure, grid = panels([title, *[""] * (count - 1)], 4.6 if count == 1 else 3)
    by_kernel = grouped(points, lambda point: point.row.kernel)
    for axes, y in zip(grid, chart.ys, strict=False):
        for kernel, own in by_kernel.items():
            xs, ys = ([point.values[axis.key] for point in own] for axis in (chart.x, y))
            style = look.dot(kernel) if chart.mark == "dots" else look.line(kernel) | {"ms": 4}
            # `auto` repeats other kernels' marks, so it is broad and lies behind them.
            axes.plot(xs, ys, **style | (BEHIND if kernel == AUTO else {}))
        _scale(axes, "x", chart.x)
        _scale(axes, "y", y)
        if chart.x.ticks_at_points:
            axes.set_xticks(sorted({point.values[chart.x.key] for point in points}))
    legend(figure, [key(name, **look.line(name)) for name in by_kernel], across=4)
    return figure


def _scale(axes: Axes, side: str, axis: charts.Axis) -> None:
    axes.set(**{f"{side}label": axis.key})
    if axis.dashed_at:
        axes.axhline(axis.dashed_at, color=INK, linewidth=0.8, linestyle="--")
    if axis.scale == "logarithmic":
        log_scale(axes, side)
    else:  # from 0, or a step of 1% would fill the panel
        axes.set(**{f"{side}lim": (0, 1.08 * max(1, getattr(axes.dataLim, f"{side}1")))})


def plot_programs(results: Results, look: Look) -> Figure:
    if not (suite := next((each for each in suites(results, ProgramStep) if each.steps), None)):
        return panels([], 0)[0]
    steps = sorted(suite.steps, key=lambda step: -step.ours.vs_baseline)
    titles = [marked(f"Speed on the {suite.card.title}", suite.stale), "Error"]
    figure, (of_speed, of_error) = panels(titles, 1.2 + 0.5 * len(steps), sharey=True)
    for place, (mode, style) in enumerate(MODES.items()):
        rows = [getattr(step, mode) for step in steps]
        heights = [at + 0.27 * (place - 1) for at in range(len(rows))]
        bars = of_speed.barh(heights, [row.vs_baseline for row in rows], 0.27, **style)
        of_speed.bar_label(bars, fmt="%.2f", padding=3, size=9)
        of_error.plot([row.rel_error for row in rows], heights, "o", **style)
    of_speed.set_yticks(range(len(steps)), [step.name for step in steps])
    of_speed.set(xlabel="Speed over PyTorch's FP32", xmargin=0.1, ylim=(len(steps) - 0.5, -0.5))
    of_speed.grid(visible=False, axis="y")
    of_error.set(xlabel="Relative error against float64", xscale="log")
    of_error.xaxis.set(major_formatter="{x:.0e}", minor_formatter="")
    legend(figure, list(of_error.lines), across=3)
    return figure
