"""Charts of the counters, in the longest launch of each call. The figures have one card's."""

from collections.abc import Iterator

from gemm_ladder.diagnose import pipes
from gemm_ladder.report.record import Record
from gemm_ladder.report.surveys import Call, surveyed
from gemm_ladder.web.chart import Axis, Chart, Point

UNIT, BUSY = "Unit", "% of the unit's own peak"
STATE, TIME = "State", "% of a warp's time"


def profile_charts(record: Record) -> list[Chart]:
    x, y = Axis(BUSY, dashed_at=pipes.FULL_PERCENT), Axis(UNIT, "category")
    units = Chart("unit_use", "How busy each unit is", "dots", x, [y], folds_figure=False)
    x, y = Axis(TIME), Axis(STATE, "category")
    stalls = Chart("stalls", "What warps wait for", "dots", x, [y], folds_figure=False)
    cards = surveyed(record)
    # What is notable on one card is shown for all, or a gap would look like a missing counter.
    readers = [
        (units, _units, list(dict.fromkeys(unit for card in cards for unit in card.units))),
        (stalls, _states, list(dict.fromkeys(state for card in cards for state in card.states))),
    ]
    for card in cards:
        for survey in reversed(card.surveys):  # the largest is the first view
            for call in survey.calls:
                launch, stale = call.profile.longest.name, call.profile.stale
                for chart, read, notable in readers:
                    points = [({**point, "Launch": launch}, stale) for point in read(call, notable)]
                    chart.add(card.card, call.kernel, points, str(survey.shape), survey.shape)
    return [units, stalls]


def _units(call: Call, notable: list[str]) -> Iterator[Point]:
    for unit in filter(call.busy.__contains__, notable):
        yield {UNIT: pipes.UNITS[unit].title.removeprefix("the "), BUSY: call.busy[unit]}


def _states(call: Call, notable: list[str]) -> Iterator[Point]:
    for state in filter(call.warp_time.__contains__, notable):
        yield {STATE: state, TIME: call.warp_time[state]}
