"""The timings by card and shape, and how two speeds compare."""

import itertools
import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, Literal

import pandas as pd

from gemm_ladder.core.describe.kernels import BASELINE
from gemm_ladder.core.describe.shapes import HEADLINE, Shape
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.experiments import TIMING_TABLES
from gemm_ladder.study.experiments.neighbours import NeighbourTiming
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.results import CardInfo, Results, Series
from gemm_ladder.study.results.rows import PublishedRate, Status, Timing

# Two runs on one kind of card differ by up to this much, far more than a run's own interval.
NOISE = 0.04


def verdict(ratio: float) -> Literal["faster", "level", "slower"]:
    if ratio > 1 + NOISE:
        return "faster"
    return "slower" if ratio < 1 / (1 + NOISE) else "level"


class Comparison:
    """The speed of one timing over that of another. `turns` is their row of neighbours.csv."""

    def __init__(self, row: Any, over: Any, turns: Any = None) -> None:
        self.kernel, self.row, self.over, self.turns = row.kernel, row, over, turns
        self.card, self.stale = row.card, any_stale((row, over))
        self.same_code = row.code_hash == over.code_hash
        # The hash of a kernel that chooses covers every shape, so its choice must differ too.
        self.tuned_apart = not self.same_code and not (row.choice and row.choice == over.choice)
        self.factor = turns.below_seconds / turns.seconds if turns else row.gflops / over.gflops
        self.verdict = verdict(self.factor)
        if turns:  # there is no noise between runs then, so intervals that do not meet decide
            is_faster = turns.seconds_high < turns.below_seconds_low
            is_slower = turns.seconds_low > turns.below_seconds_high
            self.verdict = "faster" if is_faster else "slower" if is_slower else "level"


class Column:
    """Every kernel at one shape: measured on a card, or published by someone else."""

    def __init__(self, results: Results, rows: list[Any], published: Series | None = None) -> None:
        self.title = published.card if published else rows[0].card.title
        self.shape, self.published = rows[0].shape, published
        self.rungs, self.plain_rungs = results.rungs, results.plain_rungs
        self.speeds = {row.kernel: row for row in rows if row.status == Status.OK}
        self.statuses = {row.kernel: row.status for row in rows if row.status != Status.OK}

        climb = [self.speeds[name] for name in self.rungs if name in self.speeds]
        self.best = _fastest(climb)
        self.best_plain = _fastest(row for row in climb if row.kernel in self.plain_rungs)
        self.best_tensor = _fastest(row for row in climb if row.kernel not in self.plain_rungs)

        # Not by their shares, since the baseline runs slower beside a kernel that draws much power.
        turns, key = _turns(results), (rows[0].gpu, self.shape)
        self.gains = {
            high.kernel: Comparison(high, low, turns.get((*key, high.code_hash, low.code_hash)))
            for low, high in itertools.pairwise(climb)
        }
        self.unhelpful = [gain for gain in self.gains.values() if gain.verdict != "faster"]
        helpful = (gain for gain in self.gains.values() if gain.verdict == "faster")
        self.largest_gain = max(helpful, key=lambda gain: gain.factor, default=None)

        # Shares of the baseline timed alone, for rungs beside which it ran at another speed.
        alone = self.speeds.get(BASELINE)
        shares = ((row, row.gflops / alone.gflops) for row in climb if alone)
        shifted = ((row.kernel, x) for row, x in shares if abs(x / row.vs_baseline - 1) > NOISE / 2)
        self.shifted_shares = dict(shifted)

        self.errors = {name: r.rel_error for name, r in self.speeds.items() if r.rel_error >= 0}
        theirs, ours = self.errors.get(BASELINE), self.errors.keys() & self.plain_rungs
        self.plain_errors = sorted(self.errors[name] / theirs for name in ours if theirs)


class CardSpeeds:
    """One card's rows of a table of timings, by kernel and then by size."""

    def __init__(self, results: Results, rows: list[Any]) -> None:
        order = results.in_order(row.kernel for row in rows)
        self.card: CardInfo = rows[0].card
        self.rows = sorted(rows, key=lambda row: (order.index(row.kernel), _by_size(row)))
        self.timed = [row for row in self.rows if row.status == Status.OK]
        by_shape = grouped(sorted(self.rows, key=_by_size), lambda row: row.shape)
        self.columns = {shape: Column(results, some) for shape, some in by_shape.items()}
        # At the headline size, or else at the largest that the most kernels were timed at.
        self.headline = max(
            self.columns.values(),
            key=lambda c: (c.shape == HEADLINE and bool(c.speeds), len(c.speeds), c.shape.flops),
        )
        self.has_other_shapes = any(map(is_other_shape, self.timed))
        self.throttled = [row for row in self.timed if row.throttled_share > 0]
        self.disturbed = [row for row in self.timed if self.card.was_in_use(row.run_id)]
        self.stale_kernels = results.in_order(row.kernel for row in rows if row.stale)


def findings(results: Results) -> dict[str, Any]:
    cards, others = measured(results), list(_published(results))
    return {
        "noise": NOISE,
        "verdict_on": verdict,
        "cards": cards,
        "lead_card": lead_card(results),
        "tables": {model.table: measured(results, model) for model in TIMING_TABLES},
        "published": others,
        "columns": [*(card.headline for card in cards), *others],
    }


def lead_card(results: Results) -> CardSpeeds | None:
    """The first that has a time for a rung of this ladder."""
    return min(measured(results), key=lambda each: not each.headline.best, default=None)


@lru_cache(maxsize=128)
def measured(
    results: Results, model: type[Timing] = Timing, inexact: bool = True
) -> list[CardSpeeds]:
    """The shown cards that have rows in the type that is looked at, the leading one first."""
    left_out = [*results.basics, *(() if inexact else filter(results.is_inexact, results.kernels))]
    table = in_type(results, results.rows(model))
    rows = rows_of(results, table[~table["kernel"].isin(left_out)])
    return [CardSpeeds(results, own) for own in grouped(rows, lambda row: row.gpu).values()]


def timed_rows(results: Results, model: type[Timing] = Timing) -> list[Any]:
    return [row for card in measured(results, model) for row in card.timed]


def rows_of(results: Results, frame: pd.DataFrame) -> list[Any]:
    """As named tuples, with their `shape` and `card`."""
    shapes = [Shape(*map(int, sizes)) for sizes in frame[["m", "n", "k"]].to_numpy()]
    frame = frame.assign(shape=pd.Series(shapes, frame.index, object))
    return list(frame.assign(card=frame["gpu"].map(results.cards)).itertuples(index=False))


def in_type(results: Results, table: pd.DataFrame) -> pd.DataFrame:
    return table[table["dtype"] == results.precision.dtype]


def any_stale(found: Iterable[Any]) -> bool:
    return any(each.stale for each in found if each)


def is_on_curve(row: Any) -> bool:
    """Cubes of whole tiles. A ragged one among them would put a kink in every line."""
    return bool(row.shape.is_cube and row.m % 128 == 0)


def is_other_shape(row: Any) -> bool:
    return not is_on_curve(row) and row.kernel != BASELINE


def _fastest(rows: Iterable[Any]) -> Any:
    return max(rows, key=lambda row: row.vs_baseline, default=None)


def _by_size(row: Any) -> tuple[bool, int, Shape]:
    return not row.shape.is_cube, row.shape.flops, row.shape


@lru_cache(maxsize=4)
def _turns(results: Results) -> dict[object, Any]:
    rows = rows_of(results, in_type(results, results.rows(NeighbourTiming)).query("status == 'ok'"))
    return {(row.gpu, row.shape, row.code_hash, row.below_code_hash): row for row in rows}


def _published(results: Results) -> Iterator[Column]:
    """Shares are computed from the published rates, never copied."""
    table = in_type(results, results.tables[PublishedRate])
    table = table.assign(gpu="", status="ok", stale=False, code_hash="", rel_error=math.nan)
    for (name, *_), frame in table.groupby(["series", "m", "n", "k"]):
        rates = dict(zip(frame["kernel"], frame["gflops"], strict=True))
        if name not in results.published or BASELINE not in rates:
            raise StudyError(
                f"The published series {name!r} needs an entry in sources.yaml, "
                f"and a rate for {BASELINE} at each of its sizes."
            )
        rows = rows_of(results, frame.assign(vs_baseline=frame["gflops"] / rates[BASELINE]))
        yield Column(results, rows, results.published[str(name)])
