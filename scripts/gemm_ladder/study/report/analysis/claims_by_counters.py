"""The evidence that profiles give on the claims."""

from collections.abc import Iterator
from typing import Any

from gemm_ladder.core.describe.kernels import BASELINE
from gemm_ladder.study.diagnose.pipes import FULL_PERCENT
from gemm_ladder.study.report.analysis.comparisons import rows_at, study_kernels
from gemm_ladder.study.report.analysis.diagnoses import Profile, profiles_on
from gemm_ladder.study.report.analysis.speed import any_stale, verdict
from gemm_ladder.study.report.results import CardInfo, Results, Summary

LEAST_SIZE = 1024  # below it a launch is too short to fill any unit


def dram_uses(results: Results, cards: list[CardInfo]) -> Iterator[Summary]:
    for card in cards:
        kernels = _largest(results, card, study_kernels(results))
        if found := [each for each in kernels if "dram" in each.longest.busy]:
            use = Summary(kind="dram_use", card=card, shape=found[0].shape, stale=any_stale(found))
            use.percents = {each.kernel: each.longest.busy["dram"] for each in found}
            use.busiest = max(use.percents, key=use.percents.get)
            use.bound = [each.kernel for each in found if each.longest.full_unit == "dram"]
            use.supports = 2 * len(use.bound) > len(found)
            yield use


def sortings(results: Results, cards: list[CardInfo]) -> Iterator[Summary]:
    """Of the plain kernels, since tensor cores have another limit."""
    for card in cards:
        strict, lenient = [], []
        for profile in _largest(results, card, [*results.plain_rungs, BASELINE]):
            launch, row = profile.longest, rows_at(results, card, profile.shape).get(profile.kernel)
            if row and row.stale == profile.stale and "fma" in launch.busy:
                is_sound = not launch.diagnosis.faults
                # The pipe itself, since issue slots can also be filled by needless instructions.
                strict.append((row, is_sound and launch.busy["fma"] >= FULL_PERCENT))
                lenient.append((row, is_sound and launch.full_unit == "fma"))
        if found := _sorting(card, strict):
            other = found.lenient = _sorting(card, lenient)  # as in the diagnoses
            found.is_fragile = bool(found.supports and other and other.supports is False)
            yield found


def _sorting(card: CardInfo, at_the_limit: list[tuple[Any, bool]]) -> Summary | None:
    """Timings, sorted into two groups by the counters alone. Each starts with its slowest."""
    ranked = sorted(at_the_limit, key=lambda pair: pair[0].vs_baseline)
    limited, inefficient = ([row for row, at in ranked if at == side] for side in (True, False))
    if not (limited and inefficient):
        return None
    found = Summary(kind="sorting", card=card, at_the_limit=limited, inefficient=inefficient)
    found.margin = limited[0].vs_baseline / inefficient[-1].vs_baseline
    found.verdict, found.stale = verdict(found.margin), any_stale(limited + inefficient)
    widest = limited[-1].vs_baseline / inefficient[0].vs_baseline
    found.supports = found.verdict != "slower" and (verdict(widest) == "faster" or None)
    return found


def _largest(results: Results, card: CardInfo, kernels: list[str]) -> list[Profile]:
    """At the largest size that the card has profiled."""
    ours = (profile for profile in profiles_on(results, card) if profile.kernel in kernels)
    found = [profile for profile in ours if min(profile.shape) >= LEAST_SIZE]
    shape = max((profile.shape for profile in found), key=lambda each: each.flops, default=None)
    return [profile for profile in found if profile.shape == shape]
