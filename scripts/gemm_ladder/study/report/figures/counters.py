"""The figures of counters."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator

from gemm_ladder.study.report.analysis.counter_tables import ROOFS, CardCounters, counter_tables
from gemm_ladder.study.report.analysis.derived_metrics import LEVEL_TITLES
from gemm_ladder.study.report.analysis.diagnoses import Profile
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.report.style import INK, PLAIN_NUMBERS, WIDTH_INCHES, Look, legend, panels

ROW_INCHES = 0.25
CELL_PERCENT = 130  # a column's width: a full bar, and room for the next one's figure
TRACK = "#EEEEEE"
UNIT_HEADS = {
    **{"tensor": "Tensor\npipe", "fma": "FMA\npipe", "fp64": "FP64\npipe", "alu": "Integer\npipe"},
    **{"lsu": "Load/store\npipe", "l1": "L1 and\nshared", "l2": "L2", "dram": "DRAM"},
    "issue": "Instruction\nissue",
}


def plot_roofline(results: Results, look: Look) -> Figure:
    card = _lead(results)
    if not card or not card.roofs:
        return panels([], 0)[0]
    hollow = f"; hollow: at {card.small.shape}" if card.small else ""
    title = f"Rooflines of the {card.card.title} (filled: at {card.large.shape}{hollow})"
    figure = _figure(title, 5.6)
    grid = figure.subplots(1, len(card.roofs), sharey=True, squeeze=False)[0]
    peaks = _peaks(results, card)
    rates = [call.gflops for call in card.calls if call.gflops]
    top = max([*rates, *peaks.values()])
    for axes, roof in zip(grid, card.roofs, strict=True):
        bandwidth = card.ceilings[roof]
        placed = [call for call in card.calls if roof in call.intensities]
        spots = [call.intensities[roof] for call in placed]
        spots.append(min([top, *peaks.values()]) / bandwidth)
        left, right = min(spots) / 3, max(*spots, top / bandwidth) * 3
        axes.plot([left, top / bandwidth], [left * bandwidth, top], color=INK, linewidth=1.2)
        for label, peak in peaks.items():
            style = "-" if "measured" in label else "--"
            axes.plot([peak / bandwidth, right], [peak] * 2, style, color=INK, linewidth=1.2)
        for call in placed:
            is_large = call.profile.shape == card.large.shape
            _mark(axes, call.intensities[roof], call.gflops or 0, call.kernel, look, is_large)
        axes.set(xscale="log", yscale="log", xlim=(left, right), ylim=(min(rates) / 2, top * 2))
        axes.set_title(f"{ROOFS[roof].title}\n{bandwidth:,.0f} GB/s, measured", fontsize=10)
        axes.set_xlabel("FLOP per byte")
        _in_decades(axes.xaxis, axes.yaxis)
    grid[0].set_ylabel("TFLOP/s, by ncu's durations")
    grid[0].yaxis.set_major_formatter(lambda gflops, _: f"{gflops / 1000:g}")

    names = {call.kernel: _label(call.profile) for call in reversed(card.calls)}
    keys = [Line2D([], [], ls="", label=names[n], **look.line(n)) for n in results.in_order(names)]
    keys += [_key(label, linestyle="-" if "measured" in label else "--") for label in peaks]
    legend(figure, keys, across=4)
    return figure


def plot_unit_use(results: Results, look: Look) -> Figure:
    card = _lead(results)
    heads = {unit: UNIT_HEADS.get(unit, unit) for unit in card.units} if card else {}
    return _bar_table(card, look, heads, "busy", "% of each unit's own peak")


def plot_stalls(results: Results, look: Look) -> Figure:
    card = _lead(results)
    heads = {state: state.replace("_", "\n", 1) for state in card.states} if card else {}
    return _bar_table(card, look, heads, "warp_time", "% of a warp's time")


def plot_loads(results: Results, look: Look) -> Figure:
    card = _lead(results)
    if not card or not card.levels:
        return panels([], 0)[0]
    figure = _figure(f"Loads per result on the {card.card.title}", _height(card) + 0.6)
    grid = figure.subplots(len(card.drawn), len(card.levels), sharex="col", squeeze=False)
    for table, row in zip(card.drawn, grid, strict=True):
        for level, axes in zip(card.levels, row, strict=True):
            for place, call in enumerate(table.calls):
                if traffic := call.traffic.get(level):
                    if traffic.predicted:
                        axes.plot(traffic.predicted, place, "|", color=INK, markersize=14)
                    if traffic.measured:
                        _mark(axes, traffic.measured, place, call.kernel, look)
            axes.set_title(f"From {LEVEL_TITLES[level]}, at {table.shape}", fontsize=9)
            _name_rows(axes, [call.profile for call in table.calls], labelled=axes is row[0])
    for level, axes in zip(card.levels, grid[-1], strict=True):
        found = [call.traffic[level] for call in card.calls if level in call.traffic]
        floats = [x for each in found for x in (each.measured, each.predicted) if x] or [1]
        axes.set(xscale="log", xlim=(min(floats) / 3, max(floats) * 3), xlabel="Floats per result")
        _in_decades(axes.xaxis)
    keys = [_key("measured", marker="o"), _key("predicted", marker="|", markersize=14)]
    legend(figure, keys, across=2)
    return figure


def _lead(results: Results) -> CardCounters | None:
    return next(iter(counter_tables(results)), None)


def _peaks(results: Results, card: CardCounters) -> dict[str, float]:
    """The flat roofs in GFLOP/s, under their labels."""
    has_ffma = "ffma" in card.ceilings and not results.precision.half
    peaks = {"FP32 peak, measured": card.ceilings["ffma"]} if has_ffma else {}
    sheet = card.card.datasheet
    for call in card.calls:
        kernel = results.kernels[call.kernel]
        if sheet and (factor := kernel.tensor_ceiling(sheet)):
            share = f" / {kernel.tensor_products}" if kernel.tensor_products != 1 else ""
            label = f"Tensor peak{share}, datasheet"
            peaks[label] = factor * sheet.fp32_tflops * 1000
    return peaks


def _bar_table(
    card: CardCounters | None, look: Look, heads: dict[str, str], field: str, unit: str
) -> Figure:
    """Of the calls' `field`: a row for each kernel, a column for each head. A track is 100%."""
    if not card or not heads:
        return panels([], 0)[0]
    figure = _figure(f"{card.card.title}: {unit}", _height(card) + 0.3)
    grid = figure.subplots(len(card.drawn), squeeze=False)[:, 0]
    starts = [CELL_PERCENT * column for column in range(len(heads))]
    for table, axes in zip(card.drawn, grid, strict=True):
        for place, call in enumerate(table.calls):
            percents, band = getattr(call, field), (place - 0.35, 0.7)
            cells = [(x, percents[k]) for x, k in zip(starts, heads, strict=True) if k in percents]
            axes.broken_barh([(x, 100) for x, _ in cells], band, facecolor=TRACK, linewidth=0)
            axes.broken_barh(cells, band, facecolor=look.colours[call.kernel], linewidth=0)
            for start, percent in cells:
                axes.text(start - 2, place, f"{percent:.0f}", ha="right", va="center", fontsize=8)
        axes.set_xticks([start + 50 for start in starts], list(heads.values()), fontsize=9)
        axes.set_xlim(100 - CELL_PERCENT, starts[-1] + 100)
        axes.set(ylabel=f"At {table.shape}", frame_on=False)
        axes.tick_params(labeltop=True, labelbottom=False)
        axes.grid(visible=False)
        _name_rows(axes, [call.profile for call in table.calls])
    return figure


def _figure(title: str, height: float) -> Figure:
    figure = Figure(figsize=(WIDTH_INCHES, height), layout="constrained")
    figure.suptitle(title, x=0.01, ha="left", fontsize=11, fontweight="bold")
    return figure


def _height(card: CardCounters) -> float:
    return len(card.drawn) * (0.6 + ROW_INCHES * max(len(each.calls) for each in card.drawn))


def _label(profile: Profile) -> str:
    return f"{profile.kernel} (stale)" if profile.stale else profile.kernel


def _name_rows(axes: Axes, profiles: list[Profile], labelled: bool = True) -> None:
    axes.set_yticks(range(len(profiles)), map(_label, profiles))
    axes.set_ylim(len(profiles) - 0.4, -0.6)
    axes.tick_params(labelleft=labelled)


def _mark(axes: Axes, x: float, y: float, kernel: str, look: Look, filled: bool = True) -> None:
    colour = look.colours[kernel]
    face = colour if filled else "none"
    axes.plot(x, y, look.markers[kernel], markeredgecolor=colour, markerfacecolor=face, ms=7)


def _key(label: str, linestyle: Any = "", **style: Any) -> Line2D:
    return Line2D([], [], color=INK, label=label, linestyle=linestyle, **style)


def _in_decades(*sides: Axis) -> None:
    for axis in sides:
        axis.set_major_locator(LogLocator(numticks=6))
        axis.set(major_formatter=PLAIN_NUMBERS, minor_locator=NullLocator())
