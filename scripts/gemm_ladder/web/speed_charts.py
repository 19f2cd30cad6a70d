"""Charts of timings. Like the figures, they show an inexact kernel only against its error."""

from collections.abc import Callable
from typing import Any

from gemm_ladder.describe.kernels import BASELINE
from gemm_ladder.describe.shapes import Shape
from gemm_ladder.report.figures import is_its_own, share_label
from gemm_ladder.report.power import SENSORS, LongRun, under_load
from gemm_ladder.report.record import Record
from gemm_ladder.report.speed import CardSpeeds, is_on_curve, measured
from gemm_ladder.report.style import TIMES
from gemm_ladder.results.rows import RandomTiming, Timing
from gemm_ladder.web.chart import Axis, Chart, Point

KERNEL, SHAPE, SIZE, WORK = "Kernel", "M x N x K", "M = N = K", "Work, GFLOP"
RATE, RATIO, ERROR = "GFLOP/s", "Speed over cuBLAS's", "Relative error"
GAIN, ELAPSED = "Speed over the timed rung below", "Seconds under load"
THRIFT, HELD = "GFLOP per joule", "Throttled by"
OVER_BASELINE = Axis(RATIO, "logarithmic", dashed_at=1)
MAIN_SIZE = "The main size"


def speed_charts(record: Record) -> list[Chart]:
    exact = measured(record, Timing, inexact=False)
    return [
        _ladder(record, exact),
        _gains(exact),
        _speed_by_size(exact),
        _other_shapes(exact),
        _random_shapes(measured(record, RandomTiming, inexact=False)),
        _speed_and_error(record),
        _power(record),
        _energy(record),
    ]


def _ladder(record: Record, cards: list[CardSpeeds]) -> Chart:
    title = "Speed of each kernel, and its share of cuBLAS (* on tensor cores)"
    chart = Chart("ladder", title, "bars", Axis(RATE), [Axis(KERNEL, "category")])
    for card in cards:
        views = _views(card)
        for row in filter(lambda row: is_its_own(record, row.kernel), card.timed):
            points = [({KERNEL: row.kernel, **_timing(row)}, row.stale)]
            for view in views[row.shape]:
                chart.add(card.card, row.kernel, points, view, row.shape, share_label(record, row))
    return _main_size_first(chart)


def _gains(cards: list[CardSpeeds]) -> Chart:
    x = Axis(GAIN, dashed_at=1)
    chart = Chart("gains", "What each rung gains", "bars", x, [Axis(KERNEL, "category")])
    for card in cards:
        views = _views(card)
        for shape, column in card.columns.items():
            for gain in column.gains.values():
                point: Point = {KERNEL: gain.kernel, GAIN: gain.factor, "That rung": gain.below}
                label = f"{gain.factor:.2f} {TIMES}"
                for view in views[shape]:
                    chart.add(card.card, gain.kernel, [(point, gain.stale)], view, shape, label)
    return _main_size_first(chart)


def _speed_by_size(cards: list[CardSpeeds]) -> Chart:
    x = Axis(SIZE, "logarithmic", ticks_at_points=True)
    ys = [Axis(RATE, "logarithmic"), OVER_BASELINE]
    chart = Chart("speed_by_size", "Speed against the size of a cube", "lines", x, ys)
    return _fill(chart, cards, is_on_curve, lambda row: {SIZE: row.m})


def _other_shapes(cards: list[CardSpeeds]) -> Chart:
    title = "Speed at the other shapes"
    chart = Chart("other_shapes", title, "dots", OVER_BASELINE, [Axis(SHAPE, "category")])
    return _fill(chart, cards, lambda row: not is_on_curve(row) and row.kernel != BASELINE)


def _random_shapes(cards: list[CardSpeeds]) -> Chart:
    ys = [OVER_BASELINE, Axis(RATE, "logarithmic")]
    chart = Chart("random_shapes", "Speed at random shapes", "dots", Axis(WORK, "logarithmic"), ys)
    return _fill(chart, cards, lambda _: True, lambda row: {WORK: row.shape.flops / 1e9})


def _speed_and_error(record: Record) -> Chart:
    x, y = Axis(ERROR, "logarithmic"), Axis(RATE, "logarithmic")
    chart = Chart("speed_and_error", "Speed against error", "dots", x, [y])
    for card in measured(record, Timing):
        views = _views(card)
        # An exact result has no place on a logarithmic axis.
        for row in filter(lambda row: row.rel_error > 0, card.timed):
            for view in views[row.shape]:
                chart.add(card.card, row.kernel, [(_timing(row), row.stale)], view, row.shape)
    return _main_size_first(chart)


def _power(record: Record) -> Chart:
    title, ys = "Speed, clock and power over a long run", [RATE, *SENSORS.values()]
    chart = Chart("power", title, "lines", Axis(ELAPSED), list(map(Axis, ys)), folds_figure=False)
    for run in _long_runs(record):
        points = [(_window(window), window.stale) for window in run.windows]
        chart.add(run.card, run.kernel, points, str(run.shape), run.shape)
    return chart


def _energy(record: Record) -> Chart:
    chart = Chart("energy", "Work for each joule", "bars", Axis(THRIFT), [Axis(KERNEL, "category")])
    for run in _long_runs(record):
        if thrift := run.gflop_per_joule:
            point: Point = {KERNEL: run.kernel, THRIFT: thrift, RATE: run.gflops}
            label = f"{thrift:.0f} at {run.watts:.0f} W"
            chart.add(run.card, run.kernel, [(point, run.stale)], str(run.shape), run.shape, label)
    return chart


def _long_runs(record: Record) -> list[LongRun]:
    runs = (run for load in under_load(record) for run in load.runs)
    return sorted(runs, key=lambda run: -run.shape.flops)


def _window(row: Any) -> Point:
    sensors = {key: getattr(row, column) for column, key in SENSORS.items()}
    return {ELAPSED: row.elapsed_seconds, RATE: row.gflops, **sensors, HELD: row.throttle_reasons}


def _timing(row: Any) -> Point:
    return {
        SHAPE: str(row.shape),
        RATE: row.gflops,
        RATIO: row.vs_baseline,
        ERROR: row.rel_error,
        "Chose": row.choice,
        HELD: row.throttle_reasons,
    }


def _fill(
    chart: Chart,
    cards: list[CardSpeeds],
    wanted: Callable[[Any], bool],
    more: Callable[[Any], Point] = lambda _: {},
) -> Chart:
    """With a series for each kernel, over all its wanted rows."""
    for card in cards:
        kernels: dict[str, list[tuple[Point, bool]]] = {}
        for row in filter(wanted, card.timed):
            kernels.setdefault(row.kernel, []).append(({**more(row), **_timing(row)}, row.stale))
        for kernel, points in kernels.items():
            chart.add(card.card, kernel, points)
    return chart


def _views(card: CardSpeeds) -> dict[Shape, list[str]]:
    """The views that show each shape. The main size may differ from card to card."""
    views = {shape: [str(shape)] for shape in card.columns}
    views[card.headline.shape].append(MAIN_SIZE)
    return views


def _main_size_first(chart: Chart) -> Chart:
    chart.series.sort(key=lambda series: series.view != MAIN_SIZE)
    return chart
