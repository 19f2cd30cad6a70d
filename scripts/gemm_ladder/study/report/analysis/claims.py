"""The published study's five claims, each put to our own measurements and no others."""

import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from gemm_ladder.core.describe.kernels import BASELINE
from gemm_ladder.core.describe.shapes import HEADLINE, Shape
from gemm_ladder.study.report.analysis.bandwidth import find_twins
from gemm_ladder.study.report.analysis.claims_by_counters import dram_uses, sortings
from gemm_ladder.study.report.analysis.comparisons import (
    HALF_HEADLINE,
    STUDY_SIZES,
    STUDY_TOP_RUNG,
    compare,
    rows_at,
    rung,
    timed_cards,
)
from gemm_ladder.study.report.analysis.power import CardUnderLoad, under_load
from gemm_ladder.study.report.analysis.sm_shares import smallest_parts
from gemm_ladder.study.report.analysis.speed import Verdict, verdict
from gemm_ladder.study.report.analysis.verdicts import Claim, best_evidence
from gemm_ladder.study.report.results import CardInfo, Results

UNTILED_RUNG = 2
TILED_RUNGS = (5, 4, 3)  # in registers, and in shared memory alone
SMALL_SHARE = 0.5  # of the largest card's figure, for another card to be a proxy for a mobile one


@dataclass(frozen=True)
class Contrast:
    """One kernel's speed over another's, on a lesser card and on a greater one."""

    lesser: CardInfo
    greater: CardInfo
    shape: Shape
    kernel: str
    below: str
    on_lesser: float
    on_greater: float
    stale: bool
    tuned_apart: bool
    is_blind: bool = False

    @property
    def change(self) -> Verdict:
        return verdict(self.on_lesser / self.on_greater)

    @property
    def supports(self) -> bool | None:
        return self.change == "faster" or (None if self.is_blind else False)


@dataclass(frozen=True)
class Scaling:
    """Each kernel's speed at the headline size over that at half of it."""

    card: CardInfo
    factors: dict[str, float]
    should_drop: bool
    stale: bool

    @property
    def mean(self) -> float:
        return statistics.geometric_mean(self.factors.values())

    @property
    def change(self) -> Verdict:
        return verdict(self.mean)

    @property
    def supports(self) -> bool:
        return (self.change == "slower") == self.should_drop


def findings(results: Results) -> dict[str, Any]:
    cards = timed_cards(results)
    mobile, others = [c for c in cards if c.is_mobile], [c for c in cards if not c.is_mobile]
    return {
        "claims": [
            _smaller_narrows_the_gap(results, mobile, others),
            _mobile_drops_at_the_largest_size(results, mobile, others),
            _bandwidth_binds_the_mobile_card(results, mobile, others),
            _tiling_helps_most_where_bandwidth_is_short(results, mobile, others),
            Claim(5, [best_evidence(profiles=sortings(results, cards))], is_about_mobile=False),
        ],
        "dram_uses_of": lambda some: list(dram_uses(results, some)),
        "mobile_cards": mobile,
        "mobile_models": [c for c in results.cards.values() if c.is_mobile and not c.label],
    }


def _smaller_narrows_the_gap(
    results: Results, mobile: list[CardInfo], others: list[CardInfo]
) -> Claim:
    top = rung(results, STUDY_TOP_RUNG)

    def against_the_largest(cards: list[CardInfo], share: float) -> Iterable[Contrast | None]:
        pairs = _lesser_than(cards, others, share, lambda card: card.facts.sm_count)
        return (_contrast(results, *pair, top, BASELINE) for pair in pairs)

    evidence = best_evidence(
        mobile=against_the_largest(mobile, 1),
        smaller_card=against_the_largest(others, SMALL_SHARE),
        sm_share=(part.kernels.get(top) for part in smallest_parts(results)),
    )
    return Claim(1, [evidence])


def _mobile_drops_at_the_largest_size(
    results: Results, mobile: list[CardInfo], others: list[CardInfo]
) -> Claim:
    leaders = (rung(results, STUDY_TOP_RUNG), BASELINE)

    def in_bursts(card: CardInfo) -> Scaling | None:
        pairs = compare(rows_at(results, card, HEADLINE), rows_at(results, card, HALF_HEADLINE))
        factors = {name: pairs[name].factor for name in leaders if name in pairs}
        stale = any(pairs[name].stale for name in factors)
        return Scaling(card, factors, card.is_mobile, stale) if factors else None

    def at_its_limit(load: CardUnderLoad) -> Scaling | None:
        """The claim's best case: only the larger size lasts long enough to be throttled."""
        bursts = {run.kernel: run for run in load.runs if run.shape == HALF_HEADLINE}
        held = [r for r in load.runs if r.shape == HEADLINE and r.is_throttled]
        held = [run for run in held if run.kernel in bursts]
        held = [run for run in held if run.kernel in leaders] or held
        factors = {run.kernel: run.gflops / bursts[run.kernel].burst_gflops for run in held}
        return Scaling(load.card, factors, True, any(r.stale for r in held)) if held else None

    scales = best_evidence(desktop=map(in_bursts, others))
    throttled = map(at_its_limit, under_load(results))
    return Claim(2, [scales, best_evidence(mobile=map(in_bursts, mobile), throttled=throttled)])


def _bandwidth_binds_the_mobile_card(
    results: Results, mobile: list[CardInfo], others: list[CardInfo]
) -> Claim:
    evidence = best_evidence(
        mobile=dram_uses(results, mobile),
        twins=(pair for pair in find_twins(results) if pair.judged),
        other_counters=dram_uses(results, others),
    )
    return Claim(3, [evidence])


def _tiling_helps_most_where_bandwidth_is_short(
    results: Results, mobile: list[CardInfo], others: list[CardInfo]
) -> Claim:
    def tiling(lesser: CardInfo, greater: CardInfo) -> Contrast | None:
        """The highest rung that both cards run alike, or its tuning would count too."""
        untiled, tiled = rung(results, UNTILED_RUNG), (rung(results, n) for n in TILED_RUNGS)
        found = filter(None, (_contrast(results, lesser, greater, k, untiled) for k in tiled))
        return min(found, key=lambda contrast: contrast.tuned_apart, default=None)

    def against_the_widest(cards: list[CardInfo], share: float) -> Iterable[Contrast | None]:
        pairs = _lesser_than(cards, others, share, lambda card: card.facts.dram_gbps)
        return (tiling(*pair) for pair in pairs)

    twins = (
        replace(found, is_blind=pair.is_blind)
        for pair in find_twins(results)
        if (found := tiling(pair.narrow, pair.wide))
    )
    evidence = best_evidence(
        mobile=against_the_widest(mobile, 1),
        twins=twins,
        smaller_card=against_the_widest(others, SMALL_SHARE),
    )
    return Claim(4, [evidence])


def _lesser_than(
    cards: list[CardInfo], rivals: list[CardInfo], share: float, figure: Callable[[CardInfo], float]
) -> list[tuple[CardInfo, CardInfo]]:
    """Each card that has under `share` of the greatest rival's figure, with that rival."""
    greatest = max(rivals, key=figure, default=None)
    return [(c, greatest) for c in cards if greatest and figure(c) < share * figure(greatest)]


def _contrast(
    results: Results, lesser: CardInfo, greater: CardInfo, kernel: str, below: str
) -> Contrast | None:
    for shape in STUDY_SIZES:
        pairs = compare(rows_at(results, lesser, shape), rows_at(results, greater, shape))
        # The baseline needs no row: it was timed in turns with the kernel.
        if kernel in pairs and (below in pairs or below == BASELINE):
            high, low = pairs[kernel], None if below == BASELINE else pairs[below]
            on_lesser = high.row.gflops / low.row.gflops if low else high.row.vs_baseline
            on_greater = high.over.gflops / low.over.gflops if low else high.over.vs_baseline
            stale = high.stale or bool(low and low.stale)
            figures = (on_lesser, on_greater, stale, high.tuned_apart)
            return Contrast(lesser, greater, shape, kernel, below, *figures)
    return None
