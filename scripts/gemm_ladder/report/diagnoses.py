"""The diagnosis of every kernel that was profiled."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gemm_ladder.describe.shapes import Shape
from gemm_ladder.diagnose import metrics, pipes
from gemm_ladder.diagnose.findings import Counters, Kind
from gemm_ladder.diagnose.rules import Diagnosis, diagnose
from gemm_ladder.report.record import Record
from gemm_ladder.results.rows import Counter

MINOR_SHARE = 0.1  # of a call's time: such a launch stays off the main page
LONGEST_NAME = 60  # characters; templates make names of several hundred


@dataclass(frozen=True)
class DiagnosedLaunch:
    full_name: str
    counters: Counters

    @property
    def name(self) -> str:
        short = self.full_name.removeprefix("void ").replace("(anonymous namespace)::", "")
        short = short.removeprefix("unnamed>::").partition("(")[0] or short
        if short.count("<") > short.count(">"):  # the bracket was a cast among template arguments
            short = short.partition("<")[0] or short
        return (
            short
            if len(short) <= LONGEST_NAME
            else short[:LONGEST_NAME] + "\N{HORIZONTAL ELLIPSIS}"
        )

    @property
    def seconds(self) -> float | None:
        nanoseconds = self.counters.get(metrics.DURATION)
        return None if nanoseconds is None else nanoseconds / 1e9

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return diagnose(self.counters)

    @property
    def full_unit(self) -> str | None:
        """Its key in `pipes.UNITS`, or "" if none is full, or None if that cannot be told."""
        for finding in self.diagnosis.findings.values():
            if finding.kind == Kind.NO_UNIT_FULL:
                return ""
            if finding.kind == Kind.BOUND and finding.subject in pipes.UNITS:
                return finding.subject
        return None


@dataclass(frozen=True)
class Profile:
    """One call of a kernel."""

    card: str
    kernel: str
    dtype: str
    shape: Shape
    stale: bool
    launches: list[DiagnosedLaunch]

    @property
    def main_launches(self) -> list[DiagnosedLaunch]:
        times = [launch.seconds or 0 for launch in self.launches]
        least = min(MINOR_SHARE * sum(times), max(times))
        return [launch for launch in self.launches if (launch.seconds or 0) >= least]


@dataclass(frozen=True)
class Agreement:
    """A launch, and the cards on which it gets the same answers."""

    profiles: list[Profile]
    launches: list[DiagnosedLaunch]

    @property
    def cards(self) -> list[str]:
        return list(dict.fromkeys(profile.card for profile in self.profiles))

    @property
    def unit_title(self) -> str | None:
        unit = self.launches[0].full_unit
        return pipes.UNITS[unit].title if unit else unit

    @property
    def unit_percents(self) -> list[int]:
        """The lowest and the highest among the cards, or one figure if they round alike."""
        unit = self.launches[0].full_unit
        found = [round(pipes.percentages(x.counters)[unit]) for x in self.launches if unit]
        return sorted({min(found), max(found)}) if found else []


def findings(record: Record) -> dict[str, Any]:
    places = {name: n for n, name in enumerate(record.in_order(record.tables[Counter]["kernel"]))}
    profiles = sorted(_profiles(record), key=lambda p: (places[p.kernel], p.card, p.shape.flops))
    return {"diagnosed_profiles": profiles, "diagnosed_alike": _agreements(profiles)}


def _profiles(record: Record) -> Iterator[Profile]:
    calls: dict[Any, dict[Any, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for row in record.table(Counter.table).to_dict("records"):
        shape = Shape(row["m"], row["n"], row["k"])
        call = calls[row["card"], row["kernel"], row["dtype"], shape, row["stale"]]
        call[row["launch"], row["launch_name"]][row["metric"]] = row["value"]
    for (card, kernel, dtype, shape, stale), call in calls.items():
        launches = [DiagnosedLaunch(name, call[number, name]) for number, name in sorted(call)]
        yield Profile(card, kernel, dtype, shape, stale, launches)


def _agreements(profiles: list[Profile]) -> list[Agreement]:
    """For each kernel's largest profile on each card."""
    largest = {(p.kernel, p.dtype, p.card): p for p in profiles}
    groups: dict[object, Agreement] = {}
    for profile in largest.values():
        for launch in profile.main_launches:
            found = launch.diagnosis
            # The baseline's one launch has another name on every architecture.
            part = launch.name if len(profile.launches) > 1 else ""
            call = (profile.kernel, profile.dtype, profile.shape, profile.stale, part)
            answers = (*(f.kind for f in found.faults), launch.full_unit, *found.not_judged)
            group = groups.setdefault((call, answers, found.advice), Agreement([], []))
            group.profiles.append(profile)
            group.launches.append(launch)
    return list(groups.values())
