"""Findings about cards: what is published, what the driver says and what we measured."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from gemm_ladder.describe.cards import Datasheet, split_label
from gemm_ladder.report.record import Card, Record
from gemm_ladder.results.rows import Ceiling, Counter, Resources, Status

MIB = 2**20
FIRST_WIDE_SM = 80  # from Ampere on, shared memory serves 128 bytes a clock; Turing's serves 64


@dataclass(frozen=True)
class Property:
    name: str
    datasheet: float | None = None
    driver: float | None = None
    measured: float | None = None
    stale: bool = False

    @property
    def share(self) -> float | None:
        """Where the two differ, the driver is right."""
        peak = self.driver or self.datasheet
        return self.measured / peak if self.measured and peak else None


@dataclass(frozen=True)
class ComputedCeilings:
    """From a datasheet alone."""

    sheet: Datasheet

    @property
    def gflops(self) -> float:
        return self.sheet.fp32_tflops * 1000

    @property
    def shared_gbps(self) -> float:
        bytes_a_clock = 128 if self.sheet.sm >= FIRST_WIDE_SM else 64
        return self.sheet.sm_count * bytes_a_clock * self.sheet.boost_mhz / 1000

    @property
    def flop_per_shared_byte(self) -> float:
        return self.gflops / self.shared_gbps

    @property
    def flop_per_dram_byte(self) -> float:
        return self.gflops / self.sheet.dram_gbps

    @property
    def smallest_cube(self) -> int:
        """From here on, moving A, B and C once (12 n^2 bytes) takes less time than 2 n^3 FLOP."""
        return math.ceil(6 * self.flop_per_dram_byte)


@dataclass(frozen=True)
class Compiled:
    """The compiler's rows, with one column for all the cards that get the same."""

    columns: list[list[Card]]
    # By kernel, then by entry point and member of its family. A cell for each column.
    kernels: dict[str, dict[tuple[str, str], list[Any]]]


def findings(record: Record) -> dict[str, Any]:
    return {
        "all_cards": list(record.cards.values()),
        "models": [c for c in record.cards.values() if c.datasheet and not c.label],
        "timed_models": {split_label(c.gpu)[0] for c in record.cards.values() if c.runs},
        "compiled": compiled(record),
        "computed_ceilings": ComputedCeilings,
        "properties": lambda card: properties(record, card),
        "profiled_kernels": lambda card: profiled_kernels(record, card),
    }


def properties(record: Record, card: Card) -> list[Property]:
    table = record.tables[Ceiling]
    ok = table[(table["gpu"] == card.gpu) & (table["status"] == Status.OK)]
    ceilings: dict[Any, Any] = {row.ceiling: row for row in ok.itertuples()}
    run = card.latest_run

    def stated(name: str, key: str, ceiling: str = "", unit: float = 1, **given: Any) -> Property:
        row = ceilings.get(ceiling)
        figures = {
            "datasheet": getattr(card.datasheet, key, None),
            "driver": getattr(card.driver, key, None),
            "measured": row.value / unit if row else None,
        }
        return Property(name, **(figures | given), stale=bool(row and row.stale))

    facts = card.driver
    found = [
        stated("SMs", "sm_count"),
        stated("Threads per SM", "threads_per_sm"),
        stated("Shared memory per SM, KiB", "shared_kib_per_sm"),
        stated("L2, MiB", "l2_mib", driver=facts and facts.l2_bytes / MIB),
        stated("Memory, GiB", "memory_gb", driver=facts and facts.memory_bytes / MIB / 1024),
        stated("Power limit, W", "power_watts", driver=run and run.setup.power_limit_watts),
        stated("Boost clock, MHz", "boost_mhz"),
        stated("FP32 rate (FFMA), TFLOP/s", "fp32_tflops", "ffma", unit=1000),
        stated("DRAM bandwidth, GB/s", "dram_gbps", "dram"),
        stated("L2 bandwidth, GB/s", "", "l2"),
        stated("Shared-memory bandwidth, GB/s", "", "shared"),
    ]
    return [each for each in found if each.datasheet or each.driver or each.measured]


def compiled(record: Record) -> Compiled:
    by_card: dict[str, dict[tuple[str, str], Any]] = defaultdict(dict)
    rows: list[Any] = list(record.tables[Resources].itertuples())
    for row in rows:
        by_card[row.gpu][row.kernel, row.entry] = row
    alike = defaultdict(list)
    for gpu, card in record.cards.items():
        if gpu in by_card:
            alike[frozenset((key, _shown(row)) for key, row in by_card[gpu].items())].append(card)
    firsts = [by_card[cards[0].gpu] for cards in alike.values()]

    kernels = {}
    for kernel in record.in_order(row.kernel for row in rows):
        family = list(record.kernels[kernel].members) if kernel in record.kernels else []
        places = {member: place for place, member in enumerate(family)}
        names = {name for first in firsts for each, name in first if each == kernel and name}
        parts = sorted(
            (name.rpartition(" ") for name in names or [""]),
            key=lambda part: (part[2], places.get(part[0], 0), part[0]),
        )
        # A row with no entry is a failure, and stands for all of the kernel's entries.
        kernels[kernel] = {
            (entry, member): [
                first.get((kernel, member + gap + entry)) or first.get((kernel, ""))
                for first in firsts
            ]
            for member, gap, entry in parts
        }
    return Compiled(list(alike.values()), kernels)


def _shown(row: Any) -> tuple[object, ...]:
    figures = (row.registers, row.occupancy, row.spill_bytes) if row.status == Status.OK else ()
    return row.status, row.stale, *figures


def profiled_kernels(record: Record, card: Card) -> list[str]:
    table = record.tables[Counter]
    return record.in_order(table[table["gpu"] == card.gpu]["kernel"])
