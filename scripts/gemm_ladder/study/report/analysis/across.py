"""Why one card is faster than another: each ratio of speeds as a product of four factors."""

import math
from dataclasses import dataclass
from typing import Any

from gemm_ladder.core.describe.kernels import BASELINE
from gemm_ladder.study.report.analysis.comparisons import compare, rows_at, timed_cards
from gemm_ladder.study.report.analysis.speed import Column, Comparison, measured, verdict
from gemm_ladder.study.report.results import CardInfo, Results
from gemm_ladder.study.results.rows import Timing


@dataclass(frozen=True)
class Split(Comparison):
    """`factor` is `sms` times `lanes` times `clock` times `efficiency`."""

    sms: float
    lanes: float
    clock: float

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
    """A kernel on a card, against that card's baseline and peak, and against the leading card."""

    card: CardInfo
    row: Any
    split: Split | None

    @property
    def of_peak(self) -> float:
        return float(self.row.gflops / 1000 / self.card.facts.fp32_tflops)


@dataclass(frozen=True)
class Standings:
    card: CardInfo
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


def findings(results: Results) -> dict[str, Any]:
    headlines = {each.card.gpu: each.headline for each in measured(results, Timing, inexact=False)}
    cards = timed_cards(results)
    found = [_standings(results, card, headlines[card.gpu], cards[0]) for card in cards]
    return {"across_cards": found}


def _standings(results: Results, card: CardInfo, column: Column, reference: CardInfo) -> Standings:
    rows = rows_at(results, card, column.shape)
    pairs = {} if card is reference else compare(rows, rows_at(results, reference, column.shape))
    splits = {name: _split(pair, card, reference) for name, pair in pairs.items()}
    return Standings(card, [Standing(card, row, splits.get(name)) for name, row in rows.items()])


def _split(pair: Comparison, card: CardInfo, reference: CardInfo) -> Split:
    sms = card.facts.sm_count / reference.facts.sm_count
    lanes = card.facts.fp32_lanes_per_sm / reference.facts.fp32_lanes_per_sm
    return Split(pair.row, pair.over, sms, lanes, _mhz(card, pair.row) / _mhz(reference, pair.over))


def _mhz(card: CardInfo, row: Any) -> float:
    """As read during the timing, or else the boost clock."""
    return float(card.facts.boost_mhz if math.isnan(row.sm_mhz) or not row.sm_mhz else row.sm_mhz)
