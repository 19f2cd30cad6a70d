"""What the page of timings lists and counts, and the rows that have a flaw or no time."""

from functools import partial
from typing import Any

from gemm_ladder.study.describe.sizes import by_work
from gemm_ladder.study.experiments import TIMING_TABLES
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis.speed import timings
from gemm_ladder.study.report.results import CardInfo, Results, Summary, ok
from gemm_ladder.study.results.rows import Status

UNLISTED_TABLES = ("power", "random_shapes")  # they have too many rows


def findings(results: Results) -> dict[str, Any]:
    cards = (card for card in results.shown if card.runs or card.gpu in results.last_measured)
    found = [_of_card(results, card) for card in cards]
    return {"coverage": found, "log_of": partial(log_of, results)}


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


def _of_card(results: Results, card: CardInfo) -> Summary:
    every = [row for model in TIMING_TABLES for row in results.rows(model) if row.card is card]
    models = [model for model in TIMING_TABLES if model.table not in UNLISTED_TABLES]
    typed = (r for view in results.by_type.values() for m in models for r in timings(view, m))
    listed, folder = [row for row in typed if row.card is card], results.folder / card.gpu
    main = [row for row in ok(every) if row.source.table in ("timings", "cold_l2")]
    return Summary(
        card=card,
        tables=list(grouped(listed, lambda row: (row.source, row.dtype)).values()),
        counts=(len(listed), len(ok(listed)), sum(row.throttled_share > 0 for row in ok(listed))),
        stale=results.in_order(row.kernel for row in every if row.stale),
        flaws=sorted({(row.kernel, row.detail) for row in main if row.detail}),
        gaps=_gaps(results, [row for row in every if row.status != Status.OK]),
        files=sorted(path.relative_to(folder).as_posix() for path in folder.glob("**/[!.]*.csv")),
    )


def _gaps(results: Results, failed: list[Summary]) -> list[list[Summary]]:
    """The rows that failed alike, smallest first.

    Most rungs in a half type need whole tiles by design, which the ladder's own page says.
    """
    ours = results.on_ladders.items()
    tiled = [name for name, k in ours if k.precision.half and k.description.multiple_of]
    rows = (row for row in failed if not (row.status == Status.UNSUPPORTED and row.kernel in tiled))
    ranked = sorted(rows, key=lambda row: by_work(row.shape))
    return list(
        grouped(ranked, lambda r: (r.source, r.kernel, r.dtype, r.status, r.detail)).values()
    )
