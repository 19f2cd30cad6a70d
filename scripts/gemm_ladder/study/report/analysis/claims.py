"""The published study's five claims, each put to our own measurements and no others.

docs/experiments.md says how evidence becomes a verdict. A witness has a `kind`, which names its
template in parts/evidence, and `supports`, which is None if its figures allow neither answer.
"""

import statistics
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import Any

from gemm_ladder.core.describe.kernels import BASELINE
from gemm_ladder.core.describe.shapes import HEADLINE
from gemm_ladder.study.diagnose.pipes import FULL_PERCENT
from gemm_ladder.study.report.analysis import comparisons
from gemm_ladder.study.report.analysis.comparisons import (
    HALF_HEADLINE,
    compare,
    rows_at,
    rung,
    study_kernels,
)
from gemm_ladder.study.report.analysis.diagnoses import Profile, profiles_on
from gemm_ladder.study.report.analysis.limits import find_twins, long_runs, sm_parts
from gemm_ladder.study.report.analysis.speed import any_stale, verdict
from gemm_ladder.study.report.results import CardInfo, Results, Summary

UNTILED_RUNG = 2
TILED_RUNGS = (5, 4, 3)  # in registers, and in shared memory alone
SMALL_SHARE = 0.5  # of the largest card's figure, for another card to be a proxy for a mobile one
PROXIES = ("smaller_card", "sm_share", "throttled", "twins", "other_counters")

Pair = tuple[Any, Any]  # a lesser card and a greater one

LEAST_SIZE = 1024  # below it a launch is too short to fill any unit


class Answer(StrEnum):
    HOLDS = "holds"
    FAILS = "does not hold"
    UNKNOWN = "cannot be told from the measured cards"


def findings(results: Results) -> dict[str, Any]:
    cards, twins = comparisons.timed_cards(results), find_twins(results)
    mobile, others = [c for c in cards if c.is_mobile], [c for c in cards if not c.is_mobile]
    top = rung(results, comparisons.STUDY_TOP_RUNG)

    def lesser(some: list[CardInfo], share: float, fact: str) -> Iterator[Pair]:
        """Each that has under `share` of what the greatest card that is not mobile has, with it."""
        greatest = max(others, key=lambda card: getattr(card.facts, fact), default=None)
        most = getattr(greatest.facts, fact) if greatest else 0
        return ((card, greatest) for card in some if getattr(card.facts, fact) < share * most)

    def gaps(some: list[CardInfo], share: float) -> Iterator[Summary | None]:
        return (_contrast(results, pair, top, BASELINE) for pair in lesser(some, share, "sm_count"))

    smaller_narrows_the_gap = best_evidence(
        mobile=gaps(mobile, 1),
        smaller_card=gaps(others, SMALL_SHARE),
        sm_share=(next(sm_parts(results, card), {}).get(top) for card in cards),
    )
    desktop_scales = best_evidence(desktop=(_in_bursts(results, card, top) for card in others))
    mobile_drops = best_evidence(
        mobile=(_in_bursts(results, card, top) for card in mobile),
        throttled=(_at_its_limit(long_runs(results, card), top) for card in results.shown),
    )
    bandwidth_binds = best_evidence(
        mobile=dram_uses(results, mobile),
        twins=(pair for pair in twins if pair.judged),
        other_counters=dram_uses(results, others),
    )
    tiling_helps_most = best_evidence(
        mobile=(_tiling(results, pair) for pair in lesser(mobile, 1, "dram_gbps")),
        twins=(_tiling(results, (pair.narrow, pair.wide), pair.is_blind) for pair in twins),
        smaller_card=(_tiling(results, pair) for pair in lesser(others, SMALL_SHARE, "dram_gbps")),
    )
    return {
        "claims": [
            claim(1, smaller_narrows_the_gap),
            claim(2, desktop_scales, mobile_drops),
            claim(3, bandwidth_binds),
            claim(4, tiling_helps_most),
            claim(5, best_evidence(profiles=sortings(results, cards)), is_about_mobile=False),
        ],
        "mobile_cards": mobile,
        "mobile_models": [c for c in results.cards.values() if c.is_mobile and not c.label],
    }


def best_evidence(**by_basis: Iterable[Summary | None]) -> Summary:
    """On the first basis that was measured, so a proxy never outvotes the card it stands for."""
    for basis, found in by_basis.items():  # a key of `bases` in parts/claim_words.md.j2
        if witnesses := list(filter(None, found)):
            votes = {each.supports for each in witnesses} - {None}
            return Summary(basis=basis, witnesses=witnesses, kind=witnesses[0].kind, votes=votes)
    return Summary(witnesses=[], votes=set())


def claim(number: int, *parts: Summary, is_about_mobile: bool = True) -> Summary:
    """All its parts must hold."""
    votes = [part.votes for part in parts]
    holds = all(each == {True} for each in votes)
    bases = [part.basis for part in parts if part.witnesses]
    witnesses = (each for part in parts for each in part.witnesses)
    return Summary(
        number=number,
        parts=parts,
        bases=bases,
        answer=Answer.HOLDS if holds else Answer.FAILS if {False} in votes else Answer.UNKNOWN,
        is_untested=is_about_mobile and "mobile" not in bases,  # `answer` is then the proxy's
        on_proxy=any(basis in PROXIES for basis in bases),
        is_disputed={True, False} in votes,
        is_fragile=holds and any(getattr(each, "is_fragile", False) for each in witnesses),
        lacks_rows=len(bases) < len(parts),
    )


def _in_bursts(results: Results, card: CardInfo, top: str) -> Summary | None:
    pairs = compare(rows_at(results, card, HEADLINE), rows_at(results, card, HALF_HEADLINE))
    leaders = [pairs[name] for name in (top, BASELINE) if name in pairs]
    factors = {pair.kernel: pair.factor for pair in leaders}
    return _scaling(card, factors, any_stale(leaders), card.is_mobile) if factors else None


def _at_its_limit(runs: list[Summary], top: str) -> Summary | None:
    """The claim's best case: only the larger size lasts long enough to be throttled."""
    bursts = {run.kernel: run.burst_gflops for run in runs if run.shape == HALF_HEADLINE}
    held = [
        r for r in runs if r.shape == HEADLINE and r.throttled_share > 0.5 and r.kernel in bursts
    ]
    held = [run for run in held if run.kernel in (top, BASELINE)] or held
    factors = {run.kernel: run.gflops / bursts[run.kernel] for run in held}
    return _scaling(held[0].card, factors, any_stale(held), should_drop=True) if held else None


def _scaling(card: CardInfo, factors: dict[str, float], stale: bool, should_drop: bool) -> Summary:
    """`factors` has each kernel's speed at the headline size over that at half of it."""
    mean = statistics.geometric_mean(factors.values())
    found = Summary(kind="scaling", card=card, factors=factors, mean=mean, stale=stale)
    found.change, found.supports = verdict(mean), (verdict(mean) == "slower") == should_drop
    return found


def _tiling(results: Results, cards: Pair, is_blind: bool = False) -> Summary | None:
    """The highest rung that both cards run alike, or its tuning would count too."""
    untiled, tiled = rung(results, UNTILED_RUNG), (rung(results, n) for n in TILED_RUNGS)
    found = filter(None, (_contrast(results, cards, name, untiled) for name in tiled))
    if (best := min(found, key=lambda contrast: contrast.tuned_apart, default=None)) and is_blind:
        best.supports = best.supports or None
    return best


def _contrast(results: Results, cards: Pair, kernel: str, below: str) -> Summary | None:
    """One kernel's speed over another's, on a lesser card and on a greater one."""
    for shape in comparisons.STUDY_SIZES:
        pairs = compare(*(rows_at(results, card, shape) for card in cards))
        # The baseline needs no row: it was timed in turns with the kernel.
        if kernel in pairs and (below in pairs or below == BASELINE):
            high, low = pairs[kernel], None if below == BASELINE else pairs[below]
            found = Summary(kind="contrast", shape=shape, kernel=kernel, below=below)
            found.lesser, found.greater = cards
            found.on_lesser = high.row.gflops / low.row.gflops if low else high.row.vs_baseline
            found.on_greater = high.over.gflops / low.over.gflops if low else high.over.vs_baseline
            found.change = verdict(found.on_lesser / found.on_greater)
            found.stale, found.tuned_apart = any_stale((high, low)), high.tuned_apart
            found.supports = found.change == "faster"
            return found
    return None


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
