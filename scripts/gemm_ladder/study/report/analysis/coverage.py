"""What the page of timings lists and counts, and the rows that have a flaw or no time."""

from collections import Counter, defaultdict
from functools import partial
from typing import Any

from gemm_ladder.core.describe.precisions import FP32
from gemm_ladder.core.describe.sizes import by_work
from gemm_ladder.study.experiments import TIMING_TABLES
from gemm_ladder.study.experiments.sizes import ColdTiming
from gemm_ladder.study.report.analysis.speed import measured, rows_of
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.results.rows import Status, Timing

UNLISTED_TABLES = ("power", "random_shapes")  # they have too many rows
LISTED_IN_EVERY_TYPE = ("timings", "cold_l2")


def findings(results: Results) -> dict[str, Any]:
    listed = [
        (model.table, dtype, card)
        for dtype, view in results.by_type.items()
        for model in TIMING_TABLES
        if model.table not in UNLISTED_TABLES
        and (view is results or model.table in LISTED_IN_EVERY_TYPE)
        for card in measured(view, model)
    ]
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for *_, card in listed:
        count = counts[card.card.gpu]
        count.update(rows=len(card.rows), timed=len(card.timed), throttled=len(card.throttled))
    tables = (results.rows(model).query("status == 'ok'") for model in (Timing, ColdTiming))
    flaws = {(r.gpu, r.kernel, r.detail) for t in tables for r in rows_of(results, t) if r.detail}
    return {
        "unlisted_tables": UNLISTED_TABLES,
        "listed_timings": listed,
        "listed_counts": counts,
        "failed_corner_cases": [(results.cards[gpu], *rest) for gpu, *rest in sorted(flaws)],
        "log_of": partial(log_of, results),
        "untimed_rows": _gaps(results),
    }


def log_of(results: Results, row: Any, table: str) -> str:
    """From the study's root, or "" if it is not there: results may come without their logs."""
    run, *words = (getattr(row, column, "") for column in ("run_id", "kernel", "variant"))
    # The targets fp16 and quick time a part of the main table, and log under their own names.
    stages = ["fp16"] * (getattr(row, "dtype", "") == "float16") + [table, "quick"]
    for stage in stages if table == "timings" else [table.rpartition("/")[2]]:
        name = f"{row.gpu}/runs/{run}/{'.'.join(filter(None, [*words, stage]))}.log"
        if (results.folder / name).is_file():
            return f"results/{name}"
    return ""


def _gaps(results: Results) -> list[dict[str, Any]]:
    """Each has the kernels that failed alike, at the same shapes."""
    gaps: dict[object, dict[str, Any]] = {}
    for model in TIMING_TABLES:
        failed = results.rows(model).query("status != 'ok'")
        order = results.in_order(failed["kernel"])
        groups: Any = failed.groupby(["gpu", "kernel", "dtype", "status", "detail"])
        for key, rows in sorted(groups, key=lambda each: (each[0][0], order.index(each[0][1]))):
            gpu, name, dtype, status, detail = key
            basic, rung = results.basics.get(name), results.on_ladders.get(name)
            needs_whole_tiles = rung and rung.precision.half and rung.description.multiple_of
            if status == Status.UNSUPPORTED and needs_whole_tiles:
                continue  # by design, and for most shapes: the ladder's own page says so
            sizes = sorted({row.shape for row in rows_of(results, rows)}, key=by_work)
            shapes = tuple(str(basic.problem(size) if basic else size) for size in sizes)
            if dtype != (basic.precision if basic else FP32).dtype:
                detail = f"{dtype}: {detail}"
            alike = {"table": model.table, "shapes": shapes, "status": status, "detail": detail}
            gap = alike | {"card": results.cards[gpu], "kernels": []}
            gaps.setdefault((gpu, *alike.values()), gap)["kernels"].append(name)
    return list(gaps.values())
