"""Findings about speed. Templates and figures only word and draw these."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Literal

import pandas as pd

from gemm_ladder.core.describe.kernels import BASELINE
from gemm_ladder.core.describe.shapes import HEADLINE, Shape
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.experiments import TIMING_TABLES
from gemm_ladder.study.experiments.neighbours import NeighbourTiming
from gemm_ladder.study.report.results import CardInfo, Results, Series
from gemm_ladder.study.results.rows import PublishedRate, Status, Timing

# Two runs on one kind of card differ by up to this much, far more than a run's own interval.
NOISE = 0.04

Verdict = Literal["faster", "level", "slower"]


def verdict(ratio: float) -> Verdict:
    if ratio > 1 + NOISE:
        return "faster"
    return "slower" if ratio < 1 / (1 + NOISE) else "level"


@dataclass(frozen=True)
class Comparison:
    """The speed of one timing over that of another."""

    row: Any
    over: Any
    turns: Any = field(default=None, kw_only=True)  # their row of neighbours.csv, if they have one

    @property
    def kernel(self) -> str:
        return str(self.row.kernel)

    @property
    def factor(self) -> float:
        if self.turns:
            return float(self.turns.below_seconds / self.turns.seconds)
        return float(self.row.gflops / self.over.gflops)

    @property
    def verdict(self) -> Verdict:
        """In turns there is no noise between runs, so intervals that do not meet decide."""
        if not (turns := self.turns):
            return verdict(self.factor)
        if turns.seconds_high < turns.below_seconds_low:
            return "faster"
        return "slower" if turns.seconds_low > turns.below_seconds_high else "level"

    @property
    def stale(self) -> bool:
        return bool(self.row.stale or self.over.stale)

    @property
    def same_code(self) -> bool:
        return bool(self.row.code_hash == self.over.code_hash)

    @property
    def tuned_apart(self) -> bool:
        """The hash of a kernel that chooses covers every shape, so its choice must differ too."""
        return not self.same_code and not (self.row.choice and self.row.choice == self.over.choice)


@dataclass(frozen=True)
class Column:
    """Every kernel at one shape: measured on a card, or published by someone else."""

    title: str
    shape: Shape
    speeds: dict[str, Any]  # each kernel's row, if it has a time
    rungs: list[str]
    plain_rungs: list[str]  # those that use no tensor cores
    statuses: dict[str, str]  # of the kernels that have a row but no time
    published: Series | None = None
    turns: dict[tuple[str, str], Any] = field(default_factory=dict)  # by the two rows' hashes

    @property
    def best(self) -> Any:
        return self._fastest(self.rungs)

    @property
    def best_plain(self) -> Any:
        return self._fastest(self.plain_rungs)

    @property
    def best_tensor(self) -> Any:
        return self._fastest([name for name in self.rungs if name not in self.plain_rungs])

    def _fastest(self, names: list[str]) -> Any:
        timed = (self.speeds[name] for name in names if name in self.speeds)
        return max(timed, key=lambda speed: speed.vs_baseline, default=None)

    @property
    def gains(self) -> dict[str, Comparison]:
        """Each timed rung over the timed one below.

        Not by their shares, since the baseline runs slower beside a kernel that draws much power.
        """
        pairs = itertools.pairwise(self.speeds[rung] for rung in self.rungs if rung in self.speeds)
        return {
            high.kernel: Comparison(
                high, low, turns=self.turns.get((high.code_hash, low.code_hash))
            )
            for low, high in pairs
        }

    @property
    def shifted_shares(self) -> dict[str, float]:
        """Shares of the baseline timed alone, for kernels beside which it ran at another speed."""
        if BASELINE not in self.speeds:
            return {}
        rungs = (self.speeds[name] for name in self.rungs if name in self.speeds)
        shares = ((speed, speed.gflops / self.speeds[BASELINE].gflops) for speed in rungs)
        return {s.kernel: x for s, x in shares if abs(x / s.vs_baseline - 1) > NOISE / 2}

    @property
    def errors(self) -> dict[str, float]:
        return {k: row.rel_error for k, row in self.speeds.items() if not math.isnan(row.rel_error)}

    @property
    def plain_errors(self) -> list[float]:
        """Over the baseline's, from the least."""
        errors, baseline = self.errors, self.errors.get(BASELINE)
        return sorted(errors[k] / baseline for k in self.plain_rungs if k in errors and baseline)

    @property
    def largest_gain(self) -> Comparison | None:
        gains = (gain for gain in self.gains.values() if gain.verdict == "faster")
        return max(gains, key=lambda gain: gain.factor, default=None)

    @property
    def unhelpful(self) -> list[Comparison]:
        return [gain for gain in self.gains.values() if gain.verdict != "faster"]


@dataclass(frozen=True)
class CardSpeeds:
    card: CardInfo
    rows: list[Any]  # the timings, by kernel and then by size
    columns: dict[Shape, Column]

    @cached_property
    def headline(self) -> Column:
        """At the headline size, or else at the largest that the most kernels were timed at."""
        return max(
            self.columns.values(),
            key=lambda c: (c.shape == HEADLINE and bool(c.speeds), len(c.speeds), c.shape.flops),
        )

    @property
    def timed(self) -> list[Any]:
        return [row for row in self.rows if row.status == Status.OK]

    @property
    def has_other_shapes(self) -> bool:
        return any(not is_on_curve(row) and row.kernel != BASELINE for row in self.timed)

    @property
    def throttled(self) -> list[Any]:
        return [row for row in self.timed if row.throttled_share > 0]

    @property
    def disturbed(self) -> list[Any]:
        """Timed while another process was using the card."""
        return [row for row in self.timed if self.card.was_in_use(row.run_id)]

    @property
    def stale_kernels(self) -> list[str]:
        return list(dict.fromkeys(row.kernel for row in self.rows if row.stale))


def is_on_curve(row: Any) -> bool:
    """Cubes of whole tiles. A ragged one among them would put a kink in every line."""
    return bool(row.shape.is_cube and row.m % 128 == 0)


def findings(results: Results) -> dict[str, Any]:
    cards, others = measured(results, Timing), list(published(results))
    columns = [*(card.headline for card in cards), *others]
    names = [name for column in columns for name in (*column.speeds, *column.statuses)]
    return {
        "noise": NOISE,
        "verdict_on": verdict,
        "cards": cards,
        "lead_card": lead_card(results),
        "tables": {model.table: measured(results, model) for model in TIMING_TABLES},
        "published": others,
        "columns": columns,
        "column_kernels": results.in_order(names),
        "worst_errors": pd.DataFrame([card.headline.errors for card in cards]).max().to_dict(),
    }


def lead_card(results: Results) -> CardSpeeds | None:
    """The first that has a time for a rung of this ladder."""
    return min(measured(results, Timing), key=lambda each: not each.headline.best, default=None)


@lru_cache(maxsize=128)
def measured(results: Results, model: type[Timing], inexact: bool = True) -> list[CardSpeeds]:
    """The shown cards that have rows, the leading one first."""
    rough = (name for name, kernel in results.kernels.items() if kernel.description.inexact)
    left_out = [*results.basics, *(() if inexact else rough)]
    table, cards = in_type(results, results.rows(model)), []
    for gpu, frame in table[~table["kernel"].isin(left_out)].groupby("gpu", sort=False):
        card, order = results.cards[str(gpu)], results.in_order(frame["kernel"])
        rows = sorted(rows_of(frame), key=lambda row: (order.index(row.kernel), _by_size(row)))
        by_shape = itertools.groupby(sorted(rows, key=_by_size), lambda row: row.shape)
        columns = {shape: _column(results, card.title, list(some)) for shape, some in by_shape}
        cards.append(CardSpeeds(card, rows, columns))
    return cards


def _column(results: Results, title: str, rows: list[Any], series: Series | None = None) -> Column:
    speeds = {row.kernel: row for row in rows if row.status == Status.OK}
    statuses = {row.kernel: row.status for row in rows if row.status != Status.OK}
    ladder = results.rungs, results.plain_rungs
    turns = {} if series else _turns(results).get((rows[0].gpu, rows[0].shape), {})
    return Column(title, rows[0].shape, speeds, *ladder, statuses, series, turns)


@lru_cache(maxsize=4)
def _turns(results: Results) -> dict[tuple[str, Shape], dict[tuple[str, str], Any]]:
    found: dict[tuple[str, Shape], dict[tuple[str, str], Any]] = {}
    for row in rows_of(in_type(results, results.rows(NeighbourTiming))):
        if row.status == Status.OK:
            found.setdefault((row.gpu, row.shape), {})[row.code_hash, row.below_code_hash] = row
    return found


def published(results: Results) -> Iterator[Column]:
    """Shares are computed from the published rates, never copied."""
    table = in_type(results, results.tables[PublishedRate])
    for (name, *_), frame in table.groupby(["series", "m", "n", "k"]):
        rates = dict(zip(frame["kernel"], frame["gflops"], strict=True))
        if name not in results.published or BASELINE not in rates:
            raise StudyError(
                f"The published series {name!r} needs an entry in sources.yaml, "
                f"and a rate for {BASELINE} at each of its sizes."
            )
        series, shares = results.published[str(name)], frame["gflops"] / rates[BASELINE]
        unknown: dict[str, Any] = {"rel_error": math.nan, "code_hash": ""}
        timings = frame.assign(vs_baseline=shares, status="ok", stale=False, **unknown)
        yield _column(results, series.card, list(rows_of(timings)), series)


def in_type(results: Results, table: pd.DataFrame) -> pd.DataFrame:
    return table[table["dtype"] == results.precision.dtype]


def rows_of(frame: pd.DataFrame) -> Iterator[Any]:
    shapes = [Shape(*map(int, sizes)) for sizes in frame[["m", "n", "k"]].to_numpy()]
    yield from frame.assign(shape=pd.Series(shapes, frame.index, object)).itertuples(index=False)


def _by_size(row: Any) -> tuple[bool, int, Shape]:
    return not row.shape.is_cube, row.shape.flops, row.shape
