"""The smaller-GPU experiment: the ladder on some of a card's SMs."""

from collections.abc import Iterator
from typing import Any

from gemm_ladder.study.experiments.limits import ShareTiming
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis.comparisons import compare, rows_at, sound_rows, timed_cards
from gemm_ladder.study.report.analysis.speed import Comparison, verdict
from gemm_ladder.study.report.results import Results, Summary


def findings(results: Results) -> dict[str, Any]:
    return {"sm_parts": [part for card in timed_cards(results) for part in parts(results, card)]}


def parts(results: Results, card: Any) -> Iterator[dict[str, Summary]]:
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
