"""One card against another: which rows may be compared, and what their ratio is made of."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from gemm_ladder.core.describe.kernels import BASELINE
from gemm_ladder.core.describe.shapes import HEADLINE, Shape
from gemm_ladder.study.report.analysis.speed import Comparison, measured, timings
from gemm_ladder.study.report.results import CardInfo, Results, Summary, ok
from gemm_ladder.study.results.rows import Timing

STUDY_TOP_RUNG = 6  # the published study's ladder ends here
HALF_HEADLINE = Shape(2048, 2048, 2048)
STUDY_SIZES = (HEADLINE, HALF_HEADLINE)  # that its claims are about, in order of preference


def findings(results: Results) -> dict[str, Any]:
    """Each card's rows at its headline size, and how they differ from the first card's."""
    shapes = {each.card: each.headline.shape for each in measured(results)}
    cards, found = timed_cards(results), []
    for card in cards:
        rows, first = (rows_at(results, each, shapes[card]) for each in (card, cards[0]))
        pairs = {} if card is cards[0] else compare(rows, first)
        found.append(Summary(card=card, rows=rows, splits={n: _split(p) for n, p in pairs.items()}))
    return {"across_cards": found}


def compare(rows: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Comparison]:
    """By kernel. A stale row is compared only with the same code, or an edit would count too."""
    pairs = (Comparison(row, over[kernel]) for kernel, row in rows.items() if kernel in over)
    return {pair.kernel: pair for pair in pairs if pair.same_code or not pair.stale}


@lru_cache(maxsize=64)
def sound_rows(results: Results, card: CardInfo, model: type[Timing] = Timing) -> list[Any]:
    """Timings of the study's exact kernels that had the card to themselves."""
    exact = [name for name in results.on_ladders if not results.is_inexact(name)]
    rows = (row for row in ok(timings(results, model)) if row.card is card and row.kernel in exact)
    return [row for row in rows if not card.was_in_use(row.run_id)]


def rows_at(
    results: Results, card: CardInfo, shape: Shape, model: type[Timing] = Timing
) -> dict[str, Any]:
    return {row.kernel: row for row in sound_rows(results, card, model) if row.shape == shape}


def timed_cards(results: Results) -> list[CardInfo]:
    """Those whose hardware is known too."""
    return [card for card in results.shown if card.facts and sound_rows(results, card)]


def rung(results: Results, number: int) -> str:
    """Its kernel's name, or "" if the ladder has no such rung."""
    return next((n for n in results.rungs if results.kernels[n].description.rung == number), "")


def study_kernels(results: Results) -> list[str]:
    """Those that the published study has too. Its claims are about no others."""
    return [*filter(None, (rung(results, n + 1) for n in range(STUDY_TOP_RUNG))), BASELINE]


def _split(pair: Comparison) -> Summary:
    this, first = pair.row.card.facts, pair.over.card.facts
    # As read during the timing, or else the boost clock.
    mhz = [r.sm_mhz if r.sm_mhz > 0 else r.card.facts.boost_mhz for r in (pair.row, pair.over)]
    factors = {
        "sms": this.sm_count / first.sm_count,
        "lanes": this.fp32_lanes_per_sm / first.fp32_lanes_per_sm,
        "clock": mhz[0] / mhz[1],
    }
    efficiency = pair.factor / math.prod(factors.values())  # work per lane and cycle
    return Summary(**vars(pair), **factors, efficiency=efficiency)
