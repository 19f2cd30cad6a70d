"""The smaller-GPU experiment: the ladder on some of a card's SMs."""

from collections.abc import Iterator
from typing import Any

from gemm_ladder.study.experiments.limits import ShareTiming
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis import Summary
from gemm_ladder.study.report.analysis.comparisons import compare, rows_at, sound_rows, timed_cards
from gemm_ladder.study.report.analysis.speed import Comparison, verdict
from gemm_ladder.study.report.results import Results


def findings(results: Results) -> dict[str, Any]:
    return {"sm_parts": list(_parts(results)), "smallest_parts": smallest_parts(results)}


def smallest_parts(results: Results) -> list[Summary]:
    return [own[0] for own in grouped(_parts(results), lambda part: part.card.gpu).values()]


def _parts(results: Results) -> Iterator[Summary]:
    """Some SMs of one card at one shape. The largest shape and the fewest SMs come first."""
    for card in timed_cards(results):
        by_shape = sound_rows(results, card.gpu, ShareTiming)
        for shape in sorted(by_shape, key=lambda shape: -shape.flops):
            for sms in sorted({int(r.sms) for r in by_shape[shape] if r.sms < card.facts.sm_count}):
                some = {row.kernel: row for row in by_shape[shape] if row.sms == sms}
                pairs = compare(some, rows_at(results, card, shape))
                if kernels := {name: _confined(pair) for name, pair in pairs.items()}:
                    changed = [each for each in kernels.values() if each.change_per_sm != "level"]
                    yield Summary(card=card, sms=sms, shape=shape, kernels=kernels, changed=changed)


def _confined(pair: Comparison) -> Summary:
    """A kernel on some of the SMs, over itself on all of them."""
    row, whole = pair.row, pair.over
    found = Summary(kind="confined", **vars(pair))
    found.per_sm = pair.factor / (row.sms / row.card.facts.sm_count)
    found.change_per_sm = verdict(found.per_sm)
    found.clock_changed = whole.sm_mhz and verdict(row.sm_mhz / whole.sm_mhz) != "level"
    found.baseline_per_sm = found.per_sm * whole.vs_baseline / row.vs_baseline
    found.baseline_slowed = verdict(found.baseline_per_sm) == "slower"
    # Of a baseline that is no slower per SM than on the whole card, which it may plan for.
    found.fair_share = row.vs_baseline * (found.baseline_per_sm if found.baseline_slowed else 1)
    found.change = verdict(found.fair_share / whole.vs_baseline)
    found.supports = found.change == "faster"
    return found
