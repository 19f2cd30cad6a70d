"""The bandwidth experiment: what speed follows from DRAM's, between cards otherwise alike."""

from typing import Any

from gemm_ladder.study.experiments.limits import BandwidthTiming
from gemm_ladder.study.report.analysis import comparisons
from gemm_ladder.study.report.analysis.comparisons import compare, rows_at, sound_rows, timed_cards
from gemm_ladder.study.report.analysis.speed import verdict
from gemm_ladder.study.report.results import CardInfo, Results, Summary
from gemm_ladder.study.results.rows import Timing

LEAST_BANDWIDTH_RATIO = 1.2  # so that half of the difference still lies well outside the noise


def findings(results: Results) -> dict[str, Any]:
    cold_caches = (  # these need no twin
        compare(
            *(
                rows_at(results, card, comparisons.HALF_HEADLINE, m)
                for m in (BandwidthTiming, Timing)
            )
        )
        for card in timed_cards(results)
    )
    return {"twins": find_twins(results), "cold_over_warm": list(filter(None, cold_caches))}


def find_twins(results: Results) -> list[Summary]:
    """Each card with its widest twin alone, so that the pairs are never more than the cards."""
    cards = timed_cards(results)
    found = ([pair for wide in cards if (pair := _twins(results, c, wide))] for c in cards)
    return [max(pairs, key=lambda pair: pair.ratio) for pairs in found if pairs]


def _twins(results: Results, narrow: CardInfo, wide: CardInfo) -> Summary | None:
    """If the two cards differ in DRAM bandwidth and little else."""
    probed = [gbps for card in (narrow, wide) if (gbps := _probed_gbps(results, card))]
    is_probed = len(probed) == 2
    low, high = probed if is_probed else (narrow.facts.dram_gbps, wide.facts.dram_gbps)
    is_twin = high >= LEAST_BANDWIDTH_RATIO * low > 0 and _otherwise_alike(narrow, wide)
    if not is_twin or not (conditions := _conditions(results, narrow, wide)):
        return None
    pair = Summary(kind="twins", narrow=narrow, wide=wide, conditions=conditions)
    pair.ratio, pair.is_probed = high / low, is_probed
    speeds = [speed for each in conditions.values() for speed in each.values()]

    # The best gain on the shape that is made to wait for DRAM, by the same code on both.
    controls = (speed for speed in speeds if not speed.row.shape.is_cube and not speed.tuned_apart)
    control = pair.control = max(controls, key=lambda speed: speed.factor, default=None)
    pair.control_gains = bool(control and control.verdict == "faster")
    pair.control_is_weak = bool(control and control.factor < (1 + pair.ratio) / 2)
    # If the control gains nothing and no probe did, finding no effect proves nothing.
    pair.is_blind = bool(control and not (pair.control_gains or is_probed))

    kernels = comparisons.study_kernels(results)
    half_way = (1 + (pair.control.factor if pair.control_gains else pair.ratio)) / 2
    pair.judged = [speed for speed in speeds if speed.row.shape.is_cube and speed.kernel in kernels]
    pair.followers = [s for s in pair.judged if s.verdict == "faster" and s.factor >= half_way]
    pair.supports = 2 * len(pair.followers) > len(pair.judged) or (None if pair.is_blind else False)
    return pair


def _otherwise_alike(one: CardInfo, other: CardInfo) -> bool:
    a, b = one.facts, other.facts
    watts = one.power_watts / other.power_watts if one.power_watts and other.power_watts else 1
    same_sms = (a.compute_capability, a.sm_count) == (b.compute_capability, b.sm_count)
    return same_sms and verdict(a.boost_mhz / b.boost_mhz) == verdict(watts) == "level"


def _conditions(results: Results, narrow: CardInfo, wide: CardInfo) -> dict[str, dict[str, Any]]:
    """By title: each kernel's speed on the card with more bandwidth, over that on its twin."""

    def at(shape: Any, model: type[Timing]) -> dict[str, Any]:
        return compare(*(rows_at(results, card, shape, model) for card in (wide, narrow)))

    warm = [(f"{s}, warm L2", speeds) for s in comparisons.STUDY_SIZES if (speeds := at(s, Timing))]
    shapes = dict.fromkeys(row.shape for row in sound_rows(results, wide, BandwidthTiming))
    cold = [(f"{s}, cold L2", at(s, BandwidthTiming)) for s in shapes if s.is_cube]
    thin = [(f"Thin: {s}", at(s, BandwidthTiming)) for s in shapes if not s.is_cube]
    return {title: speeds for title, speeds in warm[:1] + cold + thin if speeds}


def _probed_gbps(results: Results, card: CardInfo) -> float | None:
    """The DRAM probe's rate, if it had the card to itself."""
    row = results.ceilings(card).get("dram")
    return row.value if row and not card.was_in_use(row.run_id) else None
