"""A class's results: the cards of one model pooled, and people's own kernels ranked."""

from collections import Counter
from typing import Any

import pandas as pd

from gemm_ladder.core.describe.shapes import HEADLINE, Shape
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis.speed import verdict
from gemm_ladder.study.report.results import Results, Summary, ok
from gemm_ladder.study.results.rows import Status, Timing


def findings(results: Results) -> dict[str, Any]:
    own = set(filter(results.is_someones_own, results.on_ladders))
    untimed = sorted(own - {row.kernel for row in results.stored[Timing]})
    return {"pools": pools(results), "ranking": _ranking(results), "untimed_own_kernels": untimed}


def pools(results: Results) -> list[Summary]:
    """Of each model that two or more cards have."""
    found, by_model = [], _sound_rows(results)
    for card in results.shown:
        rows = by_model.get(card.model, [])
        if len(cards := [results.cards[gpu] for gpu in sorted({row.gpu for row in rows})]) > 1:
            shape = _commonest_shape(rows)
            pool = Summary(model=card.model, title=cards[0].model_title, cards=cards, shape=shape)
            pool.spreads = _spreads(rows, shape)
            found.append(pool)
    return found


def _ranking(results: Results) -> list[Summary]:
    """By the share of cuBLAS, since that compares across cards, at the size that most have."""
    gemms = (r for r in results.stored[Timing] if r.dtype in results.by_type and not r.gbps > 0)
    if not (rows := [row for row in gemms if results.is_someones_own(row.kernel)]):
        return []
    shape = _commonest_shape(ok(rows) or rows)
    ours = {dtype: _sound_rows(view) for dtype, view in results.by_type.items()}
    last, placed, others = results.last_measured, list[Summary](), list[Summary]()
    for some in grouped(rows, lambda row: (row.gpu, row.kernel, row.dtype)).values():
        row = max(some, key=lambda r: (r.shape == shape, r.status == Status.OK, r.shape.flops))
        # On another's card, other code under a name that we have too is theirs, not an old ours.
        is_readers = row.card is results.shown[0] or last[row.gpu] == max(last.values())
        is_namesake = bool(row.stale and row.card.label and not is_readers)
        entry = Summary(card=row.card, row=row, place=None, beats="")
        entry.is_from_elsewhere = is_namesake or results.is_from_elsewhere(row.kernel)
        entry.is_inexact = not entry.is_from_elsewhere and results.is_inexact(row.kernel)
        compares = row.status == Status.OK and row.shape == shape and not entry.is_inexact
        (placed if compares else others).append(entry)
    placed.sort(key=lambda entry: -entry.row.vs_baseline)
    for place, entry in enumerate(placed, start=1):
        row, entry.place = entry.row, place
        spreads = _spreads(ours[row.dtype].get(row.card.model, []), shape)
        for name in filter(spreads.get, results.by_type[row.dtype].rungs):
            if verdict(row.vs_baseline / spreads[name].vs_baseline) == "faster":
                entry.beats = name  # the highest rung that is slower on this model of card
    return placed + others


def _sound_rows(results: Results) -> dict[str, list[Any]]:
    """By model: fresh times of our exact kernels, taken with the card to themselves."""
    fresh = (row for row in ok(results.stored[Timing]) if not row.stale)
    ours = [n for n in results.kernels if not (results.is_inexact(n) or results.is_someones_own(n))]
    rows = (row for row in fresh if row.dtype == results.precision.dtype and row.kernel in ours)
    return grouped((r for r in rows if not r.card.was_in_use(r.run_id)), lambda r: r.card.model)


def _commonest_shape(rows: list[Any]) -> Shape:
    """Of those that the most cards have, the headline size or else the largest."""
    cards = Counter[Shape](shape for _, shape in {(row.gpu, row.shape) for row in rows})
    return max(cards, key=lambda shape: (cards[shape], shape == HEADLINE, shape.flops, shape))


def _spreads(rows: list[Any], shape: Shape) -> dict[str, Any]:
    """Each kernel's GFLOP/s over the cards that timed it, and its median share of the baseline."""
    cells = [(row.kernel, row.gflops, row.vs_baseline) for row in rows if row.shape == shape]
    by_kernel = pd.DataFrame(cells, columns=["kernel", "gflops", "share"]).groupby("kernel")
    spreads = by_kernel["gflops"].agg(median="median", low="min", high="max", cards="size")
    spreads["vs_baseline"] = by_kernel["share"].median()
    return {str(spread.Index): spread for spread in spreads.itertuples()}
