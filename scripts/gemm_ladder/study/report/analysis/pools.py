"""A class's results: the cards of one model pooled, and people's own kernels ranked."""

import statistics
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from gemm_ladder.core.describe.shapes import HEADLINE, Shape
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis.speed import in_type, rows_of, verdict
from gemm_ladder.study.report.results import CardInfo, Results
from gemm_ladder.study.results.rows import Status, Timing


class Spread(NamedTuple):
    """One kernel's GFLOP/s over the cards that timed it."""

    median: float
    low: float
    high: float
    vs_baseline: float  # the median
    cards: int


@dataclass(frozen=True)
class Pool:
    """Two or more cards of one model."""

    cards: list[CardInfo]
    shape: Shape
    spreads: dict[str, Spread]

    @property
    def model(self) -> str:
        return self.cards[0].model

    @property
    def title(self) -> str:
        return self.cards[0].model_title


class Entry(NamedTuple):
    """Someone's kernel on their card."""

    card: CardInfo
    row: Any
    place: int | None  # None if its time does not compare with the others'
    is_from_elsewhere: bool
    is_inexact: bool
    beats: str  # the highest rung that is slower on this model of card, if any


def findings(results: Results) -> dict[str, Any]:
    own = {name for name in results.on_ladders if results.is_someones_own(name)}
    untimed = sorted(own - set(results.tables[Timing]["kernel"]))
    return {"pools": pools(results), "ranking": ranking(results), "untimed_own_kernels": untimed}


def pools(results: Results) -> list[Pool]:
    found = []
    for card in results.shown:
        rows = _sound_rows(results).get(card.model, [])
        if len(gpus := sorted({row.gpu for row in rows})) > 1:
            shape = _commonest_shape(rows)
            found.append(Pool([results.cards[gpu] for gpu in gpus], shape, _spreads(rows, shape)))
    return found


def ranking(results: Results) -> list[Entry]:
    """By the share of cuBLAS, since that compares across cards, at the size that most have."""
    table = results.tables[Timing]
    own = [name for name in set(table["kernel"]) if results.is_someones_own(name)]
    table = table[table["kernel"].isin(own) & table["dtype"].isin(results.by_type)]
    if not (rows := list(rows_of(table[table["gbps"].isna()]))):
        return []
    shape = _commonest_shape([row for row in rows if row.status == Status.OK] or rows)
    entries = [
        _entry(results, max(some, key=lambda row: _suits(row, shape)), shape)
        for some in grouped(rows, lambda row: (row.gpu, row.kernel, row.dtype)).values()
    ]
    ranked = sorted((e for e in entries if e.place), key=lambda entry: -entry.row.vs_baseline)
    placed = [entry._replace(place=place) for place, entry in enumerate(ranked, start=1)]
    return placed + [entry for entry in entries if not entry.place]


def _entry(results: Results, row: Any, shape: Shape) -> Entry:
    card, kernel = results.cards[row.gpu], results.on_ladders.get(row.kernel)
    # On another's card, other code under a name that we have too is theirs, and not an old ours.
    is_the_readers = (
        not card.label
        or card is results.shown[0]
        or results.last_measured[row.gpu] == max(results.last_measured.values())
    )
    is_theirs = kernel is None or (row.stale and not is_the_readers)
    is_inexact = bool(kernel and not is_theirs and kernel.description.inexact)
    compares = row.status == Status.OK and row.shape == shape and not is_inexact
    view = results.by_type[row.dtype]
    rungs = _spreads(_sound_rows(view).get(card.model, []), shape) if compares else {}
    beaten = [
        name
        for name in view.rungs
        if name in rungs and verdict(row.vs_baseline / rungs[name].vs_baseline) == "faster"
    ]
    return Entry(card, row, int(compares) or None, is_theirs, is_inexact, "".join(beaten[-1:]))


def _suits(row: Any, shape: Shape) -> tuple[bool, bool, int]:
    return row.shape == shape, row.status == Status.OK, row.shape.flops


@lru_cache(maxsize=4)
def _sound_rows(results: Results) -> dict[str, list[Any]]:
    """By model: fresh times of our exact kernels, taken with the card to themselves."""
    table = in_type(results, results.tables[Timing])
    exact = (name for name, kernel in results.kernels.items() if not kernel.description.inexact)
    ours = [name for name in exact if not results.is_someones_own(name)]
    rows = rows_of(table[table["kernel"].isin(ours) & (table["status"] == Status.OK)])
    sound = (r for r in rows if not (r.stale or results.cards[r.gpu].was_in_use(r.run_id)))
    return grouped(sound, lambda row: results.cards[row.gpu].model)


def _commonest_shape(rows: Iterable[Any]) -> Shape:
    """Of those that the most cards have, the headline size or else the largest."""
    cards = Counter[Shape](shape for _, shape in {(row.gpu, row.shape) for row in rows})
    return max(cards, key=lambda shape: (cards[shape], shape == HEADLINE, shape.flops, shape))


def _spreads(rows: list[Any], shape: Shape) -> dict[str, Spread]:
    def spread(some: list[Any]) -> Spread:
        rates, shares = [row.gflops for row in some], [row.vs_baseline for row in some]
        middle = statistics.median
        return Spread(middle(rates), min(rates), max(rates), middle(shares), len(some))

    by_kernel = grouped((row for row in rows if row.shape == shape), lambda row: row.kernel)
    return {kernel: spread(some) for kernel, some in by_kernel.items()}
