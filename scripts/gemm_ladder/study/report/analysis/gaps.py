"""The rows that have no time, in every table of timings."""

from dataclasses import dataclass
from typing import Any

from gemm_ladder.core.describe.precisions import FP32
from gemm_ladder.core.describe.shapes import by_work
from gemm_ladder.study.experiments import TIMING_TABLES
from gemm_ladder.study.report.analysis.speed import rows_of
from gemm_ladder.study.report.results import CardInfo, Results
from gemm_ladder.study.results.rows import Status


@dataclass(frozen=True)
class Gap:
    """Kernels that failed alike, at the same shapes."""

    card: CardInfo
    table: str
    kernels: list[str]
    shapes: tuple[str, ...]
    status: str
    detail: str


def findings(results: Results) -> dict[str, Any]:
    gaps: dict[object, Gap] = {}
    for model in TIMING_TABLES:
        table = results.rows(model)
        failed = table[table["status"] != Status.OK]
        order = results.in_order(failed["kernel"])
        groups: Any = failed.groupby(["gpu", "kernel", "dtype", "status", "detail"])
        for key, rows in sorted(groups, key=lambda each: (each[0][0], order.index(each[0][1]))):
            gpu, name, dtype, status, detail = key
            if status == Status.UNSUPPORTED and _asks_for_whole_tiles(results, name):
                continue  # by design, and for most shapes: the ladder's own page says so
            kernel = results.basics.get(name)
            sizes = sorted({row.shape for row in rows_of(rows)}, key=by_work)
            shapes = tuple(str(kernel.problem(size) if kernel else size) for size in sizes)
            if dtype != (kernel.precision if kernel else FP32).dtype:
                detail = f"{dtype}: {detail}"
            gap = Gap(results.cards[gpu], model.table, [], shapes, status, detail)
            gaps.setdefault((gpu, model, shapes, status, detail), gap).kernels.append(name)
    return {"untimed_rows": list(gaps.values())}


def _asks_for_whole_tiles(results: Results, name: str) -> bool:
    kernel = results.on_ladders.get(name)
    return bool(kernel and kernel.precision.half and kernel.description.multiple_of)
