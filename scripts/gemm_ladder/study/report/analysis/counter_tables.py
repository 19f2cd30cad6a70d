"""Every kernel's counters side by side, on one card at one size: what the figures of them show."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from gemm_ladder.core.describe.descriptions import Level
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.shapes import Shape, by_work
from gemm_ladder.study.diagnose import metrics, pipes, warps
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis import derived_metrics as derived
from gemm_ladder.study.report.analysis.diagnoses import Profile, profiles_on
from gemm_ladder.study.report.analysis.speed import measured, verdict
from gemm_ladder.study.report.results import CardInfo, Results
from gemm_ladder.study.results.rows import Timing

AS_PREDICTED = 1.25  # a factor either way; edges, prologues and epilogues stay inside it
NOTABLE_PERCENT = 10  # a unit or a stall that no kernel takes this far gets no column
TILED_LEVELS: tuple[Level, ...] = ("shared", "global", "l2")
# Bulk copies and the tensor cores' own reads are no load instructions, which is what these count.
UNSEEN_ON_TENSOR_CORES = ("shared", "global")


class Roof(NamedTuple):
    title: str
    metric: str
    bytes_each: int = 1


# By the ceiling's name. A wavefront is one pass over the 128 bytes that L1 and shared memory serve
# at a time, however few of them are wanted, so conflicts and scattered loads count at their cost.
ROOFS = {
    "shared": Roof("L1 and shared memory", "l1tex__data_pipe_lsu_wavefronts.sum", 128),
    "l2": Roof("L2", derived.LEVEL_BYTES["l2"]),
    "dram": Roof("DRAM", "dram__bytes.sum"),
}


class Traffic(NamedTuple):
    """Floats for each element of C."""

    call: "Call"
    level: Level
    measured: float
    predicted: float | None

    @property
    def factor(self) -> float | None:
        return self.measured / self.predicted if self.predicted else None

    @property
    def is_as_predicted(self) -> bool:
        if self.factor is None:
            return self.measured < 1
        return 1 / AS_PREDICTED <= self.factor <= AS_PREDICTED


@dataclass(frozen=True, eq=False)
class Call:
    profile: Profile
    ran: Kernel | None  # None if what ran is not known, as for a stale profile
    ceilings: dict[str, float]  # the card's measured ones
    unseen: tuple[str, ...]  # levels and roofs whose counters miss most of its traffic
    busy: dict[str, float]
    warp_time: dict[str, float]

    @property
    def kernel(self) -> str:
        return self.profile.kernel

    @property
    def gflops(self) -> float | None:
        """By ncu's clock, as its bytes are. It is not the benchmark's rate."""
        nanoseconds = self.profile.total(metrics.DURATION)
        return self.profile.shape.flops / nanoseconds if nanoseconds else None

    @cached_property
    def intensities(self) -> dict[str, float]:
        """FLOP for each byte, under each roof that the call can be placed under."""
        counts = {name: self.profile.total(roof.metric) for name, roof in ROOFS.items()}
        return {
            name: self.profile.shape.flops / (count * ROOFS[name].bytes_each)
            for name, count in counts.items()
            if count and self.gflops and name in self.ceilings and name not in self.unseen
        }

    @cached_property
    def roof_percents(self) -> dict[str, float]:
        """How much of each measured bandwidth it uses."""
        return {
            name: 100 * (self.gflops or 0) / intensity / self.ceilings[name]
            for name, intensity in self.intensities.items()
        }

    @cached_property
    def traffic(self) -> dict[Level, Traffic]:
        m, n, k = self.profile.shape
        # ncu empties the caches before each launch. A later one reads again what L2 would hold.
        is_alone = len(self.profile.launches) == 1
        predicted: dict[Level, float] = {"dram": k / m + k / n} if is_alone else {}
        predicted |= self.ran.predicted_loads(self.profile.shape) if self.ran else {}
        return {
            level: Traffic(self, level, floats, predicted.get(level))
            for level in derived.LEVEL_BYTES
            if level not in self.unseen
            and (floats := derived.loads(self.profile, level)) is not None
        }


@dataclass(frozen=True, eq=False)
class CounterTable:
    shape: Shape
    calls: list[Call]

    def at_roof(self, roof: str) -> list[Call]:
        return [c for c in self.calls if c.roof_percents.get(roof, 0) >= pipes.FULL_PERCENT]

    def nearest_to(self, roof: str) -> Call | None:
        placed = (call for call in self.calls if roof in call.roof_percents)
        return max(placed, key=lambda call: call.roof_percents[roof], default=None)

    @property
    def by_full_unit(self) -> dict[str, list[Call]]:
        """Under the unit's title, or under "" where none is full."""
        judged = (call for call in self.calls if call.profile.longest.limit is not None)
        return grouped(judged, lambda call: call.profile.longest.limit or "")

    @property
    def by_top_state(self) -> dict[str, list[Call]]:
        sampled = (call for call in self.calls if call.warp_time)
        return grouped(sampled, lambda call: max(call.warp_time, key=call.warp_time.__getitem__))

    @property
    def spans(self) -> dict[Level, list[tuple[float, list[Call]]]]:
        """The most and the fewest loads, and all who tie for each, where the kernels differ."""
        spans = {}
        for level in TILED_LEVELS:
            found = [call.traffic[level] for call in self.calls if level in call.traffic]
            used = {each.call: each.measured for each in found if each.measured >= 1}
            if used and max(used.values()) > AS_PREDICTED * min(used.values()):
                spans[level] = [
                    (end, [call for call, x in used.items() if verdict(x / end) == "level"])
                    for end in (max(used.values()), min(used.values()))
                ]
        return spans

    @property
    def predictions(self) -> list[Traffic]:
        return [t for c in self.calls for t in c.traffic.values() if t.predicted is not None]

    @property
    def surprises(self) -> list[Traffic]:
        return [traffic for traffic in self.predictions if not traffic.is_as_predicted]


@dataclass(frozen=True, eq=False)
class CardCounters:
    card: CardInfo
    tables: list[CounterTable]  # from small to large
    ceilings: dict[str, float]
    has_stale_ceilings: bool

    @property
    def large(self) -> CounterTable:
        """Of the shapes that most kernels were profiled at."""
        return self._well_covered[-1]

    @property
    def small(self) -> CounterTable | None:
        return self._well_covered[0] if len(self._well_covered) > 1 else None

    @property
    def drawn(self) -> list[CounterTable]:
        return [self.large, self.small] if self.small else [self.large]

    @property
    def calls(self) -> list[Call]:
        return [call for table in self.drawn for call in table.calls]

    @property
    def unseen(self) -> list[Call]:
        return [call for call in self.large.calls if call.unseen]

    @property
    def roofs(self) -> list[str]:
        return [name for name in ROOFS if any(name in call.intensities for call in self.calls)]

    @property
    def levels(self) -> list[Level]:
        return [x for x in derived.LEVEL_BYTES if any(x in call.traffic for call in self.calls)]

    @property
    def units(self) -> list[str]:
        notable = _notable([call.busy for call in self.calls])
        present = {unit for call in self.calls for unit in call.busy}
        return [u for u in pipes.UNITS if u in notable or u in present & set(pipes.MAIN_UNITS)]

    @property
    def states(self) -> list[str]:
        """Ready first, and then the stalls from the commonest."""
        shares = [call.warp_time for call in self.calls]
        return sorted(
            _notable(shares),
            key=lambda s: (s != derived.READY, -statistics.fmean(x.get(s, 0) for x in shares), s),
        )

    @property
    def _well_covered(self) -> list[CounterTable]:
        most = max(len(table.calls) for table in self.tables)
        return [table for table in self.tables if 2 * len(table.calls) > most]


def findings(results: Results) -> dict[str, Any]:
    waits = {reason: words for reason, (words, _) in warps.STALLS.items()}
    return {
        "profiled_cards": counter_tables(results),
        "roof_titles": {name: roof.title for name, roof in ROOFS.items()},
        "level_titles": derived.LEVEL_TITLES,
        "unit_titles": {name: unit.title for name, unit in pipes.UNITS.items()},
        "stall_words": waits,
        "full_percent": pipes.FULL_PERCENT,
        "as_predicted": AS_PREDICTED,
    }


def is_explained(kernel: Kernel) -> bool:
    """`auto` only repeats another kernel, and an inexact one is shown only beside its error."""
    return not kernel.offered and not kernel.description.inexact


def kernel_as_run(results: Results, profile: Profile) -> Kernel | None:
    """With the card's tuned parameters, and the tile configuration that ran this shape."""
    if profile.stale:
        return None
    kernel = results.tuned[profile.gpu][profile.kernel]
    if not kernel.configurations:
        return kernel
    # The timing's own word for it, since working out the choice again would run the launcher.
    choice = _choices(results).get((profile.gpu, profile.kernel, profile.shape), "")
    return kernel.winners.get(profile.shape) or kernel.configurations.get(choice)


@lru_cache(maxsize=4)
def counter_tables(results: Results) -> list[CardCounters]:
    """The leading card first."""
    found = []
    for card in results.shown:
        rows = results.ceilings(card)
        rates = {name: row.value for name, row in rows.items()}
        if calls := grouped(_calls(results, card, rates), lambda call: call.profile.shape):
            tables = [CounterTable(shape, calls[shape]) for shape in sorted(calls, key=by_work)]
            found.append(CardCounters(card, tables, rates, any(r.stale for r in rows.values())))
    return found


def _calls(results: Results, card: CardInfo, ceilings: dict[str, float]) -> Iterator[Call]:
    for profile in profiles_on(results, card):
        if (kernel := results.kernels.get(profile.kernel)) and is_explained(kernel):
            unseen = UNSEEN_ON_TENSOR_CORES if kernel.tensor_products else ()
            use = derived.busy(profile), derived.warp_time(profile)
            yield Call(profile, kernel_as_run(results, profile), ceilings, unseen, *use)


@lru_cache(maxsize=4)
def _choices(results: Results) -> dict[tuple[str, str, Shape], str]:
    """What ran in each fresh timing, by card, kernel and shape."""
    rows = (row for card in measured(results, Timing) for row in card.timed if not row.stale)
    return {(row.gpu, row.kernel, row.shape): row.choice for row in rows}


def _notable(percents: list[dict[str, float]]) -> set[str]:
    return {name for each in percents for name, x in each.items() if x >= NOTABLE_PERCENT}
