"""Each chart's points and axes. The web page draws all the points, and its figure the main view.

Unless asked for, an inexact kernel is shown only against its error.
"""

from typing import Any, Literal, NamedTuple

from gemm_ladder.core.describe.kernels import AUTO, BASELINE
from gemm_ladder.study.experiments.sizes import RandomTiming
from gemm_ladder.study.report.analysis.basics import RACES, cpu_races
from gemm_ladder.study.report.analysis.limits import long_runs
from gemm_ladder.study.report.analysis.speed import measured, timings
from gemm_ladder.study.report.results import Results, ok

KERNEL, SHAPE, SIZE, WORK = "Kernel", "M x N x K", "M = N = K", "Work, GFLOP"
RATE, RATIO, ERROR = "TFLOP/s", "Speed over cuBLAS's", "Relative error"
ELAPSED, HELD = "Seconds under load", "Throttled by"
SENSORS = {"SM clock, MHz": "sm_mhz", "Power, W": "watts", "Temperature, °C": "celsius"}


class Axis(NamedTuple):
    key: str  # of the points' value, and the axis's title
    scale: Literal["linear", "logarithmic", "category"] = "linear"
    dashed_at: float | None = None
    ticks_at_points: bool = False


class Point(NamedTuple):
    row: Any
    values: dict[str, Any]  # hovering shows each under its key
    at: Any = ""  # the shape, in a chart that shows one at a time
    is_main: bool = True  # that shape is the card's main one
    on_request: bool = False  # left out of the figure, and of the page until its kernel is picked
    bar_label: str = ""

    @property
    def panel(self) -> str:
        return f"{self.row.card.title} at {self.at}" if self.at else str(self.row.card.title)


class Chart(NamedTuple):
    title: str
    mark: Literal["bars", "lines", "dots"]
    x: Axis
    ys: list[Axis]  # for the reader to choose from
    points: list[Point]


RATES, OVER_BASELINE = Axis(RATE, "logarithmic"), Axis(RATIO, "logarithmic", dashed_at=1)


def ladder(results: Results) -> Chart:
    starred = [name for name, each in results.kernels.items() if each.description.tensor_products]
    points = []
    for point in _at_each_shape(results):
        name, values = point.row.kernel, {KERNEL: point.row.kernel} | point.values
        label = f"{point.row.vs_baseline:.0%}{' *' if name in starred else ''}"
        is_drawn = name in (*results.rungs, BASELINE) or results.is_someones_own(name)
        aside = results.is_inexact(name) or not is_drawn
        points.append(point._replace(values=values, bar_label=label, on_request=aside))
    title = "Speed of each kernel, and its share of cuBLAS (* FP32 on tensor cores)"
    return Chart(title, "bars", Axis(RATE), [Axis(KERNEL, "category")], points)


def speed_by_size(results: Results) -> Chart:
    """Of whole tiles only. A ragged cube among them would put a kink in every line."""
    x, rows = Axis(SIZE, "logarithmic", ticks_at_points=True), ok(timings(results))
    points = [_speed(results, r, {SIZE: r.m}) for r in rows if r.shape.is_cube and r.m % 128 == 0]
    return Chart("Speed against the size of a cube", "lines", x, [RATES, OVER_BASELINE], points)


def random_shapes(results: Results) -> Chart:
    x, rows = Axis(WORK, "logarithmic"), ok(timings(results, RandomTiming))
    points = [_speed(results, row, {WORK: row.shape.flops / 1e9}) for row in rows]
    return Chart("Speed at random shapes", "dots", x, [OVER_BASELINE, RATES], points)


def speed_and_error(results: Results) -> Chart:
    """`auto` would repeat another's mark, and an error of 0 has no place on the axis."""
    found = (point for point in _at_each_shape(results) if point.row.rel_error > 0)
    points = [point._replace(on_request=point.row.kernel == AUTO) for point in found]
    return Chart("Speed against error", "dots", Axis(ERROR, "logarithmic"), [RATES], points)


def power(results: Results) -> Chart:
    points, columns = [], {ELAPSED: "elapsed_seconds", **SENSORS, HELD: "throttle_reasons"}
    for card in results.shown:
        runs = sorted(long_runs(results, card), key=lambda run: -run.shape.flops)
        for row in (window for run in runs for window in run.windows):
            values = {RATE: row.gflops / 1e3} | {k: getattr(row, x) for k, x in columns.items()}
            points.append(Point(row, values, row.shape, row.shape == runs[0].shape))
    title, ys = "Speed, clock and power over a long run", [*map(Axis, (RATE, *SENSORS))]
    return Chart(title, "lines", Axis(ELAPSED), ys, points)


def cpu(results: Results) -> Chart:
    x, rows = Axis("Millions of operations", "logarithmic"), cpu_races(results)
    points = [Point(row, {x.key: row.problem.operations / 1e6} | row.speed_ups) for row in rows]
    ys = [Axis(title, "logarithmic", dashed_at=1) for title in RACES]
    return Chart("The GPU's speed over the CPU's", "lines", x, ys, points)


# On the web page, each of these takes the place of the figure of its name.
CHARTS = (ladder, speed_by_size, random_shapes, speed_and_error, power)


def _timing(row: Any) -> dict[str, Any]:
    speeds = {SHAPE: str(row.shape), RATE: row.gflops / 1e3, RATIO: row.vs_baseline}
    return speeds | {ERROR: row.rel_error, "Chose": row.choice, HELD: row.throttle_reasons}


def _at_each_shape(results: Results) -> list[Point]:
    rows = ((row, card.headline.shape) for card in measured(results) for row in card.timed)
    return [Point(row, _timing(row), row.shape, row.shape == main) for row, main in rows]


def _speed(results: Results, row: Any, across: dict[str, float]) -> Point:
    """The rivals have a table of their own by size, and would crowd these charts."""
    about = row.kernel in results.on_ladders and results.on_ladders[row.kernel].description
    aside = bool(about and (about.inexact or about.rival))
    return Point(row, across | _timing(row), on_request=aside)
