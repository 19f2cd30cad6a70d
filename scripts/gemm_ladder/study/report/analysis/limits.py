"""What holds a card back, by the experiments on its bandwidth, its number of SMs and its power."""

import math
import statistics
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import pandas as pd

from gemm_ladder.core.describe.kernels import BASELINE
from gemm_ladder.study.experiments.limits import BandwidthTiming, PowerTiming, ShareTiming
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis import comparisons
from gemm_ladder.study.report.analysis.comparisons import compare, rows_at, sound_rows, timed_cards
from gemm_ladder.study.report.analysis.speed import Comparison, verdict
from gemm_ladder.study.report.results import CardInfo, Results, Summary
from gemm_ladder.study.results.rows import Timing

LEAST_BANDWIDTH_RATIO = 1.2  # so that half of the difference still lies well outside the noise

SETTLING_SHARE = 1 / 3  # of a run, in which the clock is still finding its level
SENSOR_SECONDS = 1.0  # that the power sensor averages over, and that the energy counter needs
PLAUSIBLE_OVER_LIMIT = 1.5  # some cards' sensors are far off


def findings(results: Results) -> dict[str, Any]:
    cards, shape = timed_cards(results), comparisons.HALF_HEADLINE
    cold_caches = (  # these need no twin
        compare(rows_at(results, card, shape, BandwidthTiming), rows_at(results, card, shape))
        for card in cards
    )
    return {
        "twins": find_twins(results),
        "cold_over_warm": list(filter(None, cold_caches)),
        "sm_parts": [part for card in cards for part in sm_parts(results, card)],
        "long_runs": [runs for card in results.shown if (runs := long_runs(results, card))],
    }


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


def sm_parts(results: Results, card: Any) -> Iterator[dict[str, Summary]]:
    """Each kernel on some SMs at one shape. The largest shape and the fewest SMs come first."""
    rows = (row for row in sound_rows(results, card, ShareTiming) if row.sms < card.facts.sm_count)
    for _, some in sorted(grouped(rows, lambda r: (-r.shape.flops, r.shape, r.sms)).items()):
        if pairs := compare({r.kernel: r for r in some}, rows_at(results, card, some[0].shape)):
            yield {name: _confined(pair) for name, pair in pairs.items()}


def _confined(pair: Comparison) -> Summary:
    """A kernel on some of the SMs, over itself on all of them."""
    row, whole = pair.row, pair.over
    found = Summary(kind="confined", **vars(pair))
    found.per_sm = pair.factor / (row.sms / row.card.facts.sm_count)
    found.baseline_per_sm = found.per_sm * whole.vs_baseline / row.vs_baseline
    found.baseline_slowed = verdict(found.baseline_per_sm) == "slower"
    # Of a baseline that is no slower per SM than on the whole card, which it may plan for.
    found.fair_share = row.vs_baseline * (found.baseline_per_sm if found.baseline_slowed else 1)
    found.change = verdict(found.fair_share / whole.vs_baseline)
    found.supports = found.change == "faster"
    return found


@lru_cache(maxsize=16)
def long_runs(results: Results, card: CardInfo) -> list[Summary]:
    """Seconds of unbroken work, window by window: by kernel and then by size."""
    rows = sound_rows(results, card, PowerTiming)
    windows = (row for row in rows if row.elapsed_seconds > 0 and row.burst_gflops > 0)
    runs = list(map(_run, grouped(windows, lambda row: (row.kernel, row.shape)).values()))
    baselines = {run.shape: run.gflops for run in runs if run.kernel == BASELINE}
    for run in runs:
        run.vs_baseline = run.gflops / baselines.get(run.shape, math.nan)
    return runs


def _run(rows: list[Summary]) -> Summary:
    """Its last window's row, with the figures of the whole run."""
    run = Summary(**vars(max(rows, key=lambda row: row.elapsed_seconds)))
    run.windows = sorted(rows, key=lambda row: row.elapsed_seconds)
    windows = pd.DataFrame(map(vars, rows))
    settled = windows[windows["elapsed_seconds"] >= SETTLING_SHARE * run.elapsed_seconds]
    # The windows hold equal work, so this is all of it over all of their time.
    run.gflops = statistics.harmonic_mean(settled["gflops"])
    run.sm_mhz, run.celsius = settled["sm_mhz"].median(), windows["celsius"].max()
    run.watts = _watts(settled, PLAUSIBLE_OVER_LIMIT * (run.card.power_watts or math.inf))
    run.gflop_per_joule = run.watts and run.gflops / run.watts
    run.reasons = sorted(set(" ".join(settled["throttle_reasons"]).split()))
    run.throttled_share = statistics.fmean(map(bool, settled["throttle_reasons"]))
    return run


def _watts(settled: pd.DataFrame, most: float) -> float | None:
    """The sensor comes first: over 2 s, one step of the energy counter is already 5%."""
    estimates = [settled["watts"][settled["elapsed_seconds"] >= SENSOR_SECONDS].mean()]
    counted = settled[["elapsed_seconds", "joules"]].dropna()
    seconds, joules = counted.max() - counted.min()
    estimates += [joules / seconds] if seconds >= SENSOR_SECONDS else []
    return next((watts for watts in estimates if 0 < watts <= most), None)
