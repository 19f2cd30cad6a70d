"""Findings about speed. Templates and figures only word and draw these."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import pandas as pd

from gemm_ladder.describe.kernels import BASELINE
from gemm_ladder.describe.shapes import HEADLINE, Shape
from gemm_ladder.errors import StudyError
from gemm_ladder.report.record import Card, Record, Series
from gemm_ladder.results.rows import TIMING_TABLES, PublishedRate, Status, Timing

# Two runs on one kind of card differ by up to this much, far more than a run's own interval.
NOISE = 0.04

Verdict = Literal["faster", "level", "slower"]


def verdict(ratio: float) -> Verdict:
    if ratio > 1 + NOISE:
        return "faster"
    return "slower" if ratio < 1 / (1 + NOISE) else "level"


@dataclass(frozen=True)
class Speed:
    kernel: str
    shape: Shape
    gflops: float
    vs_baseline: float
    rel_error: float | None = None
    stale: bool = False

    @property
    def verdict(self) -> Verdict:
        return verdict(self.vs_baseline)


@dataclass(frozen=True)
class Gain:
    kernel: str
    below: str
    factor: float
    stale: bool

    @property
    def verdict(self) -> Verdict:
        return verdict(self.factor)


@dataclass(frozen=True)
class Column:
    """Every kernel at one shape: measured on a card, or published by someone else."""

    title: str
    shape: Shape
    speeds: dict[str, Speed]
    rungs: list[str]
    plain_rungs: list[str]  # those that use no tensor cores
    statuses: dict[str, str]  # of the kernels that have a row but no time
    published: Series | None = None

    @property
    def best(self) -> Speed | None:
        return self._fastest(self.rungs)

    @property
    def best_plain(self) -> Speed | None:
        return self._fastest(self.plain_rungs)

    def _fastest(self, names: list[str]) -> Speed | None:
        timed = (self.speeds[name] for name in names if name in self.speeds)
        return max(timed, key=lambda speed: speed.vs_baseline, default=None)

    @property
    def gains(self) -> dict[str, Gain]:
        """Each timed rung over the timed one below.

        Not by their shares, since the baseline runs slower beside a kernel that draws much power.
        """
        pairs = itertools.pairwise(self.speeds[rung] for rung in self.rungs if rung in self.speeds)
        return {
            high.kernel: Gain(
                high.kernel, low.kernel, high.gflops / low.gflops, low.stale or high.stale
            )
            for low, high in pairs
        }

    @property
    def shifted_shares(self) -> dict[str, float]:
        """Shares of the baseline timed alone, for kernels beside which it ran at another speed."""
        if BASELINE not in self.speeds:
            return {}
        shares = {
            k: speed.gflops / self.speeds[BASELINE].gflops for k, speed in self.speeds.items()
        }
        return {
            kernel: share
            for kernel, share in shares.items()
            if kernel in self.rungs and abs(share / self.speeds[kernel].vs_baseline - 1) > NOISE / 2
        }

    @property
    def errors(self) -> dict[str, float]:
        found = ((name, speed.rel_error) for name, speed in self.speeds.items())
        return {name: error for name, error in found if error is not None and not math.isnan(error)}

    @property
    def plain_errors(self) -> list[float]:
        """Over the baseline's, from the least."""
        errors, baseline = self.errors, self.errors.get(BASELINE)
        return sorted(errors[k] / baseline for k in self.plain_rungs if k in errors and baseline)

    @property
    def largest_gain(self) -> Gain | None:
        gains = (gain for gain in self.gains.values() if gain.verdict == "faster")
        return max(gains, key=lambda gain: gain.factor, default=None)

    @property
    def unhelpful(self) -> list[Gain]:
        return [gain for gain in self.gains.values() if gain.verdict != "faster"]


@dataclass(frozen=True)
class CardSpeeds:
    card: Card
    rows: list[Any]  # the timings, by kernel and then by size
    columns: dict[Shape, Column]

    @property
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


def findings(record: Record) -> dict[str, Any]:
    cards, others = measured(record, Timing), list(published(record))
    columns = [*(card.headline for card in cards), *others]
    names = [name for column in columns for name in (*column.speeds, *column.statuses)]
    return {
        "noise": NOISE,
        "cards": cards,
        "tables": {model.table: measured(record, model) for model in TIMING_TABLES},
        "published": others,
        "columns": columns,
        "column_kernels": record.in_order(names),
        "worst_errors": _worst_errors(cards),
    }


def _worst_errors(cards: list[CardSpeeds]) -> dict[str, float]:
    """Each kernel's largest at the headline size of any card."""
    worst: dict[str, float] = {}
    for kernel, error in (pair for card in cards for pair in card.headline.errors.items()):
        worst[kernel] = max(error, worst.get(kernel, 0))
    return worst


def measured(
    record: Record, model: type[Timing] = Timing, inexact: bool = True
) -> list[CardSpeeds]:
    return _measured(record, model, inexact)  # the cache would tell spellings of a call apart


@lru_cache(maxsize=32)
def _measured(record: Record, model: type[Timing], inexact: bool) -> list[CardSpeeds]:
    left_out = [name for name, k in record.kernels.items() if k.description.inexact and not inexact]
    left_out += record.first_course
    table, cards = _float32(record.tables[model]), []
    for gpu, frame in table[~table["kernel"].isin(left_out)].groupby("gpu"):
        card, order = record.cards[str(gpu)], record.in_order(frame["kernel"])
        rows = sorted(rows_of(frame), key=lambda row: (order.index(row.kernel), _by_size(row)))
        columns = {}
        for shape, at_shape in itertools.groupby(sorted(rows, key=_by_size), lambda r: r.shape):
            speeds, statuses = {}, {}
            for row in at_shape:
                if row.status == Status.OK:
                    speeds[row.kernel] = Speed(
                        row.kernel, shape, row.gflops, row.vs_baseline, row.rel_error, row.stale
                    )
                else:
                    statuses[row.kernel] = row.status
            columns[shape] = Column(
                card.title, shape, speeds, record.rungs, record.plain_rungs, statuses
            )
        cards.append(CardSpeeds(card, rows, columns))
    return cards


def published(record: Record) -> Iterator[Column]:
    """Shares are computed from the published rates, never copied."""
    table = _float32(record.tables[PublishedRate])
    for (name, *_), frame in table.groupby(["series", "m", "n", "k"]):
        rows = {row.kernel: row for row in rows_of(frame)}
        if name not in record.published or BASELINE not in rows:
            raise StudyError(
                f"The published series {name!r} needs an entry in sources.yaml, "
                f"and a rate for {BASELINE} at each of its sizes."
            )
        series, baseline = record.published[str(name)], rows[BASELINE]
        speeds = {
            kernel: Speed(kernel, row.shape, row.gflops, row.gflops / baseline.gflops)
            for kernel, row in rows.items()
        }
        yield Column(
            series.card, baseline.shape, speeds, record.rungs, record.plain_rungs, {}, series
        )


def _float32(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["dtype"] == "float32"]


def rows_of(frame: pd.DataFrame) -> Iterator[Any]:
    shapes = [Shape(*map(int, sizes)) for sizes in frame[["m", "n", "k"]].to_numpy()]
    yield from frame.assign(shape=pd.Series(shapes, frame.index, object)).itertuples(index=False)


def _by_size(row: Any) -> tuple[bool, int, Shape]:
    return not row.shape.is_cube, row.shape.flops, row.shape
