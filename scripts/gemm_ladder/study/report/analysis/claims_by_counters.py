"""The evidence that profiles give on the claims."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from gemm_ladder.core.describe.kernels import BASELINE
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.diagnose import pipes
from gemm_ladder.study.report.analysis.comparisons import rows_at, study_kernels
from gemm_ladder.study.report.analysis.diagnoses import Profile, profiles_on
from gemm_ladder.study.report.analysis.speed import Verdict, verdict
from gemm_ladder.study.report.results import CardInfo, Results

LEAST_SIZE = 1024  # below it a launch is too short to fill any unit


@dataclass(frozen=True)
class Limits:
    shape: Shape
    rungs: dict[str, int]  # how many fill each unit, under its title; the commonest first
    dram_percent: float  # the most that any of them uses


@dataclass(frozen=True)
class DramUse:
    card: CardInfo
    shape: Shape
    percents: dict[str, float]  # of DRAM's peak, by kernel
    bound: list[str]  # the kernels whose full unit is DRAM
    stale: bool

    @property
    def busiest(self) -> str:
        return max(self.percents, key=self.percents.__getitem__)

    @property
    def supports(self) -> bool:
        return 2 * len(self.bound) > len(self.percents)


@dataclass(frozen=True)
class Sorting:
    """Timings, sorted into two groups by the counters alone. Each starts with its slowest."""

    card: CardInfo
    at_the_limit: list[Any]  # no fault, and a full FMA pipe
    inefficient: list[Any]
    lenient: "Sorting | None" = None  # with full issue slots as a limit too, as in the diagnoses

    @property
    def margin(self) -> float:
        return float(self.at_the_limit[0].vs_baseline / self.inefficient[-1].vs_baseline)

    @property
    def verdict(self) -> Verdict:
        return verdict(self.margin)

    @property
    def is_fragile(self) -> bool:
        """Whether the other way to sort would have refuted what this one supports."""
        return bool(self.supports and self.lenient and self.lenient.supports is False)

    @property
    def stale(self) -> bool:
        return any(row.stale for row in (*self.at_the_limit, *self.inefficient))

    @property
    def supports(self) -> bool | None:
        if self.verdict == "slower":
            return False
        widest = self.at_the_limit[-1].vs_baseline / self.inefficient[0].vs_baseline
        return verdict(widest) == "faster" or None


def findings(results: Results) -> dict[str, Any]:
    return {"limits_by_card": {card.gpu: _limits(results, card) for card in results.shown}}


def _limits(results: Results, card: CardInfo) -> Limits | None:
    found = _largest(results, card, results.rungs)
    counts = Counter(filter(None, (profile.longest.limit for profile in found)))
    dram = (pipes.percentages(each.longest.counters).get("dram", math.nan) for each in found)
    return Limits(found[0].shape, dict(counts.most_common()), max(dram)) if counts else None


def dram_uses(results: Results, cards: list[CardInfo]) -> Iterator[DramUse]:
    for card in cards:
        percents, bound, stale = {}, [], False
        for profile in _largest(results, card, study_kernels(results)):
            launch = profile.longest
            if (percent := pipes.percentages(launch.counters).get("dram")) is not None:
                percents[profile.kernel], stale = percent, stale or profile.stale
                bound += [profile.kernel] if launch.full_unit == "dram" else []
        if percents:
            yield DramUse(card, profile.shape, percents, bound, stale)


def sortings(results: Results, cards: list[CardInfo]) -> Iterator[Sorting]:
    """Of the plain kernels, since tensor cores have another limit."""
    for card in cards:
        strict, lenient = [], []
        for profile in _largest(results, card, [*results.plain_rungs, BASELINE]):
            launch = profile.longest
            row = rows_at(results, card, profile.shape).get(profile.kernel)
            fma, sound = pipes.percentages(launch.counters).get("fma"), not launch.diagnosis.faults
            if row and row.stale == profile.stale and fma is not None:
                # The pipe itself, since issue slots can also be filled by needless instructions.
                strict.append((row, sound and fma >= pipes.FULL_PERCENT))
                lenient.append((row, sound and launch.full_unit == "fma"))
        if sorting := _sorted(card, strict):
            yield replace(sorting, lenient=_sorted(card, lenient))


def _sorted(card: CardInfo, at_the_limit: list[tuple[Any, bool]]) -> Sorting | None:
    ranked = sorted(at_the_limit, key=lambda pair: pair[0].vs_baseline)
    limited, inefficient = ([row for row, at in ranked if at == side] for side in (True, False))
    return Sorting(card, limited, inefficient) if limited and inefficient else None


def _largest(results: Results, card: CardInfo, kernels: list[str]) -> list[Profile]:
    """At the largest size that the card has profiled."""
    ours = (profile for profile in profiles_on(results, card) if profile.kernel in kernels)
    found = [profile for profile in ours if min(profile.shape) >= LEAST_SIZE]
    shape = max((profile.shape for profile in found), key=lambda each: each.flops, default=None)
    return [profile for profile in found if profile.shape == shape]
