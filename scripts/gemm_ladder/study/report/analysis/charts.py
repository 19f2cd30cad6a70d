"""The table of each chart. Unless asked for, an inexact kernel is shown only against its error."""

from collections.abc import Callable
from itertools import groupby
from typing import Any

from gemm_ladder.core.describe.kernels import BASELINE
from gemm_ladder.study.diagnose import pipes
from gemm_ladder.study.experiments.sizes import RandomTiming
from gemm_ladder.study.report.analysis.chart import Axis, Chart, Point
from gemm_ladder.study.report.analysis.counter_tables import counter_tables
from gemm_ladder.study.report.analysis.power import SENSORS, under_load
from gemm_ladder.study.report.analysis.speed import is_on_curve, measured
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.results.rows import Timing

KERNEL, SHAPE, SIZE, WORK = "Kernel", "M x N x K", "M = N = K", "Work, GFLOP"
RATE, RATIO, ERROR = "TFLOP/s", "Speed over cuBLAS's", "Relative error"
GAIN, ELAPSED = "Speed over the timed rung below", "Seconds under load"
THRIFT, HELD = "GFLOP per joule", "Throttled by"
KERNELS, RATES = Axis(KERNEL, "category"), Axis(RATE, "logarithmic")
OVER_BASELINE = Axis(RATIO, "logarithmic", dashed_at=1)
TIMES = "\N{MULTIPLICATION SIGN}"


def all_charts(results: Results) -> list[Chart]:
    speeds = (ladder, gains, speed_by_size, other_shapes, random_shapes, speed_and_error)
    charts = (build(results) for build in (*speeds, power, energy, unit_use, stalls))
    return [chart for chart in charts if any(not each.on_request for each in chart.series)]


def is_its_own(results: Results, name: str) -> bool:
    """A kernel that only calls another would repeat its mark."""
    return not (name in results.kernels and results.kernels[name].offered)


def ladder(results: Results) -> Chart:
    title = "Speed of each kernel, and its share of cuBLAS (* on tensor cores)"
    chart = Chart("ladder", title, "bars", Axis(RATE), [KERNELS])
    starred = [name for name, each in results.kernels.items() if each.description.tensor_products]
    climb = [*results.rungs, BASELINE]
    for card in measured(results, Timing):
        for row in card.timed:
            point = {KERNEL: row.kernel, **_timing(row)}
            label = f"{row.vs_baseline:.0%}{' *' if row.kernel in starred else ''}"
            is_drawn = row.kernel in climb or results.is_someones_own(row.kernel)
            aside = _is_inexact(results, row.kernel) or not is_drawn
            chart.add(card.card, row.kernel, [point], row.shape, card.headline.shape, label, aside)
    return chart


def gains(results: Results) -> Chart:
    chart = Chart("gains", "What each rung gains", "bars", Axis(GAIN, dashed_at=1), [KERNELS])
    for card in measured(results, Timing, inexact=False):
        for shape, column in card.columns.items():
            for name, gain in column.gains.items():
                point = {KERNEL: name, GAIN: gain.factor, "That rung": gain.over.kernel}
                point["stale"], label = gain.stale, f"{gain.factor:.2f} {TIMES}"
                chart.add(card.card, name, [point], shape, card.headline.shape, label)
    return chart


def speed_by_size(results: Results) -> Chart:
    x, ys = Axis(SIZE, "logarithmic", ticks_at_points=True), [RATES, OVER_BASELINE]
    chart = Chart("speed_by_size", "Speed against the size of a cube", "lines", x, ys)
    return _fill(chart, results, Timing, is_on_curve)


def other_shapes(results: Results) -> Chart:
    title = "Speed at the other shapes"
    chart = Chart("other_shapes", title, "dots", OVER_BASELINE, [Axis(SHAPE, "category")])
    return _fill(chart, results, Timing, lambda r: not (is_on_curve(r) or r.kernel == BASELINE))


def _is_inexact(results: Results, name: str) -> bool:
    return name in results.kernels and results.kernels[name].description.inexact


def _is_rival(results: Results, name: str) -> bool:
    """They have a table of their own by size, and would crowd these charts."""
    return name in results.kernels and results.kernels[name].description.rival


def random_shapes(results: Results) -> Chart:
    x, ys = Axis(WORK, "logarithmic"), [OVER_BASELINE, RATES]
    chart = Chart("random_shapes", "Speed at random shapes", "dots", x, ys)
    return _fill(chart, results, RandomTiming, lambda _: True)


def speed_and_error(results: Results) -> Chart:
    x = Axis(ERROR, "logarithmic")  # on which an exact result has no place
    chart = Chart("speed_and_error", "Speed against error", "dots", x, [RATES])
    for card in measured(results, Timing):
        for row in filter(lambda row: row.rel_error > 0, card.timed):
            chart.add(card.card, row.kernel, [_timing(row)], row.shape, card.headline.shape)
    return chart


def power(results: Results) -> Chart:
    title, ys = "Speed, clock and power over a long run", [RATE, *SENSORS.values()]
    chart = Chart("power", title, "lines", Axis(ELAPSED), list(map(Axis, ys)), folds_figure=False)
    names = {"elapsed_seconds": ELAPSED, "gflops": RATE, **SENSORS, "throttle_reasons": HELD}
    names["stale"] = "stale"
    runs = (run for load in under_load(results) for run in load.runs)
    for run in sorted(runs, key=lambda run: -run.shape.flops):
        points = [{key: getattr(w, column) for column, key in names.items()} for w in run.windows]
        chart.add(run.card, run.kernel, [p | {RATE: p[RATE] / 1e3} for p in points], run.shape)
    return chart


def energy(results: Results) -> Chart:
    chart = Chart("energy", "Work for each joule", "bars", Axis(THRIFT), [KERNELS])
    for load in under_load(results):
        for run in load.runs:
            if thrift := run.gflop_per_joule:
                point = {KERNEL: run.kernel, THRIFT: thrift, RATE: run.gflops / 1e3}
                point["stale"] = run.stale
                label = f"{thrift:.0f} at {run.watts:.0f} W"
                chart.add(run.card, run.kernel, [point], run.shape, load.largest[0].shape, label)
    return chart


def unit_use(results: Results) -> Chart:
    x, y = Axis("% of the unit's own peak", dashed_at=pipes.FULL_PERCENT), Axis("Unit", "category")
    chart = Chart("unit_use", "How busy each unit is", "dots", x, [y], folds_figure=False)
    units = (unit for card in counter_tables(results) for unit in card.units)
    titles = {unit: pipes.UNITS[unit].title.removeprefix("the ") for unit in units}
    return _fill_from_counters(chart, results, "busy", titles)


def stalls(results: Results) -> Chart:
    x, y = Axis("% of a warp's time"), Axis("State", "category")
    chart = Chart("stalls", "What warps wait for", "dots", x, [y], folds_figure=False)
    titles = {state: state for card in counter_tables(results) for state in card.states}
    return _fill_from_counters(chart, results, "warp_time", titles)


def _timing(row: Any) -> Point:
    speed = {SHAPE: str(row.shape), RATE: row.gflops / 1e3, RATIO: row.vs_baseline}
    speed[ERROR] = row.rel_error
    return speed | {"Chose": row.choice, HELD: row.throttle_reasons, "stale": row.stale}


def _fill(chart: Chart, results: Results, model: type[Timing], keep: Callable[..., bool]) -> Chart:
    """With a series for each kernel, over all the rows that are kept."""

    def point(row: Any) -> Point:
        across = {SIZE: row.m, WORK: row.shape.flops / 1e9}
        return {key: x for key, x in across.items() if key == chart.x.key} | dict(_timing(row))

    for card in measured(results, model):
        for kernel, rows in groupby(filter(keep, card.timed), lambda row: row.kernel):
            aside = _is_inexact(results, kernel) or _is_rival(results, kernel)
            chart.add(card.card, kernel, list(map(point, rows)), on_request=aside)
    return chart


def _fill_from_counters(chart: Chart, results: Results, field: str, rows: dict[str, str]) -> Chart:
    """`rows` has what is notable on any card, or a gap would look like a missing counter."""
    for card in counter_tables(results):
        for table in reversed(card.tables):  # the largest is the first view
            for call in table.calls:
                percents, (y,) = getattr(call, field), chart.ys
                more = {"Launch": call.profile.longest.name, "stale": call.profile.stale}
                points = [{y.key: rows[k], chart.x.key: percents[k]} for k in rows if k in percents]
                chart.add(card.card, call.kernel, [point | more for point in points], table.shape)
    return chart
