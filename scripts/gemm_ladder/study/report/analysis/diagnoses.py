"""The diagnosis of every kernel that was profiled."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from gemm_ladder.core.describe.precisions import FP32, PRECISIONS, Precision
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.diagnose import metrics, pipes
from gemm_ladder.study.diagnose.findings import Counters, Finding, Kind
from gemm_ladder.study.diagnose.rules import Diagnosis, diagnose
from gemm_ladder.study.report.results import CardInfo, Results
from gemm_ladder.study.results.rows import Counter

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
        return short[:LONGEST_NAME] + ("\N{HORIZONTAL ELLIPSIS}" if short[LONGEST_NAME:] else "")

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

    @property
    def main_findings(self) -> list[Finding]:
        """Its faults and its busiest unit, and its stall where no unit is full to explain that."""
        found = self.diagnosis.findings.values()
        return [each for each in found if each.kind != Kind.STALL or not self.full_unit]

    @property
    def limiting_unit(self) -> str | None:
        """As `full_unit`, but where only the issue slots are full, it names those."""
        unit, busy = self.full_unit, pipes.percentages(self.counters)
        if unit == "fma" and busy["fma"] < pipes.FULL_PERCENT <= busy.get("issue", 0):
            return "issue"
        return unit

    @property
    def limit(self) -> str | None:
        return self.limiting_unit and pipes.UNITS[self.limiting_unit].title

    @property
    def limit_percent(self) -> float | None:
        return pipes.percentages(self.counters).get(self.limiting_unit or "")


@dataclass(frozen=True)
class Profile:
    """One call of a kernel."""

    card: str
    kernel: str
    dtype: str
    shape: Shape
    stale: bool
    launches: list[DiagnosedLaunch]
    gpu: str

    @property
    def precision(self) -> Precision:
        return PRECISIONS.get(self.dtype, FP32)

    @property
    def longest(self) -> DiagnosedLaunch:
        return max(self.launches, key=lambda launch: launch.seconds or 0)

    def share_of(self, launch: DiagnosedLaunch) -> float | None:
        """Of the call's time."""
        nanoseconds = self.total(metrics.DURATION)
        return launch.counters[metrics.DURATION] / nanoseconds if nanoseconds else None

    def total(self, metric: str) -> float | None:
        """Over all the launches. None unless each has the metric."""
        values = [each.counters[metric] for each in self.launches if metric in each.counters]
        return sum(values) if len(values) == len(self.launches) else None

    @property
    def main_launches(self) -> list[DiagnosedLaunch]:
        times = [launch.seconds or 0 for launch in self.launches]
        least = min(MINOR_SHARE * sum(times), max(times))
        return [launch for launch in self.launches if (launch.seconds or 0) >= least]


def findings(results: Results) -> dict[str, Any]:
    return {"diagnosed_profiles": profiles(results)}


@lru_cache(maxsize=4)
def profiles(results: Results) -> list[Profile]:
    """By kernel, then by card, then from small to large."""
    places = {name: n for n, name in enumerate(results.in_order(results.tables[Counter]["kernel"]))}
    cards = [card.gpu for card in results.shown]
    found = _profiles(results)
    return sorted(found, key=lambda p: (places[p.kernel], cards.index(p.gpu), p.shape.flops))


def profiles_on(results: Results, card: CardInfo) -> list[Profile]:
    """Those of the ladder that is looked at. A card has them in one of its types."""
    wanted = card.gpu, results.precision.ladder
    return [each for each in profiles(results) if (each.gpu, each.precision.ladder) == wanted]


def _profiles(results: Results) -> Iterator[Profile]:
    calls: dict[Any, dict[Any, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for row in results.rows(Counter).to_dict("records"):
        shape = Shape(row["m"], row["n"], row["k"])
        call = calls[row["gpu"], row["kernel"], row["dtype"], shape, row["stale"]]
        call[row["launch"], row["launch_name"]][row["metric"]] = row["value"]
    for (gpu, kernel, dtype, shape, stale), call in calls.items():
        launches = [DiagnosedLaunch(name, call[number, name]) for number, name in sorted(call)]
        yield Profile(results.cards[gpu].title, kernel, dtype, shape, stale, launches, gpu)
