"""Why one card is faster than another: each ratio of speeds as a product of four factors."""

import math
from typing import Any

from gemm_ladder.core.describe.kernels import BASELINE
from gemm_ladder.study.report.analysis import Summary
from gemm_ladder.study.report.analysis.comparisons import compare, rows_at, timed_cards
from gemm_ladder.study.report.analysis.speed import Comparison, measured, verdict
from gemm_ladder.study.report.results import Results


def findings(results: Results) -> dict[str, Any]:
    """Each card's kernels against its own peak, and against those of the first card."""
    shapes = {each.card.gpu: each.headline.shape for each in measured(results, inexact=False)}
    cards, found = timed_cards(results), []
    for card in cards:
        shape, peak = shapes[card.gpu], 1000 * card.facts.fp32_tflops
        rows = rows_at(results, card, shape)
        pairs = {} if card is cards[0] else compare(rows, rows_at(results, cards[0], shape))
        splits = {name: _split(pair) for name, pair in pairs.items()}
        standings = [
            Summary(row=row, of_peak=row.gflops / peak, split=splits.get(name))
            for name, row in rows.items()
        ]
        unlike = [split for split in splits.values() if verdict(split.efficiency) != "level"]
        unlike.sort(key=lambda split: -abs(math.log(split.efficiency)))
        notable = {"baseline": splits.get(BASELINE), "less_or_more_efficient": unlike}
        found.append(Summary(card=card, standings=standings, **notable))
    return {"across_cards": found}


def _split(pair: Comparison) -> Summary:
    this, first = pair.row.card.facts, pair.over.card.facts
    factors = {
        "sms": this.sm_count / first.sm_count,
        "lanes": this.fp32_lanes_per_sm / first.fp32_lanes_per_sm,
        "clock": _mhz(pair.row) / _mhz(pair.over),
    }
    factors["efficiency"] = pair.factor / math.prod(factors.values())  # work per lane and cycle
    pick = max if pair.factor > 1 else min
    largest = None if pair.verdict == "level" else pick(factors, key=factors.__getitem__)
    return Summary(**vars(pair), **factors, largest_factor=largest)


def _mhz(row: Any) -> float:
    """As read during the timing, or else the boost clock."""
    return float(row.sm_mhz if row.sm_mhz > 0 else row.card.facts.boost_mhz)
