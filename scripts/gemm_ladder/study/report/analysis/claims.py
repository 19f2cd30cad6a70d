"""The published study's five claims, each put to our own measurements and no others."""

import statistics
from collections.abc import Iterator
from typing import Any

from gemm_ladder.core.describe.kernels import BASELINE
from gemm_ladder.core.describe.shapes import HEADLINE
from gemm_ladder.study.report.analysis import Summary, comparisons
from gemm_ladder.study.report.analysis.bandwidth import find_twins
from gemm_ladder.study.report.analysis.claims_by_counters import dram_uses, sortings
from gemm_ladder.study.report.analysis.comparisons import HALF_HEADLINE, compare, rows_at, rung
from gemm_ladder.study.report.analysis.power import under_load
from gemm_ladder.study.report.analysis.sm_shares import smallest_parts
from gemm_ladder.study.report.analysis.speed import any_stale, verdict
from gemm_ladder.study.report.analysis.verdicts import best_evidence, claim
from gemm_ladder.study.report.results import CardInfo, Results

UNTILED_RUNG = 2
TILED_RUNGS = (5, 4, 3)  # in registers, and in shared memory alone
SMALL_SHARE = 0.5  # of the largest card's figure, for another card to be a proxy for a mobile one


def findings(results: Results) -> dict[str, Any]:
    cards, twins = comparisons.timed_cards(results), find_twins(results)
    mobile, others = [c for c in cards if c.is_mobile], [c for c in cards if not c.is_mobile]
    top = rung(results, comparisons.STUDY_TOP_RUNG)

    def lesser(some: list[CardInfo], share: float, fact: str) -> Iterator[tuple[Any, Any]]:
        """Each that has under `share` of what the greatest card that is not mobile has, with it."""
        greatest = max(others, key=lambda card: getattr(card.facts, fact), default=None)
        most = getattr(greatest.facts, fact) if greatest else 0
        return ((card, greatest) for card in some if getattr(card.facts, fact) < share * most)

    def gaps(some: list[CardInfo], share: float) -> Iterator[Summary | None]:
        return (_contrast(results, pair, top, BASELINE) for pair in lesser(some, share, "sm_count"))

    smaller_narrows_the_gap = best_evidence(
        mobile=gaps(mobile, 1),
        smaller_card=gaps(others, SMALL_SHARE),
        sm_share=(part.kernels.get(top) for part in smallest_parts(results)),
    )
    desktop_scales = best_evidence(desktop=(_in_bursts(results, card, top) for card in others))
    mobile_drops = best_evidence(
        mobile=(_in_bursts(results, card, top) for card in mobile),
        throttled=(_at_its_limit(load, top) for load in under_load(results)),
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
        "dram_uses_of": lambda some: list(dram_uses(results, some)),
        "mobile_cards": mobile,
        "mobile_models": [c for c in results.cards.values() if c.is_mobile and not c.label],
    }


def _in_bursts(results: Results, card: CardInfo, top: str) -> Summary | None:
    pairs = compare(rows_at(results, card, HEADLINE), rows_at(results, card, HALF_HEADLINE))
    leaders = [pairs[name] for name in (top, BASELINE) if name in pairs]
    factors = {pair.kernel: pair.factor for pair in leaders}
    return _scaling(card, factors, any_stale(leaders), should_drop=card.is_mobile)


def _at_its_limit(load: Summary, top: str) -> Summary | None:
    """The claim's best case: only the larger size lasts long enough to be throttled."""
    bursts = {run.kernel: run.burst_gflops for run in load.runs if run.shape == HALF_HEADLINE}
    held = [r for r in load.runs if r.shape == HEADLINE and r.is_throttled and r.kernel in bursts]
    held = [run for run in held if run.kernel in (top, BASELINE)] or held
    factors = {run.kernel: run.gflops / bursts[run.kernel] for run in held}
    return _scaling(load.card, factors, any_stale(held), should_drop=True)


def _scaling(
    card: CardInfo, factors: dict[str, float], stale: bool, should_drop: bool
) -> Summary | None:
    """`factors` has each kernel's speed at the headline size over that at half of it."""
    if not factors:
        return None
    change = verdict(mean := statistics.geometric_mean(factors.values()))
    figures = {"card": card, "factors": factors, "mean": mean, "change": change, "stale": stale}
    return Summary(kind="scaling", supports=(change == "slower") == should_drop, **figures)


def _tiling(results: Results, cards: tuple[Any, Any], is_blind: bool = False) -> Summary | None:
    """The highest rung that both cards run alike, or its tuning would count too."""
    untiled = rung(results, UNTILED_RUNG)
    found = (_contrast(results, cards, rung(results, n), untiled, is_blind) for n in TILED_RUNGS)
    return min(filter(None, found), key=lambda contrast: contrast.tuned_apart, default=None)


def _contrast(
    results: Results, cards: tuple[Any, Any], kernel: str, below: str, is_blind: bool = False
) -> Summary | None:
    """One kernel's speed over another's, on a lesser card and on a greater one."""
    for shape in comparisons.STUDY_SIZES:
        pairs = compare(*(rows_at(results, card, shape) for card in cards))
        # The baseline needs no row: it was timed in turns with the kernel.
        if kernel in pairs and (below in pairs or below == BASELINE):
            high, low = pairs[kernel], None if below == BASELINE else pairs[below]
            on_lesser = high.row.gflops / low.row.gflops if low else high.row.vs_baseline
            on_greater = high.over.gflops / low.over.gflops if low else high.over.vs_baseline
            change = verdict(on_lesser / on_greater)
            return Summary(
                kind="contrast",
                lesser=cards[0],
                greater=cards[1],
                shape=shape,
                kernel=kernel,
                below=below,
                on_lesser=on_lesser,
                on_greater=on_greater,
                change=change,
                stale=any_stale((high, low)),
                tuned_apart=high.tuned_apart,
                supports=change == "faster" or (None if is_blind else False),
            )
    return None
