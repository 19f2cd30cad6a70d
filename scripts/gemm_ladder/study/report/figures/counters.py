"""The figures of counters."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gemm_ladder.study.report.analysis import Summary, halves
from gemm_ladder.study.report.analysis.counter_tables import LEVEL_TITLES, ROOFS, counter_tables
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.report.style import INK, Look, key, legend, log_scale, marked, panels, titled

ROW_INCHES = 0.25
CELL_PERCENT = 130  # a column's width: a full bar, and room for the next one's figure
TRACK = "#EEEEEE"
UNIT_HEADS = {
    **{"tensor": "Tensor\npipe", "fma": "FMA\npipe", "fp64": "FP64\npipe", "alu": "Integer\npipe"},
    **{"lsu": "Load/store\npipe", "l1": "L1 and\nshared", "l2": "L2", "dram": "DRAM"},
    "issue": "Instruction\nissue",
}


def plot_roofline(results: Results, look: Look) -> Figure:
    if not (card := next(iter(counter_tables(results)), None)) or not card.roofs:
        return panels([], 0)[0]
    hollow = f"; hollow: at {card.small.shape}" if card.small else ""
    title = f"Rooflines of the {card.card.title} (filled: at {card.large.shape}{hollow})"
    figure = titled(title, 5.6)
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
            fill = "full" if call.profile.shape == card.large.shape else "none"
            axes.plot(call.intensities[roof], call.gflops, fillstyle=fill, **look.dot(call.kernel))
        log_scale(axes, "xy", xlim=(left, right), ylim=(min(rates) / 2, top * 2))
        axes.set_title(f"{ROOFS[roof].title}\n{bandwidth:,.0f} GB/s, measured", fontsize=10)
        axes.set_xlabel("FLOP per byte")
    grid[0].set_ylabel("TFLOP/s, by ncu's durations")
    grid[0].yaxis.set_major_formatter(lambda gflops, _: f"{gflops / 1000:g}")

    stale = {call.kernel: call.stale for call in reversed(card.calls)}
    keys = [key(marked(name, stale[name]), **look.dot(name)) for name in results.in_order(stale)]
    keys += [key(label, linestyle="-" if "measured" in label else "--") for label in peaks]
    legend(figure, keys, across=4)
    return figure


def plot_bf16_roofline(results: Results, look: Look) -> Figure:
    return plot_roofline(halves.leading(results), look)


def plot_unit_use(results: Results, look: Look) -> Figure:
    heads = {u: UNIT_HEADS.get(u, u) for card in counter_tables(results)[:1] for u in card.units}
    return _bar_table(results, look, heads, "busy", "each unit's own peak")


def plot_stalls(results: Results, look: Look) -> Figure:
    heads = {
        s: s.replace("_", "\n", 1) for card in counter_tables(results)[:1] for s in card.states
    }
    return _bar_table(results, look, heads, "warp_time", "a warp's time")


def plot_loads(results: Results, look: Look) -> Figure:
    if not (card := next(iter(counter_tables(results)), None)) or not card.levels:
        return panels([], 0)[0]
    figure = titled(f"Loads per result on the {card.card.title}", _height(card) + 0.6)
    grid = figure.subplots(len(card.drawn), len(card.levels), sharex="col", squeeze=False)
    for table, row in zip(card.drawn, grid, strict=True):
        for level, axes in zip(card.levels, row, strict=True):
            for place, call in enumerate(table.calls):
                if (traffic := call.traffic.get(level)) and traffic.predicted:
                    axes.plot(traffic.predicted, place, "|", color=INK, markersize=14)
                if traffic and traffic.measured:
                    axes.plot(traffic.measured, place, **look.dot(call.kernel))
            axes.set_title(f"From {LEVEL_TITLES[level]}, at {table.shape}", fontsize=9)
            _name_rows(axes, table.calls, labelled=axes is row[0])
    for level, axes in zip(card.levels, grid[-1], strict=True):
        found = [call.traffic[level] for call in card.calls if level in call.traffic]
        floats = [x for each in found for x in (each.measured, each.predicted) if x] or [1]
        log_scale(axes, "x", xlim=(min(floats) / 3, max(floats) * 3), xlabel="Floats per result")
    keys = [key("measured", ls="", marker="o"), key("predicted", ls="", marker="|", ms=14)]
    legend(figure, keys, across=2)
    return figure


def _peaks(results: Results, card: Summary) -> dict[str, float]:
    """The flat roofs in GFLOP/s, under their labels."""
    has_ffma = "ffma" in card.ceilings and not results.precision.half
    peaks = {"FP32 peak, measured": card.ceilings["ffma"]} if has_ffma else {}
    sheet = card.card.datasheet
    for call in card.calls:
        kernel = results.kernels[call.kernel]
        if sheet and (factor := kernel.tensor_ceiling(sheet)):
            share = f" / {kernel.tensor_products}" if kernel.tensor_products != 1 else ""
            peaks[f"Tensor peak{share}, datasheet"] = factor * sheet.fp32_tflops * 1000
    return peaks


def _bar_table(results: Results, look: Look, heads: dict[str, str], field: str, of: str) -> Figure:
    """Of the calls' `field`: a row for each kernel, a column for each head. A track is 100%."""
    if not heads:
        return panels([], 0)[0]
    card = counter_tables(results)[0]
    figure = titled(f"{card.card.title}: % of {of}", _height(card) + 0.3)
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
        _name_rows(axes, table.calls)
    return figure


def _height(card: Summary) -> float:
    return len(card.drawn) * (0.6 + ROW_INCHES * max(len(each.calls) for each in card.drawn))


def _name_rows(axes: Axes, calls: list[Summary], labelled: bool = True) -> None:
    axes.set_yticks(range(len(calls)), [marked(call.kernel, call.stale) for call in calls])
    axes.set_ylim(len(calls) - 0.4, -0.6)
    axes.tick_params(labelleft=labelled)
