"""The bandwidth experiment: what speed follows from DRAM's, between cards otherwise alike."""

from collections.abc import Iterator
from typing import Any

from gemm_ladder.study.experiments.limits import BandwidthTiming
from gemm_ladder.study.report.analysis import Summary, comparisons
from gemm_ladder.study.report.analysis.comparisons import compare, rows_at, sound_rows, timed_cards
from gemm_ladder.study.report.analysis.speed import verdict
from gemm_ladder.study.report.results import CardInfo, Results
from gemm_ladder.study.results.rows import Timing

LEAST_BANDWIDTH_RATIO = 1.2  # so that half of the difference still lies well outside the noise


def findings(results: Results) -> dict[str, Any]:
    return {"twins": find_twins(results), "cold_caches": list(_cold_caches(results))}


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
    ratio, kernels = high / low, comparisons.study_kernels(results)
    speeds = [speed for each in conditions.values() for speed in each.values()]
    judged = [speed for speed in speeds if speed.row.shape.is_cube and speed.kernel in kernels]
    # The best gain on the shape that is made to wait for DRAM, by the same code on both.
    controls = (speed for speed in speeds if not speed.row.shape.is_cube and not speed.tuned_apart)
    control = max(controls, key=lambda speed: speed.factor, default=None)
    control_gains = control is not None and control.verdict == "faster"
    half_way = (1 + (control.factor if control and control_gains else ratio)) / 2
    followers = [s for s in judged if s.verdict == "faster" and s.factor >= half_way]
    # If the control gains nothing and no probe did, finding no effect proves nothing.
    is_blind = control is not None and not (control_gains or is_probed)
    return Summary(
        kind="twins",
        narrow=narrow,
        wide=wide,
        ratio=ratio,
        is_probed=is_probed,
        l2_mib=[narrow.l2_mib, wide.l2_mib],
        conditions=conditions,
        tuned_apart=list(dict.fromkeys(speed.kernel for speed in speeds if speed.tuned_apart)),
        judged=judged,
        followers=followers,
        control=control,
        control_gains=control_gains,
        control_is_weak=control is not None and control.factor < (1 + ratio) / 2,
        is_blind=is_blind,
        supports=2 * len(followers) > len(judged) or (None if is_blind or not judged else False),
    )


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
    cold = [
        (f"{shape}, cold L2" if shape.is_cube else f"Thin: {shape}", speeds)
        for shape in sorted(
            sound_rows(results, wide.gpu, BandwidthTiming), key=lambda s: not s.is_cube
        )
        if (speeds := at(shape, BandwidthTiming))
    ]
    return dict(warm[:1] + cold)


def _cold_caches(results: Results) -> Iterator[Summary]:
    """What needs no twin: one card with its L2 kept cold."""
    for card in timed_cards(results):
        size, shapes = comparisons.HALF_HEADLINE, sound_rows(results, card.gpu, BandwidthTiming)
        cold, warm = (rows_at(results, card, size, model) for model in (BandwidthTiming, Timing))
        over_warm = sorted(compare(cold, warm).values(), key=lambda each: each.factor)
        controls = (row for shape, rows in shapes.items() if not shape.is_cube for row in rows)
        control = max(controls, key=lambda row: row.gflops, default=None)
        if over_warm or control:
            yield Summary(
                card=card,
                over_warm=over_warm,
                control=control,
                # Counting each matrix once, which is the least that can have moved.
                control_gbps=control and control.shape.float32_bytes / control.seconds / 1e9,
                dram_gbps=_probed_gbps(results, card) or card.facts.dram_gbps,
            )


def _probed_gbps(results: Results, card: CardInfo) -> float | None:
    """The DRAM probe's rate, if it had the card to itself."""
    row = results.ceilings(card).get("dram")
    return row.value if row and not card.was_in_use(row.run_id) else None
