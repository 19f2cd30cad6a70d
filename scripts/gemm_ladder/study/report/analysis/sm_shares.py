"""The smaller-GPU experiment: the ladder on some of a card's SMs."""

from dataclasses import dataclass
from typing import Any

from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.experiments.limits import ShareTiming
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis.comparisons import compare, rows_at, sound_rows, timed_cards
from gemm_ladder.study.report.analysis.speed import Comparison, Verdict, verdict
from gemm_ladder.study.report.results import CardInfo, Results


@dataclass(frozen=True)
class Confined(Comparison):
    """A kernel on some of the SMs, over itself on all of them."""

    card: CardInfo

    @property
    def fraction(self) -> float:
        return float(self.row.sms / self.card.facts.sm_count)

    @property
    def per_sm(self) -> float:
        return self.factor / self.fraction

    @property
    def change_per_sm(self) -> Verdict:
        return verdict(self.per_sm)

    @property
    def clock_changed(self) -> bool:
        return verdict(self.row.sm_mhz / self.over.sm_mhz) != "level" if self.over.sm_mhz else False

    @property
    def baseline_per_sm(self) -> float:
        return float(self.per_sm * self.over.vs_baseline / self.row.vs_baseline)

    @property
    def fair_share(self) -> float:
        """Of a baseline that is no slower per SM than on the whole card, which it may plan for."""
        return float(self.row.vs_baseline * (self.baseline_per_sm if self.baseline_slowed else 1))

    @property
    def baseline_slowed(self) -> bool:
        return verdict(self.baseline_per_sm) == "slower"

    @property
    def change(self) -> Verdict:
        return verdict(self.fair_share / self.over.vs_baseline)

    @property
    def supports(self) -> bool:
        return self.change == "faster"


@dataclass(frozen=True)
class Part:
    """Some SMs of one card, at one shape."""

    card: CardInfo
    sms: int
    shape: Shape
    kernels: dict[str, Confined]

    @property
    def changed(self) -> list[Confined]:
        """Those whose speed per SM is not the whole card's."""
        return [each for each in self.kernels.values() if each.change_per_sm != "level"]


def findings(results: Results) -> dict[str, Any]:
    return {"sm_parts": parts(results), "smallest_parts": smallest_parts(results)}


def parts(results: Results) -> list[Part]:
    """For each card, the largest shape and the fewest SMs come first."""
    found = []
    for card in timed_cards(results):
        by_shape = sound_rows(results, ShareTiming).get(card.gpu, {})
        for shape in sorted(by_shape, key=lambda shape: -shape.flops):
            rows = [row for row in by_shape[shape] if row.sms < card.facts.sm_count]
            for sms in sorted({int(row.sms) for row in rows}):
                some = {row.kernel: row for row in rows if row.sms == sms}
                pairs = compare(some, rows_at(results, card, shape)).values()
                if kernels := {pair.kernel: Confined(pair.row, pair.over, card) for pair in pairs}:
                    found.append(Part(card, sms, shape, kernels))
    return found


def smallest_parts(results: Results) -> list[Part]:
    return [own[0] for own in grouped(parts(results), lambda part: part.card.gpu).values()]
