"""Every kernel that was profiled: its diagnosis, and figures that compare across kernels."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from gemm_ladder.core.describe.descriptions import Level
from gemm_ladder.core.describe.precisions import FP32, PRECISIONS
from gemm_ladder.study.diagnose import metrics, pipes, warps
from gemm_ladder.study.diagnose.findings import Kind
from gemm_ladder.study.diagnose.rules import diagnose
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.results import CardInfo, Results
from gemm_ladder.study.results.rows import Counter

LONGEST_NAME = 60  # characters; templates make names of several hundred
READY = "ready"


class Launch:
    """One launch, from the rows of its counters."""

    def __init__(self, rows: list[Any]) -> None:
        self.name = _short_name(rows[0].launch_name)
        self.counters = {row.metric: row.value for row in rows}
        nanoseconds = self.counters.get(metrics.DURATION)
        self.seconds = None if nanoseconds is None else nanoseconds / 1e9
        self.diagnosis, self.busy = diagnose(self.counters), pipes.percentages(self.counters)

        # Its key in `pipes.UNITS`, or "" if none is full, or None if that cannot be told.
        found = self.diagnosis.findings.values()
        units = (f.subject for f in found if f.kind == Kind.BOUND and f.subject in pipes.UNITS)
        is_idle = any(each.kind == Kind.NO_UNIT_FULL for each in found)
        unit = self.full_unit = "" if is_idle else next(units, None)
        # A stall is of note only where no unit is full to explain it.
        self.main_findings = [each for each in found if each.kind != Kind.STALL or not unit]
        if unit == "fma" and self.busy["fma"] < pipes.FULL_PERCENT <= self.busy.get("issue", 0):
            unit = "issue"  # only the issue slots are full
        self.limiting_unit, self.limit = unit, unit and pipes.UNITS[unit].title
        self.limit_percent = self.busy.get(unit or "")

        # The percentage of a warp's time in each stall, or ready.
        cycles = warps.stall_cycles(self.counters)
        total = 0 if "stalls" in self.diagnosis.not_judged else sum(cycles.values())
        states = {READY: sum(cycles.pop(reason, 0) for reason in warps.READY)} | cycles
        self.warp_time = {state: 100 * count / total for state, count in states.items() if total}


class Profile:
    """One call of a kernel, from the rows of its counters."""

    def __init__(self, rows: list[Any]) -> None:
        row = rows[0]
        self.card, self.kernel = row.card, row.kernel
        self.dtype, self.shape, self.stale = row.dtype, row.shape, row.stale
        self.precision = PRECISIONS.get(row.dtype, FP32)
        self.launches = launches_of(sorted(rows, key=lambda row: row.launch))
        self.longest = longest(self.launches)

    def total(self, *names: str) -> float | None:
        """Of these metrics, over all the launches. None unless each has them all."""
        values = [launch.counters.get(name) for name in names for launch in self.launches]
        return None if None in values else sum(filter(None, values))

    def per_result(self, metric: str, times: float) -> float | None:
        """For each element of C."""
        total = self.total(metric)
        return None if total is None else times * total / (self.shape.m * self.shape.n)

    def loads(self, level: Level) -> float | None:
        """Values of the kernel's type, for each element of C."""
        values = self.per_result(metrics.LEVEL_BYTES[level], 1 / self.precision.element_bytes)
        return max(values - 1, 0) if values and level == "global" else values  # it has C's store


def findings(results: Results) -> dict[str, Any]:
    return {"diagnosed_profiles": profiles(results)}


@lru_cache(maxsize=4)
def profiles(results: Results) -> list[Profile]:
    """By kernel, then by card, then from small to large."""
    rows = results.rows(Counter)
    calls = grouped(rows, lambda row: (row.gpu, row.kernel, row.dtype, row.shape, row.stale))
    kernels, cards = results.in_order(row.kernel for row in rows), results.shown
    found = map(Profile, calls.values())
    return sorted(
        found, key=lambda p: (kernels.index(p.kernel), cards.index(p.card), p.shape.flops)
    )


def profiles_on(results: Results, card: CardInfo) -> list[Profile]:
    """Those of the ladder that is looked at. A card has them in one of its types."""
    wanted = card, results.precision.ladder
    return [each for each in profiles(results) if (each.card, each.precision.ladder) == wanted]


def launches_of(rows: Iterable[Any]) -> list[Launch]:
    return list(map(Launch, grouped(rows, lambda row: (row.launch, row.launch_name)).values()))


def longest(launches: list[Launch]) -> Launch:
    return max(launches, key=lambda launch: launch.seconds or 0)


def _short_name(name: str) -> str:
    short = name.removeprefix("void ").replace("(anonymous namespace)::", "")
    short = short.removeprefix("unnamed>::").partition("(")[0] or short
    if short.count("<") > short.count(">"):  # the bracket was a cast among template arguments
        short = short.partition("<")[0] or short
    return short[:LONGEST_NAME] + ("\N{HORIZONTAL ELLIPSIS}" if short[LONGEST_NAME:] else "")
