"""Findings about cards: what is published, what the driver says and what we measured."""

import math
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from gemm_ladder.core.describe.cards import Datasheet
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.results import CardInfo, Results, Summary
from gemm_ladder.study.results.rows import Resources

# The title, the datasheet's key, the measured ceiling, and how many of its units make the title's.
PROPERTIES = (
    ("SMs", "sm_count", "", 1),
    ("Threads per SM", "threads_per_sm", "", 1),
    ("Shared memory per SM, KiB", "shared_kib_per_sm", "", 1),
    ("L2, MiB", "l2_mib", "", 1),
    ("Memory, GiB", "memory_gb", "", 1),
    ("Power limit, W", "power_watts", "", 1),
    ("Boost clock, MHz", "boost_mhz", "", 1),
    ("FP32 rate (FFMA), TFLOP/s", "fp32_tflops", "ffma", 1000),
    ("Tensor rate (measured with mma.sync), TFLOP/s", "tensor_fp16_tflops", "mma", 1000),
    ("DRAM bandwidth, GB/s", "dram_gbps", "dram", 1),
    ("L2 bandwidth, GB/s", "", "l2", 1),
    ("Shared-memory bandwidth, GB/s", "", "shared", 1),
)


def findings(results: Results) -> dict[str, Any]:
    return {
        "shown_cards": results.shown,
        "models": [card for card in results.cards.values() if card.datasheet and not card.label],
        "timed_models": {card.model for card in results.cards.values() if card.runs},
        "compiled": _compiled(results),
        "computed_ceilings": _computed_ceilings,
        "properties": lambda card: _properties(results, card),
    }


def _computed_ceilings(sheet: Datasheet) -> dict[str, float]:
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


def _properties(results: Results, card: CardInfo) -> Iterator[Summary]:
    """Of a card that has a run."""
    ceilings, run = results.ceilings(card), card.latest_run
    watts = run and run.setup.power_limit_watts
    reported = {"l2_mib": card.l2_mib, "memory_gb": card.memory_gib, "power_watts": watts}
    for name, key, ceiling, unit in PROPERTIES:
        sheet, row = getattr(card.datasheet, key, None), ceilings.get(ceiling)
        driver, measured = getattr(card.driver, key, reported.get(key)), row and row.value / unit
        if (peak := driver or sheet) or measured:
            figures = {"datasheet": sheet, "driver": driver, "measured": measured}
            share = measured / peak if measured and peak else None
            yield Summary(name=name, **figures, share=share, stale=row and row.stale)


def _compiled(results: Results) -> Summary:
    """The compiler's rows by kernel and entry, with one column for all cards that get the same."""
    rows = [r for r in results.stored[Resources] if not r.card.label or r.card in results.shown]
    by_card = grouped(rows, lambda row: row.card)

    def figures(card: CardInfo) -> frozenset[object]:
        columns = attrgetter("kernel", "entry", "status", "registers", "occupancy", "spill_bytes")
        return frozenset((columns(row.original), row.stale) for row in by_card[card])

    alike = list(grouped(by_card, figures).values())
    cells = [{(row.kernel, row.entry): row for row in by_card[cards[0]]} for cards in alike]
    order = results.in_order(row.kernel for row in rows)
    keys = sorted(set().union(*cells), key=lambda key: (order.index(key[0]), key[1]))
    return Summary(columns=alike, lines={key: [each.get(key) for each in cells] for key in keys})
