"""The figures of speed against size, shape and error, each drawn from its chart's points."""

import math

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from gemm_ladder.core.describe.kernels import AUTO
from gemm_ladder.study.report.analysis import charts
from gemm_ladder.study.report.analysis.charts import ERROR, RATE, RATIO, SHAPE, SIZE, WORK
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.report.style import DASHED, Look, kernel_legend, log_scale, panels


def plot_speed_by_size(results: Results, look: Look) -> Figure:
    figure, frames = _panels(charts.speed_by_size(results), look)
    for axes, frame in frames:
        for kernel, rows in frame.groupby("kernel", sort=False):
            # `auto` repeats other lines, so it is a broad band behind them.
            band = {"linewidth": 6, "alpha": 0.6, "zorder": 1.5} if kernel == AUTO else {"ms": 5}
            axes.plot(rows[SIZE], rows[RATE], **look.line(str(kernel)) | band)
        log_scale(axes, "xy", xlabel=SIZE, ylabel=RATE, xticks=sorted(set(frame[SIZE])))
        _with_two_ticks(axes)
    return figure


def plot_other_shapes(results: Results, look: Look) -> Figure:
    figure, frames = _panels(charts.other_shapes(results), look)
    for axes, frame in frames:
        # Each kernel has its own height within a shape's band, or equal speeds would hide.
        (bands, names), (steps, kernels) = frame[SHAPE].factorize(), frame["kernel"].factorize()
        frame["height"] = bands + 0.8 * ((steps + 0.5) / len(kernels) - 0.5)
        for kernel, rows in frame.groupby("kernel", sort=False):
            axes.plot(rows[RATIO], rows["height"], **look.dot(str(kernel)))
        axes.axvline(1, **DASHED, zorder=1)
        for band in range(0, len(names), 2):
            axes.axhspan(band - 0.5, band + 0.5, color="#F4F4F4", zorder=0)
        log_scale(axes, "x", xlabel=f"{RATIO} (dashed: equal)", ylabel=SHAPE)
        axes.set(yticks=range(len(names)), yticklabels=list(names), ylim=(len(names) - 0.5, -0.5))
        axes.grid(visible=False, axis="y")
        figure.set_figheight(1.9 + 0.6 * len(names))
    return figure


def plot_random_shapes(results: Results, look: Look) -> Figure:
    figure, frames = _panels(charts.random_shapes(results), look)
    for axes, frame in frames:
        axes.axhline(1, **DASHED)
        # Later kernels are larger and lie behind, so that two with one speed both show.
        for place, (kernel, rows) in enumerate(frame.groupby("kernel", sort=False)):
            size, depth, style = 24 + 36 * place, 3 - place / 100, look.line(str(kernel))
            axes.scatter(rows[WORK], rows[RATIO], size, zorder=depth, linewidths=0, **style)
        log_scale(axes, "xy", xlabel=WORK, ylabel=f"{RATIO} (dashed: equal)")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 4, 5, 7)))
    return figure


def plot_speed_and_error(results: Results, look: Look) -> Figure:
    chart = charts.speed_and_error(results)
    points = [point for point in chart.points if point.of.kernel != AUTO]  # it repeats a mark
    figure, frames = _panels(chart._replace(points=points), look)
    for axes, frame in frames:
        for kernel, error, rate in frame[["kernel", ERROR, RATE]].to_numpy():
            axes.plot(error, rate, mec="white", mew=0.3, **look.dot(kernel))
        limits = frame[ERROR].min() / 4, frame[ERROR].max() * 4
        log_scale(axes, "xy", xlabel=ERROR, ylabel=RATE, xlim=limits)
        axes.xaxis.set_major_formatter("{x:.0e}")
        _with_two_ticks(axes)
    return figure


def _panels(chart: charts.Chart, look: Look) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    """The chart's main panel, if it has one, over a legend of its kernels."""
    found = chart.main_panel()
    titles = [title + " (has stale rows)" * any(frame["stale"]) for title, frame in found.items()]
    figure, grid = panels(titles, height=4.4)
    kernel_legend(figure, {name for frame in found.values() for name in frame["kernel"]}, look)
    return figure, list(zip(grid, found.values(), strict=True))


def _with_two_ticks(axes: Axes) -> None:
    low, high = axes.get_ylim()
    if high < 100 * low:  # or there might be only one labelled tick
        axes.set_ylim(10 ** math.floor(math.log10(low)), 10 ** math.ceil(math.log10(high)))
