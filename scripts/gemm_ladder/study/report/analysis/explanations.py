"""The explanation of each kernel: its speed, whether it met its aim, and what limits it now."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gemm_ladder.core.describe.descriptions import Aim
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.diagnose.findings import Finding, Kind
from gemm_ladder.study.report.analysis.counter_tables import is_explained, kernel_as_run
from gemm_ladder.study.report.analysis.derived_metrics import (
    DERIVED_METRICS,
    DerivedMetric,
    Movement,
)
from gemm_ladder.study.report.analysis.diagnoses import Profile, profiles_on
from gemm_ladder.study.report.analysis.speed import Column, Comparison, measured
from gemm_ladder.study.report.results import CardInfo, Results
from gemm_ladder.study.results.rows import Timing


@dataclass(frozen=True)
class Shift:
    """A figure that the kernel means to move, beside that of the rung below at the same shape."""

    aim: Aim
    before: float | None
    after: float | None

    @property
    def metric(self) -> DerivedMetric:
        return DERIVED_METRICS[self.aim]

    @property
    def movement(self) -> Movement | None:
        if self.before is None or self.after is None:
            return None
        return self.metric.movement(self.before, self.after)


@dataclass(frozen=True)
class Showing:
    """A kernel on one card."""

    card: CardInfo
    kernel: Kernel
    column: Column | None  # the card's headline, or else the largest that has this kernel
    profiles: list[Profile]  # from small to large
    below: Profile | None  # the nearest lower rung, at the shape of `profile`
    ran: dict[Shape, Kernel | None]  # in each of `profiles`, where that is known
    ran_below: Kernel | None

    @property
    def speed(self) -> Any:
        return self.column.speeds.get(self.kernel.name) if self.column else None

    @property
    def gain(self) -> Comparison | None:
        return self.column.gains.get(self.kernel.name) if self.column else None

    @property
    def status(self) -> str:
        """Why it has no time. Empty if it has one, or was never tried."""
        return self.column.statuses.get(self.kernel.name, "") if self.column else ""

    @property
    def profile(self) -> Profile | None:
        return self.profiles[-1] if self.profiles else None

    @property
    def only_when_small(self) -> list[Finding]:
        """What limits the smallest profile's longest launch, and does not limit the largest's."""
        if len(self.profiles) < 2:
            return []
        small, large = self.profiles[0].longest, self.profiles[-1].longest
        known = {(each.kind, each.subject) for each in large.diagnosis.findings.values()}
        found = (each for each in small.diagnosis.findings.values() if each.kind != Kind.STALL)
        new = [each for each in found if (each.kind, each.subject) not in known]
        return [each for each in new if each.kind.is_fault] or new

    @property
    def retiled(self) -> list[tuple[str, int, int]]:
        """The tile sizes that differ from the rung below, and so share the credit for a shift."""
        ran = self.ran[self.profile.shape] if self.profile else None
        if not ran or not self.ran_below:
            return []
        before, after = self.ran_below.description, ran.description
        expressions = " ".join(after.loads_per_result.values())
        tiling = set(re.findall(r"\w+", expressions)) & before.parameters.keys()
        sizes = ((n, before.parameters[n], x) for n, x in after.parameters.items() if n in tiling)
        return [(name, old, new) for name, old, new in sizes if old != new]

    @property
    def shifts(self) -> list[Shift]:
        now, below = self.profile, self.below
        aims = ((aim, DERIVED_METRICS[aim].read) for aim in self.kernel.description.aims)
        return [Shift(aim, read(below) if below else None, read(now)) for aim, read in aims if now]

    @property
    def is_stale(self) -> bool:
        return any(each.stale for each in (self.speed, self.profile) if each)


@dataclass(frozen=True)
class Departure:
    """What another card says that the leading one does not."""

    showing: Showing
    gain: Comparison | None
    shifts: list[Shift]
    profile: Profile | None


@dataclass(frozen=True)
class Explanation:
    kernel: Kernel
    lead: Showing | None
    others: list[Showing]

    @property
    def profiled(self) -> Showing | None:
        """The leading card, unless only another has counters: many machines forbid reading them."""
        return next((each for each in (self.lead, *self.others) if each and each.profile), None)

    @property
    def departures(self) -> list[Departure]:
        found = [_departure(self.lead, other) for other in self.others if self.lead]
        return [d for d in found if d.showing.status or d.gain or d.shifts or d.profile]


def findings(results: Results) -> dict[str, Any]:
    return {"explanations": list(_explanations(results))}


def _explanations(results: Results) -> Iterator[Explanation]:
    speeds = {card.card.gpu: (card.headline, card.columns) for card in measured(results, Timing)}

    def showing(card: CardInfo, kernel: Kernel) -> Showing:
        name, column, below = kernel.name, None, None
        if card.gpu in speeds:
            headline, columns = speeds[card.gpu]
            ranked = [headline, *sorted(columns.values(), key=lambda c: -c.shape.flops)]
            column = next((c for c in ranked if name in c.speeds or name in c.statuses), None)
        calls = {(each.kernel, each.shape): each for each in profiles_on(results, card)}
        if own := [profile for profile in calls.values() if profile.kernel == name]:
            lower = results.rungs[: results.rungs.index(name)] if name in results.rungs else []
            candidates = (calls.get((rung, own[-1].shape)) for rung in reversed(lower))
            below = next(filter(None, candidates), None)
        ran = {profile.shape: kernel_as_run(results, profile) for profile in own}
        ran_below = kernel_as_run(results, below) if below else None
        return Showing(card, kernel, column, own, below, ran, ran_below)

    for kernel in filter(is_explained, results.kernels.values()):
        found = [showing(card, kernel) for card in results.shown]
        found = [each for each in found if each.column or each.profile]
        found.sort(key=lambda each: not each.speed)
        if found or kernel.name in results.rungs:
            yield Explanation(kernel, next(iter(found), None), found[1:])


def _answers(profile: Profile) -> tuple[list[Kind], str | None]:
    launch = profile.longest
    return [fault.kind for fault in launch.diagnosis.faults], launch.full_unit


def _departure(lead: Showing, other: Showing) -> Departure:
    gain, profile = other.gain, other.profile
    if gain and lead.gain and gain.verdict == lead.gain.verdict:
        gain = None
    if profile and lead.profile and _answers(profile) == _answers(lead.profile):
        profile = None
    known = {shift.metric: shift.movement for shift in lead.shifts}
    shifts = [s for s in other.shifts if s.movement not in (None, known.get(s.metric))]
    return Departure(other, gain, shifts, profile)
