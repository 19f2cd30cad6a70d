"""The bandwidth experiment: what speed follows from DRAM's, between cards otherwise alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gemm_ladder.core.describe.cards import Datasheet
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.experiments.limits import BandwidthTiming
from gemm_ladder.study.report.analysis.comparisons import (
    HALF_HEADLINE,
    STUDY_SIZES,
    compare,
    rows_at,
    sound_rows,
    study_kernels,
    timed_cards,
)
from gemm_ladder.study.report.analysis.speed import Comparison, verdict
from gemm_ladder.study.report.results import CardInfo, Results
from gemm_ladder.study.results.rows import Timing

LEAST_BANDWIDTH_RATIO = 1.2  # so that half of the difference still lies well outside the noise


@dataclass(frozen=True)
class Condition:
    """Speeds on the card with more bandwidth, over those on its twin."""

    shape: Shape
    cold: bool
    speeds: dict[str, Comparison]

    @property
    def is_control(self) -> bool:
        return not self.shape.is_cube

    @property
    def title(self) -> str:
        cache = "cold L2" if self.cold else "warm L2"
        return f"Thin: {self.shape}" if self.is_control else f"{self.shape}, {cache}"


@dataclass(frozen=True)
class Twins:
    """Two cards that differ in DRAM bandwidth and little else."""

    narrow: CardInfo
    wide: CardInfo
    ratio: float
    is_probed: bool  # the ratio is that of the DRAM probe's rates, and not of specifications
    conditions: list[Condition]
    judged_kernels: list[str]

    @property
    def l2_mib(self) -> list[float]:
        cards = (self.narrow.facts, self.wide.facts)
        return [c.l2_mib if isinstance(c, Datasheet) else c.l2_bytes / 2**20 for c in cards]

    @property
    def tuned_apart(self) -> list[str]:
        speeds = (speed for each in self.conditions for speed in each.speeds.values())
        return list(dict.fromkeys(speed.kernel for speed in speeds if speed.tuned_apart))

    def follows(self, speed: Comparison) -> bool:
        possible = self.control.factor if self.control and self.control_gains else self.ratio
        return speed.verdict == "faster" and speed.factor >= _half_way_to(possible)

    @property
    def judged(self) -> list[Comparison]:
        cubes = (each.speeds for each in self.conditions if not each.is_control)
        return [speeds[k] for speeds in cubes for k in self.judged_kernels if k in speeds]

    @property
    def followers(self) -> list[Comparison]:
        return list(filter(self.follows, self.judged))

    @property
    def control(self) -> Comparison | None:
        """The best gain on the shape that is made to wait for DRAM, by the same code on both."""
        speeds = (s for each in self.conditions if each.is_control for s in each.speeds.values())
        alike = (speed for speed in speeds if not speed.tuned_apart)
        return max(alike, key=lambda speed: speed.factor, default=None)

    @property
    def control_gains(self) -> bool:
        return self.control is not None and self.control.verdict == "faster"

    @property
    def control_is_weak(self) -> bool:
        """It gains, but too little for bandwidth to be all that holds it back."""
        return self.control is not None and self.control.factor < _half_way_to(self.ratio)

    @property
    def is_blind(self) -> bool:
        """If the control gains nothing and no probe did, finding no effect proves nothing."""
        return self.control is not None and not (self.control_gains or self.is_probed)

    @property
    def supports(self) -> bool | None:
        if 2 * len(self.followers) > len(self.judged):
            return True
        return None if self.is_blind or not self.judged else False


@dataclass(frozen=True)
class ColdCache:
    """What needs no twin: one card with its L2 kept cold."""

    card: CardInfo
    over_warm: list[Comparison]
    control: Any  # the fastest row on the control's shape, if there is one
    dram_gbps: float

    @property
    def control_gbps(self) -> float:
        """Counting each matrix once, which is the least that can have moved."""
        return float(self.control.shape.float32_bytes / self.control.seconds / 1e9)


def findings(results: Results) -> dict[str, Any]:
    return {"twins": find_twins(results), "cold_caches": list(_cold_caches(results))}


def find_twins(results: Results) -> list[Twins]:
    """Each card with its widest twin alone, so that the pairs are never more than the cards."""
    cards = timed_cards(results)
    found = ([pair for wide in cards if (pair := _pair(results, c, wide))] for c in cards)
    return [max(pairs, key=lambda pair: pair.ratio) for pairs in found if pairs]


def _pair(results: Results, narrow: CardInfo, wide: CardInfo) -> Twins | None:
    probed = [gbps for card in (narrow, wide) if (gbps := _probed_gbps(results, card))]
    is_probed = len(probed) == 2
    low, high = probed if is_probed else (narrow.facts.dram_gbps, wide.facts.dram_gbps)
    if not (high >= LEAST_BANDWIDTH_RATIO * low > 0 and _otherwise_alike(narrow, wide)):
        return None
    conditions = _conditions(results, narrow, wide)
    pair = Twins(narrow, wide, high / low, is_probed, conditions, study_kernels(results))
    return pair if conditions else None


def _half_way_to(ratio: float) -> float:
    return (1 + ratio) / 2


def _otherwise_alike(one: CardInfo, other: CardInfo) -> bool:
    a, b = one.facts, other.facts
    watts = one.power_watts / other.power_watts if one.power_watts and other.power_watts else 1
    same_sms = (a.compute_capability, a.sm_count) == (b.compute_capability, b.sm_count)
    return same_sms and verdict(a.boost_mhz / b.boost_mhz) == verdict(watts) == "level"


def _conditions(results: Results, narrow: CardInfo, wide: CardInfo) -> list[Condition]:
    def under(shape: Shape, model: type[Timing]) -> Condition:
        speeds = compare(*(rows_at(results, card, shape, model) for card in (wide, narrow)))
        return Condition(shape, model is BandwidthTiming, speeds)

    warm = [found for shape in STUDY_SIZES if (found := under(shape, Timing)).speeds]
    cold_shapes = sound_rows(results, BandwidthTiming).get(wide.gpu, {})
    cold = [found for shape in cold_shapes if (found := under(shape, BandwidthTiming)).speeds]
    return warm[:1] + sorted(cold, key=lambda each: each.is_control)


def _cold_caches(results: Results) -> Iterator[ColdCache]:
    for card in timed_cards(results):
        shapes = sound_rows(results, BandwidthTiming).get(card.gpu, {})
        cold, warm = (rows_at(results, card, HALF_HEADLINE, t) for t in (BandwidthTiming, Timing))
        controls = (row for shape, rows in shapes.items() if not shape.is_cube for row in rows)
        over_warm = sorted(compare(cold, warm).values(), key=lambda each: each.factor)
        control = max(controls, key=lambda row: row.gflops, default=None)
        if over_warm or control:
            dram_gbps = _probed_gbps(results, card) or card.facts.dram_gbps
            yield ColdCache(card, over_warm, control, dram_gbps)


def _probed_gbps(results: Results, card: CardInfo) -> float | None:
    """The DRAM probe's rate, if it had the card to itself."""
    row = results.ceilings(card).get("dram")
    return row.value if row and not card.was_in_use(row.run_id) else None
