"""Why one card is faster than another: each ratio of speeds as a product of four factors."""

import math
from dataclasses import dataclass
from typing import Any

from gemm_ladder.describe.kernels import BASELINE
from gemm_ladder.report.comparisons import Comparison, compare, rows_at, timed_cards
from gemm_ladder.report.record import Card, Record
from gemm_ladder.report.speed import Column, measured, verdict


@dataclass(frozen=True)
class Split(Comparison):
    """`factor` is `sms` times `lanes` times `clock` times `efficiency`."""

    card: Card
    reference: Card

    @property
    def sms(self) -> float:
        return self.card.facts.sm_count / self.reference.facts.sm_count

    @property
    def lanes(self) -> float:
        return self.card.facts.fp32_lanes_per_sm / self.reference.facts.fp32_lanes_per_sm

    @property
    def clock(self) -> float:
        return _mhz(self.card, self.row) / _mhz(self.reference, self.over)

    @property
    def efficiency(self) -> float:
        """What is left: the work done per lane and cycle."""
        return self.factor / (self.sms * self.lanes * self.clock)

    @property
    def largest_factor(self) -> str | None:
        """Of those that explain the difference, if there is one."""
        factors = {name: getattr(self, name) for name in ("sms", "lanes", "clock", "efficiency")}
        pick = max if self.factor > 1 else min
        return None if self.verdict == "level" else pick(factors, key=factors.__getitem__)


@dataclass(frozen=True)
class Standing:
    """A kernel on a card, against that card's baseline and peak, and against the reference card."""

    card: Card
    row: Any
    split: Split | None
    leads: bool  # the baseline, the fastest rung, or the fastest plain one

    @property
    def of_peak(self) -> float:
        return float(self.row.gflops / 1000 / self.card.facts.fp32_tflops)


@dataclass(frozen=True)
class CardStandings:
    card: Card
    standings: list[Standing]

    @property
    def splits(self) -> list[Split]:
        return [each.split for each in self.standings if each.split]

    @property
    def baseline(self) -> Split | None:
        return next((split for split in self.splits if split.kernel == BASELINE), None)

    @property
    def less_or_more_efficient(self) -> list[Split]:
        """The largest difference first."""
        unlike = (split for split in self.splits if verdict(split.efficiency) != "level")
        return sorted(unlike, key=lambda split: -abs(math.log(split.efficiency)))


def findings(record: Record) -> dict[str, Any]:
    headlines = {speeds.card.gpu: speeds.headline for speeds in measured(record, inexact=False)}
    cards = sorted(timed_cards(record), key=lambda card: -card.facts.fp32_tflops)
    found = [_standings(record, card, headlines[card.gpu], cards[0]) for card in cards]
    return {"across_cards": found}


def _standings(record: Record, card: Card, column: Column, reference: Card) -> CardStandings:
    rows = rows_at(record, card, column.shape)
    pairs = {} if card is reference else compare(rows, rows_at(record, reference, column.shape))
    splits = {name: Split(pair.row, pair.over, card, reference) for name, pair in pairs.items()}
    leaders = {BASELINE, *(speed.kernel for speed in (column.best, column.best_plain) if speed)}
    return CardStandings(
        card, [Standing(card, row, splits.get(name), name in leaders) for name, row in rows.items()]
    )


def _mhz(card: Card, row: Any) -> float:
    """As read during the timing, or else the boost clock."""
    return float(card.facts.boost_mhz if math.isnan(row.sm_mhz) or not row.sm_mhz else row.sm_mhz)
