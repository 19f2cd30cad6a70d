"""The figures of the three experiments: bandwidth, a smaller GPU and power."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gemm_ladder.study.report.analysis import charts
from gemm_ladder.study.report.analysis.bandwidth import find_twins
from gemm_ladder.study.report.analysis.power import (
    SENSORS,
    LongRun,
    readings,
    reasons_of,
    under_load,
)
from gemm_ladder.study.report.analysis.sm_shares import smallest_parts
from gemm_ladder.study.report.figures.bars import bar_chart, bar_panels, ratio_bar
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.report.style import DASHED, Look, kernel_legend, panels

PROBED, SPECIFIED = "DRAM probe", "DRAM, specified"


def plot_bandwidth(results: Results, look: Look) -> Figure:
    """Each panel opens with the ratio of the bandwidths, which is the most that could be gained."""
    bars = {}
    for pair in find_twins(results)[:1]:
        most = ratio_bar(PROBED if pair.is_probed else SPECIFIED, pair.ratio, stale=False)
        for condition in pair.conditions:
            speeds = (ratio_bar(s.kernel, s.factor, s.stale) for s in condition.speeds.values())
            bars[f"{pair.wide.title} over {pair.narrow.title}\n{condition.title}"] = [most, *speeds]
    look = look._replace(colours=look.colours | dict.fromkeys((PROBED, SPECIFIED), "#999999"))
    return bar_panels(bars, look, "Ratio (dashed: equal)", dashed=1, across=3)


def plot_sm_shares(results: Results, look: Look) -> Figure:
    bars = {
        f"{part.card.title} at {part.shape}, {part.sms} of {part.card.facts.sm_count} SMs": [
            ratio_bar(each.kernel, each.per_sm, each.stale) for each in part.kernels.values()
        ]
        for part in smallest_parts(results)[:1]
    }
    return bar_panels(bars, look, "Speed per SM over the whole card's (dashed: equal)", dashed=1)


def plot_energy(results: Results, look: Look) -> Figure:
    return bar_chart(charts.energy(results), look)


def plot_power(results: Results, look: Look) -> Figure:
    if not (load := next(iter(under_load(results)), None)):
        return panels([], 0)[0]
    runs = load.largest
    stale = " (has stale rows)" if any(run.stale for run in runs) else ""
    titles = [f"{load.card.title} at {runs[0].shape}{stale}", "", "", ""]
    figure, grid = panels(titles, 3, across=len(titles))
    row = dict(zip([*SENSORS, "throttling"], grid, strict=True))
    for column in SENSORS:
        _draw_sensor(row[column], runs, column, look)
    if limit := load.card.power_watts:
        row["watts"].axhline(limit, **DASHED)
        row["watts"].set_ylabel("Power, W (dashed: limit)")
    for column in SENSORS:  # from 0, or a step of 1% would fill the panel
        row[column].set_ylim(0, 1.1 * max(1, row[column].dataLim.y1))
    _draw_throttling(row["throttling"], runs, look)
    for axes in grid:
        axes.set(xlabel="Time, s", xlim=(0, 1.04 * max(run.seconds for run in runs)))
    kernel_legend(figure, {run.kernel for run in runs}, look)
    return figure


def _draw_sensor(axes: Axes, runs: list[LongRun], column: str, look: Look) -> None:
    for run in runs:
        axes.plot(*readings(run.windows, column), markersize=4, **look.line(run.kernel))
    axes.set_ylabel(SENSORS[column])
    if not any(readings(run.windows, column)[0] for run in runs):
        _say(axes, "not reported")


def _draw_throttling(axes: Axes, runs: list[LongRun], look: Look) -> None:
    """A band for each reason, and in it a line of marks for each kernel."""
    reasons = sorted({reason for run in runs for w in run.windows for reason in reasons_of(w)})
    for band, reason in enumerate(reasons):
        for place, run in enumerate(runs, start=1):
            times = [w.elapsed_seconds for w in run.windows if reason in reasons_of(w)]
            height = band - 0.4 + 0.8 * place / (len(runs) + 1)
            axes.plot(times, [height] * len(times), ls="", markersize=5, **look.line(run.kernel))
    axes.set_yticks(range(len(reasons)), reasons, rotation=90, va="center")
    axes.set(ylabel="Throttled by", ylim=(max(len(reasons), 1) - 0.5, -0.5))
    axes.grid(visible=False, axis="y")
    if not reasons:
        _say(axes, "none reported")


def _say(axes: Axes, text: str) -> None:
    axes.set_yticks([])
    axes.text(0.5, 0.5, text, ha="center", va="center", transform=axes.transAxes)
