"""The figures about speed. All show our measurements only."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from gemm_ladder.describe.kernels import BASELINE
from gemm_ladder.report.record import Record
from gemm_ladder.report.speed import CardSpeeds, Column, is_on_curve, measured
from gemm_ladder.report.style import INK, PANELS_ACROSS, PLAIN_NUMBERS, TIMES, Look, panels


class Bar(NamedTuple):
    kernel: str
    length: float
    label: str
    stale: bool

    @property
    def text(self) -> str:
        return f"{self.label} (stale)" if self.stale else self.label


def ratio_bar(kernel: str, factor: float, stale: bool) -> Bar:
    return Bar(kernel, factor, f"{factor:.2f} {TIMES}", stale)


def plot_ladder(record: Record, look: Look) -> Figure:
    def bars(column: Column) -> list[Bar]:
        speeds = (s for s in column.speeds.values() if is_its_own(record, s.kernel))
        return [Bar(s.kernel, s.gflops, share_label(record, s), s.stale) for s in speeds]

    found = _at_the_headline(record, bars)
    starred = any(bar.label.endswith("*") for each in found.values() for bar in each)
    note = "\n* on tensor cores, which cuBLAS in FP32 does not use" if starred else ""
    return bar_panels(found, look, f"GFLOP/s (labels: share of cuBLAS){note}")


def share_label(record: Record, row: Any) -> str:
    kernel = record.kernels.get(row.kernel)
    return f"{row.vs_baseline:.0%}{' *' if kernel and kernel.description.tensor_products else ''}"


def plot_gains(record: Record, look: Look) -> Figure:
    def bars(column: Column) -> list[Bar]:
        return [ratio_bar(gain.kernel, gain.factor, gain.stale) for gain in column.gains.values()]

    label = "Speed over the timed rung below (dashed: no gain)"
    return ratio_panels(_at_the_headline(record, bars), look, label)


def plot_speed_by_size(record: Record, look: Look) -> Figure:
    frames = _timings(_exact(record), is_on_curve)
    figure, grid = panels(list(frames), 4.4)
    for axes, frame in zip(grid, frames.values(), strict=True):
        for kernel, rows in frame.groupby("kernel", sort=False):
            # `auto` repeats other lines, so it is a broad band behind them.
            own = is_its_own(record, str(kernel))
            band = {"markersize": 5} if own else {"linewidth": 6, "alpha": 0.6, "zorder": 1.5}
            axes.plot(rows["m"], rows["gflops"], **look.line(str(kernel)) | band)
        axes.set_xscale("log", base=2)
        axes.set(yscale="log", xlabel="M = N = K", ylabel="GFLOP/s", xticks=sorted(set(frame["m"])))
        _label_plainly(axes)
    legend(figure, list(frames.values()), look)
    return figure


def plot_other_shapes(record: Record, look: Look) -> Figure:
    frames = _timings(_exact(record), lambda row: not is_on_curve(row) and row.kernel != BASELINE)
    shapes = max((frame["shape"].nunique() for frame in frames.values()), default=0)
    figure, grid = panels(list(frames), 1.9 + 0.6 * shapes)
    for axes, frame in zip(grid, frames.values(), strict=True):
        _mark_equal(axes)
        # Each kernel has its own height within a shape's band, or equal speeds would hide.
        (bands, names), (steps, kernels) = frame["shape"].factorize(), frame["kernel"].factorize()
        frame["height"] = bands + 0.8 * ((steps + 0.5) / len(kernels) - 0.5)
        sns.scatterplot(frame, x="vs_baseline", y="height", ax=axes, s=50, **_by_kernel(look))
        axes.set_yticks(range(len(names)), list(names))
        axes.set_ylim(len(names) - 0.5, -0.5)
        axes.grid(visible=False, axis="y")
        for band in range(0, len(names), 2):
            axes.axhspan(band - 0.5, band + 0.5, color="#F4F4F4", zorder=0)
        axes.set(xscale="log", xlabel="Speed over cuBLAS's (dashed: equal)", ylabel="M x N x K")
        axes.xaxis.set_major_formatter(PLAIN_NUMBERS)
        axes.xaxis.set_minor_locator(NullLocator())
    legend(figure, list(frames.values()), look)
    return figure


def plot_speed_and_error(record: Record, look: Look) -> Figure:
    cards = measured(record)
    shapes = {card.card.gpu: card.headline.shape for card in cards}
    # An exact result has no place on a logarithmic axis.
    frames = _timings(
        cards,
        lambda row: (
            row.shape == shapes[row.gpu] and row.rel_error > 0 and is_its_own(record, row.kernel)
        ),
    )
    frames = {f"{title} at {frame['shape'][0]}": frame for title, frame in frames.items()}
    figure, grid = panels(list(frames), 4.4)
    for axes, frame in zip(grid, frames.values(), strict=True):
        sns.scatterplot(frame, x="rel_error", y="gflops", ax=axes, s=70, **_by_kernel(look))
        axes.set(xscale="log", yscale="log", xlabel="Relative error", ylabel="GFLOP/s")
        _label_plainly(axes)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.0e}"))
        axes.set_xlim(frame["rel_error"].min() / 4, frame["rel_error"].max() * 4)
    legend(figure, list(frames.values()), look)
    return figure


def _exact(record: Record) -> list[CardSpeeds]:
    """An inexact kernel is drawn only where its error is."""
    return measured(record, inexact=False)


def is_its_own(record: Record, name: str) -> bool:
    """A kernel that only calls another would repeat its mark."""
    return not (name in record.kernels and record.kernels[name].offered)


def _mark_equal(axes: Axes) -> None:
    axes.axvline(1, color=INK, linewidth=0.8, linestyle="--")


def ratio_panels(
    bars_by_title: Mapping[str, list[Bar]], look: Look, label: str, across: int = PANELS_ACROSS
) -> Figure:
    figure = bar_panels(bars_by_title, look, label, reach=1, across=across)
    for axes in figure.axes:
        _mark_equal(axes)
    return figure


def bar_panels(
    bars_by_title: Mapping[str, list[Bar]],
    look: Look,
    label: str,
    reach: float = 0,
    across: int = PANELS_ACROSS,
) -> Figure:
    """On one scale, but for panels whose bars it would dwarf. Each goes as far as `reach`."""
    found = {title: bars for title, bars in bars_by_title.items() if bars}
    most = max(map(len, found.values()), default=0)
    longest = max([reach, *(bar.length for bars in found.values() for bar in bars)])
    letters = max((len(bar.text) for bars in found.values() for bar in bars), default=0)
    room = 1.06 + 0.014 * across * letters
    figure, grid = panels(list(found), 1.1 + 0.3 * most, across)
    for axes, bars in zip(grid, found.values(), strict=True):
        names, lengths = [bar.kernel for bar in bars], [bar.length for bar in bars]
        drawn = axes.barh(names, lengths, color=[look.colours[name] for name in names])
        backing = {"facecolor": "white", "linewidth": 0, "pad": 0.5}  # hides a line behind a label
        axes.bar_label(drawn, [bar.text for bar in bars], padding=4, bbox=backing)
        own = max(reach, *lengths)
        end = longest if own > longest / 2 else own
        axes.set(xlim=(0, end * room), ylim=(most - 0.4, -0.6), xlabel=label)
        axes.locator_params(axis="x", nbins=5)
        axes.xaxis.set_major_formatter(PLAIN_NUMBERS)
        axes.grid(visible=False, axis="y")
        sns.despine(ax=axes, left=True)
    return figure


def _at_the_headline(
    record: Record, bars_of: Callable[[Column], list[Bar]]
) -> dict[str, list[Bar]]:
    columns = (card.headline for card in _exact(record))
    return {f"{column.title} at {column.shape}": bars_of(column) for column in columns}


def _timings(cards: Sequence[CardSpeeds], wanted: Callable[[Any], bool]) -> dict[str, pd.DataFrame]:
    frames = {}
    for card in cards:
        if rows := [row for row in card.timed if wanted(row)]:
            frame = pd.DataFrame(rows).assign(shape=[str(row.shape) for row in rows])
            stale = " (has stale rows)" if frame["stale"].any() else ""
            frames[card.card.title + stale] = frame
    return frames


def _by_kernel(look: Look) -> dict[str, object]:
    style = {"palette": look.colours, "markers": look.markers, "legend": False}
    return {"hue": "kernel", "style": "kernel", **style}


def label_ratios(axes: Axes) -> None:
    """A logarithmic y axis for ratios near 1."""
    axes.set_yscale("log")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 4, 5, 7)))
    axes.yaxis.set_minor_locator(NullLocator())
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PLAIN_NUMBERS)


def _label_plainly(axes: Axes) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PLAIN_NUMBERS)
        axis.set_minor_locator(NullLocator())
    low, high = axes.get_ylim()
    if high < 100 * low:  # or there might be only one labelled tick
        axes.set_ylim(10 ** math.floor(math.log10(low)), 10 ** math.ceil(math.log10(high)))


def legend(figure: Figure, frames: list[pd.DataFrame], look: Look) -> None:
    kernel_legend(figure, {name for frame in frames for name in frame["kernel"]}, look)


def kernel_legend(figure: Figure, drawn: Collection[str], look: Look) -> None:
    keys = [Line2D([], [], label=name, **look.line(name)) for name in look.colours if name in drawn]
    if keys:
        across = int(figure.get_figwidth() // 1.7)
        figure.legend(handles=keys, loc="outside lower center", ncols=across, frameon=False)
