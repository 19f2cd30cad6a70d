"""The timings by card and shape, and how two speeds compare."""

import itertools
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, Literal

from gemm_ladder.core.describe.kernels import BASELINE
from gemm_ladder.core.describe.shapes import HEADLINE
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.experiments.sizes import NeighbourTiming
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.results import CardInfo, Results, Series, Summary, ok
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
        self.speeds = {row.kernel: row for row in ok(rows)}
        self.statuses = {row.kernel: row.status for row in rows if row.status != Status.OK}

        climb = [self.speeds[name] for name in results.rungs if name in self.speeds]
        self.plain = [row for row in climb if row.kernel in results.plain_rungs]
        self.best, self.best_plain = _fastest(climb), _fastest(self.plain)
        self.best_tensor = _fastest(row for row in climb if row.kernel not in results.plain_rungs)

        # Not by their shares, since the baseline runs slower beside a kernel that draws much power.
        neighbours = ok(timings(results, NeighbourTiming))
        turns = {(r.gpu, r.shape, r.code_hash, r.below_code_hash): r for r in neighbours}
        key = rows[0].gpu, self.shape
        self.gains = {
            high.kernel: Comparison(high, low, turns.get((*key, high.code_hash, low.code_hash)))
            for low, high in itertools.pairwise(climb)
        }


class CardSpeeds:
    """One card's rows of timings.csv."""

    def __init__(self, results: Results, rows: list[Any]) -> None:
        self.card: CardInfo = rows[0].card
        self.timed = ok(rows)
        by_shape = grouped(sorted(rows, key=by_size), lambda row: row.shape)
        self.columns = {shape: Column(results, some) for shape, some in by_shape.items()}
        # At the headline size, or else at the largest that the most kernels were timed at.
        self.headline = max(
            self.columns.values(),
            key=lambda c: (c.shape == HEADLINE and bool(c.speeds), len(c.speeds), c.shape.flops),
        )
        self.disturbed = [row for row in self.timed if self.card.was_in_use(row.run_id)]


def findings(results: Results) -> dict[str, Any]:
    cards, others = measured(results), list(_published(results))
    return {
        "noise": NOISE,
        "verdict_on": verdict,
        "cards": cards,
        "lead_card": lead_card(results),
        "published": others,
        "columns": [*(card.headline for card in cards), *others],
    }


def lead_card(results: Results) -> CardSpeeds | None:
    """The first that has a time for a rung of this ladder."""
    return min(measured(results), key=lambda each: not each.headline.best, default=None)


@lru_cache(maxsize=16)
def measured(results: Results) -> list[CardSpeeds]:
    by_card = grouped(timings(results), lambda row: row.card)
    return [CardSpeeds(results, rows) for rows in by_card.values()]


@lru_cache(maxsize=128)
def timings(results: Results, model: type[Timing] = Timing) -> list[Any]:
    """The shown cards' rows in the type that is looked at: by card, then by kernel and size."""
    typed = (row for row in results.rows(model) if row.dtype == results.precision.dtype)
    rows = [row for row in typed if row.kernel not in results.basics]
    cards, kernels = results.shown, results.in_order(row.kernel for row in rows)
    return sorted(rows, key=lambda r: (cards.index(r.card), kernels.index(r.kernel), by_size(r)))


def any_stale(found: Iterable[Any]) -> bool:
    return any(each.stale for each in found if each)


def by_size(row: Any) -> tuple[Any, ...]:
    return not row.shape.is_cube, row.shape.flops, row.shape


def _fastest(rows: Iterable[Any]) -> Any:
    return max(rows, key=lambda row: row.vs_baseline, default=None)


def _published(results: Results) -> Iterator[Column]:
    """Shares are computed from the published rates, never copied."""
    rates = (row for row in results.stored[PublishedRate] if row.dtype == results.precision.dtype)
    for (name, _), rows in sorted(grouped(rates, lambda row: (row.series, row.shape)).items()):
        theirs = next((row.gflops for row in rows if row.kernel == BASELINE), None)
        if name not in results.published or not theirs:
            raise StudyError(
                f"The published series {name!r} needs an entry in sources.yaml, "
                f"and a rate for {BASELINE} at each of its sizes."
            )
        unknown = {"status": Status.OK, "code_hash": "", "choice": ""}
        shares = [Summary(**vars(row), **unknown, vs_baseline=row.gflops / theirs) for row in rows]
        yield Column(results, shares, results.published[name])
