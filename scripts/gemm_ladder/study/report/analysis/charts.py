"""Each chart's points and axes. The web page draws all of them, and its figure the main view.

Unless asked for, an inexact kernel is shown only against its error.
"""

from typing import Any, Literal, NamedTuple

import pandas as pd

from gemm_ladder.core.describe.kernels import BASELINE
from gemm_ladder.study.diagnose import pipes
from gemm_ladder.study.experiments.sizes import RandomTiming
from gemm_ladder.study.report.analysis import speed
from gemm_ladder.study.report.analysis.counter_tables import counter_tables
from gemm_ladder.study.report.analysis.power import SENSORS, under_load
from gemm_ladder.study.report.analysis.speed import measured, timed_rows
from gemm_ladder.study.report.results import Results

KERNEL, SHAPE, SIZE, WORK = "Kernel", "M x N x K", "M = N = K", "Work, GFLOP"
RATE, RATIO, ERROR = "TFLOP/s", "Speed over cuBLAS's", "Relative error"
GAIN, ELAPSED = "Speed over the timed rung below", "Seconds under load"
THRIFT, HELD = "GFLOP per joule", "Throttled by"
TIMES = "\N{MULTIPLICATION SIGN}"


class Axis(NamedTuple):
    key: str  # of the points' value, and the axis's title
    scale: Literal["linear", "logarithmic", "category"] = "linear"
    dashed_at: float | None = None
    ticks_at_points: bool = False


class Point(NamedTuple):
    of: Any  # a row or a summary, with its `card`, its `kernel` and whether it is `stale`
    values: dict[str, Any]  # hovering shows each under its key
    at: Any = ""  # the shape, in a chart that shows one at a time
    is_main: bool = True  # that shape is the card's main one
    bar_label: str = ""
    on_request: bool = False  # left out of the figure, and of the page until its kernel is picked

    @property
    def panel(self) -> str:
        return f"{self.of.card.title} at {self.at}" if self.at else str(self.of.card.title)


class Chart(NamedTuple):
    title: str
    mark: Literal["bars", "lines", "dots"]
    x: Axis
    ys: list[Axis]  # for the reader to choose from
    points: list[Point]
    folds_figure: bool = True  # False if the figure shows more at a glance

    def main_panel(self) -> dict[str, pd.DataFrame]:
        """The first card's points in the main view, under its title. Empty if there are none."""
        main = [point for point in self.points if point.is_main and not point.on_request]
        rows = [
            p.values | {"kernel": p.of.kernel, "stale": p.of.stale, "label": p.bar_label}
            for p in main
            if p.panel == main[0].panel
        ]
        return {main[0].panel: pd.DataFrame(rows)} if main else {}


KERNELS, RATES = Axis(KERNEL, "category"), Axis(RATE, "logarithmic")
OVER_BASELINE = Axis(RATIO, "logarithmic", dashed_at=1)


def ladder(results: Results) -> Chart:
    starred = [name for name, each in results.kernels.items() if each.description.tensor_products]
    points = []
    for point in _at_each_shape(results):
        name, values = point.of.kernel, {KERNEL: point.of.kernel} | point.values
        label = f"{point.of.vs_baseline:.0%}{' *' if name in starred else ''}"
        is_drawn = name in (*results.rungs, BASELINE) or results.is_someones_own(name)
        aside = results.is_inexact(name) or not is_drawn
        points.append(point._replace(values=values, bar_label=label, on_request=aside))
    title = "Speed of each kernel, and its share of cuBLAS (* FP32 on tensor cores)"
    return Chart(title, "bars", Axis(RATE), [KERNELS], points)


def gains(results: Results) -> Chart:
    points = []
    for card in measured(results, inexact=False):
        for shape, column in card.columns.items():
            for name, gain in column.gains.items():
                values = {KERNEL: name, GAIN: gain.factor, "That rung": gain.over.kernel}
                label = f"{gain.factor:.2f} {TIMES}"
                points.append(Point(gain, values, shape, column is card.headline, label))
    return Chart("What each rung gains", "bars", Axis(GAIN, dashed_at=1), [KERNELS], points)


def speed_by_size(results: Results) -> Chart:
    x, ys = Axis(SIZE, "logarithmic", ticks_at_points=True), [RATES, OVER_BASELINE]
    points = [_speed(results, r, {SIZE: r.m}) for r in timed_rows(results) if speed.is_on_curve(r)]
    return Chart("Speed against the size of a cube", "lines", x, ys, points)


def other_shapes(results: Results) -> Chart:
    y, rows = Axis(SHAPE, "category"), filter(speed.is_other_shape, timed_rows(results))
    points = [_speed(results, row, {}) for row in rows]
    return Chart("Speed at the other shapes", "dots", OVER_BASELINE, [y], points)


def random_shapes(results: Results) -> Chart:
    x, rows = Axis(WORK, "logarithmic"), timed_rows(results, RandomTiming)
    points = [_speed(results, row, {WORK: row.shape.flops / 1e9}) for row in rows]
    return Chart("Speed at random shapes", "dots", x, [OVER_BASELINE, RATES], points)


def speed_and_error(results: Results) -> Chart:
    points = [point for point in _at_each_shape(results) if point.of.rel_error > 0]  # for the axis
    return Chart("Speed against error", "dots", Axis(ERROR, "logarithmic"), [RATES], points)


def power(results: Results) -> Chart:
    names = {"elapsed_seconds": ELAPSED, "tflops": RATE, **SENSORS, "throttle_reasons": HELD}
    runs = (run for load in under_load(results) for run in load.runs)
    points = [
        Point(run, {key: window[column] for column, key in names.items()}, run.shape, False)
        for run in sorted(runs, key=lambda run: -run.shape.flops)
        for window in run.windows.assign(tflops=run.windows["gflops"] / 1e3).to_dict("records")
    ]
    title, ys = "Speed, clock and power over a long run", [*map(Axis, (RATE, *SENSORS.values()))]
    return Chart(title, "lines", Axis(ELAPSED), ys, points, folds_figure=False)


def energy(results: Results) -> Chart:
    points = []
    for load in under_load(results):
        for run in (run for run in load.runs if run.watts):
            values = {KERNEL: run.kernel, THRIFT: run.gflop_per_joule, RATE: run.gflops / 1e3}
            label = f"{run.gflop_per_joule:.0f} at {run.watts:.0f} W"
            points.append(Point(run, values, run.shape, run.shape == load.largest[0].shape, label))
    return Chart("Work for each joule", "bars", Axis(THRIFT), [KERNELS], points)


def unit_use(results: Results) -> Chart:
    x = Axis("% of the unit's own peak", dashed_at=pipes.FULL_PERCENT)
    units = (unit for card in counter_tables(results) for unit in card.units)
    titles = {unit: pipes.UNITS[unit].title.removeprefix("the ") for unit in units}
    chart = Chart("How busy each unit is", "dots", x, [Axis("Unit", "category")], [], False)
    return _with_percentages(chart, results, "busy", titles)


def stalls(results: Results) -> Chart:
    x, y = Axis("% of a warp's time"), Axis("State", "category")
    titles = {state: state for card in counter_tables(results) for state in card.states}
    chart = Chart("What warps wait for", "dots", x, [y], [], folds_figure=False)
    return _with_percentages(chart, results, "warp_time", titles)


# Each takes the place of the figure of its name.
OF_SPEED = (ladder, gains, speed_by_size, other_shapes, random_shapes, speed_and_error)
CHARTS = (*OF_SPEED, power, energy, unit_use, stalls)


def _timing(row: Any) -> dict[str, Any]:
    speeds = {SHAPE: str(row.shape), RATE: row.gflops / 1e3, RATIO: row.vs_baseline}
    return speeds | {ERROR: row.rel_error, "Chose": row.choice, HELD: row.throttle_reasons}


def _at_each_shape(results: Results) -> list[Point]:
    rows = ((row, card.headline.shape) for card in measured(results) for row in card.timed)
    return [Point(row, _timing(row), row.shape, row.shape == main) for row, main in rows]


def _speed(results: Results, row: Any, across: dict[str, float]) -> Point:
    """The rivals have a table of their own by size, and would crowd these charts."""
    aside = results.is_inexact(row.kernel) or results.is_rival(row.kernel)
    return Point(row, across | _timing(row), on_request=aside)


def _with_percentages(chart: Chart, results: Results, field: str, rows: dict[str, str]) -> Chart:
    """`rows` has what is notable on any card, or a gap would look like a missing counter."""
    tables = (table for card in counter_tables(results) for table in reversed(card.tables))
    for call in (c for t in tables for c in t.calls if c.profile.precision == results.precision):
        percents, launch = getattr(call, field), call.profile.longest.name
        for key in (key for key in rows if key in percents):
            values = {chart.ys[0].key: rows[key], chart.x.key: percents[key], "Launch": launch}
            chart.points.append(Point(call, values, call.profile.shape, is_main=False))
    return chart
