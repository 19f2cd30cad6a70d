"""Findings about cards: what is published, what the driver says and what we measured."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from gemm_ladder.core.describe.cards import Datasheet
from gemm_ladder.study.report.results import CardInfo, Results
from gemm_ladder.study.results.rows import Counter, Resources, Status

MIB = 2**20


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
class Compiled:
    """The compiler's rows, with one column for all the cards that get the same."""

    columns: list[list[CardInfo]]
    # By kernel, then by entry point and tile configuration. A cell for each column.
    kernels: dict[str, dict[tuple[str, str], list[Any]]]


def findings(results: Results) -> dict[str, Any]:
    return {
        "all_cards": list(results.cards.values()),
        "shown_cards": results.shown,
        "models": [c for c in results.cards.values() if c.datasheet and not c.label],
        "timed_models": {c.model for c in results.cards.values() if c.runs},
        "compiled": compiled(results),
        "computed_ceilings": computed_ceilings,
        "properties": lambda card: properties(results, card),
        "profiled_kernels": lambda card: profiled_kernels(results, card),
    }


def computed_ceilings(sheet: Datasheet) -> dict[str, float]:
    gflops, bytes_a_clock = sheet.fp32_tflops * 1000, sheet.traits.shared_bytes_per_clock
    shared_gbps = sheet.sm_count * bytes_a_clock * sheet.boost_mhz / 1000
    return {
        "gflops": gflops,
        "shared_gbps": shared_gbps,
        "flop_per_shared_byte": gflops / shared_gbps,
        "flop_per_dram_byte": gflops / sheet.dram_gbps,
        # From here on, moving A, B and C once (12 n^2 bytes) takes less time than 2 n^3 FLOP.
        "smallest_cube": math.ceil(6 * gflops / sheet.dram_gbps),
    }


def properties(results: Results, card: CardInfo) -> list[Property]:
    ceilings, run = results.ceilings(card), card.latest_run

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
        stated("Tensor rate (measured with mma.sync), TFLOP/s", "tensor_fp16_tflops", "mma", 1000),
        stated("DRAM bandwidth, GB/s", "dram_gbps", "dram"),
        stated("L2 bandwidth, GB/s", "", "l2"),
        stated("Shared-memory bandwidth, GB/s", "", "shared"),
    ]
    return [each for each in found if each.datasheet or each.driver or each.measured]


def compiled(results: Results) -> Compiled:
    by_card: dict[str, dict[tuple[str, str], Any]] = defaultdict(dict)
    rows: list[Any] = list(results.tables[Resources].itertuples())
    for row in rows:
        by_card[row.gpu][row.kernel, row.entry] = row
    alike = defaultdict(list)
    for gpu, card in results.cards.items():
        if gpu in by_card and (not card.label or card in results.shown):
            alike[frozenset((key, _shown(row)) for key, row in by_card[gpu].items())].append(card)
    firsts = [by_card[cards[0].gpu] for cards in alike.values()]

    kernels = {}
    for kernel in results.in_order(row.kernel for row in rows):
        order = described.configurations if (described := results.on_ladders.get(kernel)) else ()
        places = {configuration: place for place, configuration in enumerate(order)}
        names = {name for first in firsts for each, name in first if each == kernel and name}
        parts = sorted(
            (name.rpartition(" ") for name in names or [""]),
            key=lambda part: (part[2], places.get(part[0], 0), part[0]),
        )
        # A row with no entry is a failure, and stands for all of the kernel's entries.
        kernels[kernel] = {
            (entry, configuration): [
                first.get((kernel, configuration + gap + entry)) or first.get((kernel, ""))
                for first in firsts
            ]
            for configuration, gap, entry in parts
        }
    return Compiled(list(alike.values()), kernels)


def _shown(row: Any) -> tuple[object, ...]:
    figures = (row.registers, row.occupancy, row.spill_bytes) if row.status == Status.OK else ()
    return row.status, row.stale, *figures


def profiled_kernels(results: Results, card: CardInfo) -> list[str]:
    table = results.tables[Counter]
    return results.in_order(table[table["gpu"] == card.gpu]["kernel"])
