"""The figures about speed, each drawn from the table of its chart."""

import math
from collections.abc import Mapping

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from gemm_ladder.study.report.analysis import charts
from gemm_ladder.study.report.analysis.chart import Series
from gemm_ladder.study.report.analysis.charts import (
    ERROR,
    RATE,
    RATIO,
    SHAPE,
    SIZE,
    WORK,
    is_its_own,
)
from gemm_ladder.study.report.figures.bars import Bar, bar_chart, bar_panels, leading_panel
from gemm_ladder.study.report.pages.templates import tflops
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.report.style import DASHED, PLAIN_NUMBERS, Look, kernel_legend, panels


def plot_ladder(results: Results, look: Look) -> Figure:
    names = {name: f"{results.kernels[name].description.rung}. {name}" for name in results.rungs}

    def bar(series: Series) -> Bar:
        name, rate = names.get(series.kernel, series.kernel), series.columns[RATE][0]
        return Bar(name, rate, f"{tflops(1000 * rate)} ({series.bar_label})", series.stale[0])

    bars = {t: list(map(bar, panel)) for t, panel in leading_panel(charts.ladder(results)).items()}
    label = f"{RATE} in {results.precision.dtype}, and the share of cuBLAS"
    if any("*" in each.label for panel in bars.values() for each in panel):
        label += "\n* on tensor cores, which cuBLAS in FP32 does not use"
    colours = {names.get(kernel, kernel): colour for kernel, colour in look.colours.items()}
    return bar_panels(bars, look._replace(colours=colours), label, dashed=0)


def plot_gains(results: Results, look: Look) -> Figure:
    return bar_chart(charts.gains(results), look, " (dashed: no gain)")


def plot_speed_by_size(results: Results, look: Look) -> Figure:
    figure, frames = _panels(leading_panel(charts.speed_by_size(results)), look, 4.4)
    for axes, frame in frames.items():
        for kernel, rows in frame.groupby("kernel", sort=False):
            # `auto` repeats other lines, so it is a broad band behind them.
            own = is_its_own(results, str(kernel))
            band = {"markersize": 5} if own else {"linewidth": 6, "alpha": 0.6, "zorder": 1.5}
            axes.plot(rows[SIZE], rows[RATE], **look.line(str(kernel)) | band)
        axes.set_xscale("log", base=2)
        axes.set(yscale="log", xlabel=SIZE, ylabel=RATE, xticks=sorted(set(frame[SIZE])))
        _label_plainly(axes)
    return figure


def plot_other_shapes(results: Results, look: Look) -> Figure:
    found = leading_panel(charts.other_shapes(results))
    shapes = ({shape for s in panel for shape in s.columns[SHAPE]} for panel in found.values())
    figure, frames = _panels(found, look, 1.9 + 0.6 * max(map(len, shapes), default=0))
    for axes, frame in frames.items():
        axes.axvline(1, **DASHED)
        # Each kernel has its own height within a shape's band, or equal speeds would hide.
        (bands, names), (steps, kernels) = frame[SHAPE].factorize(), frame["kernel"].factorize()
        frame["height"] = bands + 0.8 * ((steps + 0.5) / len(kernels) - 0.5)
        sns.scatterplot(frame, x=RATIO, y="height", ax=axes, s=50, **_by_kernel(look))
        axes.set_yticks(range(len(names)), list(names))
        axes.set_ylim(len(names) - 0.5, -0.5)
        axes.grid(visible=False, axis="y")
        for band in range(0, len(names), 2):
            axes.axhspan(band - 0.5, band + 0.5, color="#F4F4F4", zorder=0)
        axes.set(xscale="log", xlabel=f"{RATIO} (dashed: equal)", ylabel=SHAPE)
        axes.xaxis.set(major_formatter=PLAIN_NUMBERS, minor_locator=NullLocator())
    return figure


def plot_random_shapes(results: Results, look: Look) -> Figure:
    figure, frames = _panels(leading_panel(charts.random_shapes(results)), look, 4.2)
    for axes, frame in frames.items():
        axes.axhline(1, **DASHED)
        # Later kernels are larger and lie behind, so that two with one speed both show.
        for place, (kernel, rows) in enumerate(frame.groupby("kernel", sort=False)):
            size, depth, style = 24 + 36 * place, 3 - place / 100, look.line(str(kernel))
            axes.scatter(rows[WORK], rows[RATIO], size, zorder=depth, linewidths=0, **style)
        axes.set(xscale="log", yscale="log", xlabel=WORK, ylabel=f"{RATIO} (dashed: equal)")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 4, 5, 7)))
        axes.yaxis.set(major_formatter=PLAIN_NUMBERS, minor_locator=NullLocator())
        axes.xaxis.set_major_formatter(PLAIN_NUMBERS)
    return figure


def plot_speed_and_error(results: Results, look: Look) -> Figure:
    chart = charts.speed_and_error(results)
    chart.series[:] = (series for series in chart.series if is_its_own(results, series.kernel))
    figure, frames = _panels(leading_panel(chart), look, 4.4)
    for axes, frame in frames.items():
        sns.scatterplot(frame, x=ERROR, y=RATE, ax=axes, s=70, **_by_kernel(look))
        axes.set(xscale="log", yscale="log")
        _label_plainly(axes)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.0e}"))
        axes.set_xlim(frame[ERROR].min() / 4, frame[ERROR].max() * 4)
    return figure


def _panels(
    found: Mapping[str, list[Series]], look: Look, height: float
) -> tuple[Figure, dict[Axes, pd.DataFrame]]:
    """Over a legend of the kernels, each with its points."""
    frames = {}
    for title, series in found.items():
        stale = " (has stale rows)" if any(any(each.stale) for each in series) else ""
        parts = (pd.DataFrame(each.columns).assign(kernel=each.kernel) for each in series)
        frames[title + stale] = pd.concat(parts, ignore_index=True)
    figure, grid = panels(list(frames), height)
    kernel_legend(figure, {each.kernel for series in found.values() for each in series}, look)
    return figure, dict(zip(grid, frames.values(), strict=True))


def _by_kernel(look: Look) -> dict[str, object]:
    style = {"palette": look.colours, "markers": look.markers, "legend": False}
    return {"hue": "kernel", "style": "kernel", **style}


def _label_plainly(axes: Axes) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        axis.set(major_formatter=PLAIN_NUMBERS, minor_locator=NullLocator())
    low, high = axes.get_ylim()
    if high < 100 * low:  # or there might be only one labelled tick
        axes.set_ylim(10 ** math.floor(math.log10(low)), 10 ** math.ceil(math.log10(high)))
