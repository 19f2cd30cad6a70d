"""Findings about cards: what is published, what the driver says and what we measured."""

from dataclasses import dataclass
from typing import Any

from gemm_ladder.describe.cards import split_label
from gemm_ladder.report.record import Card, Record
from gemm_ladder.results.rows import Ceiling, Counter, Resources, Status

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


def findings(record: Record) -> dict[str, Any]:
    return {
        "all_cards": list(record.cards.values()),
        "models": [c for c in record.cards.values() if c.datasheet and not c.label],
        "timed_models": {split_label(c.gpu)[0] for c in record.cards.values() if c.runs},
        "resources": resources(record),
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


def resources(record: Record) -> dict[tuple[str, str], dict[str, Any]]:
    """The compiler's row for each kernel and entry point, by card."""
    table = record.tables[Resources]
    found: dict[tuple[str, str], dict[str, Any]] = {}
    for kernel in record.in_order(table["kernel"]):
        rows: list[Any] = list(table[table["kernel"] == kernel].itertuples())
        for entry in sorted({row.entry for row in rows if row.entry}) or [""]:
            # A row with no entry is a failure, and stands for all of the kernel's entries.
            found[kernel, entry] = {row.gpu: row for row in rows if row.entry in (entry, "")}
    return found


def profiled_kernels(record: Record, card: Card) -> list[str]:
    table = record.tables[Counter]
    return record.in_order(table[table["gpu"] == card.gpu]["kernel"])
