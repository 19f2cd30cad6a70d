"""The smaller-GPU experiment: the ladder on some of a card's SMs."""

from dataclasses import dataclass
from typing import Any, ClassVar

from matplotlib.figure import Figure

from gemm_ladder.describe.shapes import Shape
from gemm_ladder.report.comparisons import Comparison, compare, rows_at, sound_rows, timed_cards
from gemm_ladder.report.figures import ratio_bar, ratio_panels
from gemm_ladder.report.record import Card, Record
from gemm_ladder.report.speed import Verdict, verdict
from gemm_ladder.report.style import Look
from gemm_ladder.results.rows import ShareTiming


@dataclass(frozen=True)
class Confined(Comparison):
    """A kernel on some of the SMs, over itself on all of them."""

    kind: ClassVar[str] = "confined"

    card: Card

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

    card: Card
    sms: int
    shape: Shape
    kernels: dict[str, Confined]

    @property
    def changed(self) -> list[Confined]:
        """Those whose speed per SM is not the whole card's."""
        return [each for each in self.kernels.values() if each.change_per_sm != "level"]


def findings(record: Record) -> dict[str, Any]:
    return {"sm_parts": parts(record), "smallest_parts": smallest_parts(record)}


def plot_sm_shares(record: Record, look: Look) -> Figure:
    bars = {
        f"{part.card.title} at {part.shape}, {part.sms} of {part.card.facts.sm_count} SMs": [
            ratio_bar(each.kernel, each.per_sm, each.stale) for each in part.kernels.values()
        ]
        for part in smallest_parts(record)
    }
    return ratio_panels(bars, look, "Speed per SM over the whole card's (dashed: equal)")


def parts(record: Record) -> list[Part]:
    """For each card, the largest shape and the fewest SMs come first."""
    found = []
    for card in timed_cards(record):
        by_shape = sound_rows(record, ShareTiming).get(card.gpu, {})
        for shape in sorted(by_shape, key=lambda shape: -shape.flops):
            rows = [row for row in by_shape[shape] if row.sms < card.facts.sm_count]
            for sms in sorted({int(row.sms) for row in rows}):
                some = {row.kernel: row for row in rows if row.sms == sms}
                pairs = compare(some, rows_at(record, card, shape)).values()
                if kernels := {pair.kernel: Confined(pair.row, pair.over, card) for pair in pairs}:
                    found.append(Part(card, sms, shape, kernels))
    return found


def smallest_parts(record: Record) -> list[Part]:
    first: dict[str, Part] = {}
    for part in parts(record):
        first.setdefault(part.card.gpu, part)
    return list(first.values())
