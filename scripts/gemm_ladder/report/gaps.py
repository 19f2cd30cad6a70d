"""The rows that have no time, in every table of timings."""

from dataclasses import dataclass
from typing import Any

from gemm_ladder.describe.shapes import Shape
from gemm_ladder.report.record import Card, Record
from gemm_ladder.report.speed import measured
from gemm_ladder.results.rows import TIMING_TABLES


@dataclass(frozen=True)
class Gap:
    """Kernels that failed alike, at the same shapes."""

    card: Card
    table: str
    kernels: list[str]
    shapes: tuple[Shape, ...]
    status: str
    detail: str


def findings(record: Record) -> dict[str, Any]:
    gaps: dict[object, Gap] = {}
    for model in TIMING_TABLES:
        for speeds in measured(record, model):
            for (kernel, status, detail), repeated in speeds.gaps.items():
                shapes = tuple(dict.fromkeys(repeated))
                gap = Gap(speeds.card, model.table, [], shapes, status, detail)
                key = (speeds.card.gpu, model, shapes, status, detail)
                gaps.setdefault(key, gap).kernels.append(kernel)
    return {"untimed_rows": list(gaps.values())}
