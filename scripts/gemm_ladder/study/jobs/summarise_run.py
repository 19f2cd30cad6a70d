"""What a run prints: a line for each kernel as it finishes, and at the end a summary of all."""

import itertools
import logging
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from tabulate import tabulate

from gemm_ladder.core.describe.shapes import HEADLINE
from gemm_ladder.study.experiments import TIMING_TABLES
from gemm_ladder.study.experiments.basics import LaunchTiming
from gemm_ladder.study.experiments.sizes import VariantTiming
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.results.rows import Status, Timing
from gemm_ladder.study.results.staged import StagedRows

# As Snakemake names its events, and begins the messages that have none. All else is shown.
EVENTS = {"job_info", "job_started", "job_finished", "progress", "resources_info", "run_info"}
MESSAGES = ("Building DAG", "Using shell", "Select jobs", "Touching output", "Rules claiming")


def label(row: Timing) -> str:
    return f"{row.kernel}.{row.variant}" if isinstance(row, VariantTiming) else row.label()


def most_prominent(rows: Iterable[Timing]) -> Timing | None:
    """Of those with a time. Of a sweep over launch shapes, it is the best."""

    def prominence(row: Timing) -> tuple[bool, int, float]:
        rate = row.gflops if isinstance(row, LaunchTiming) else None
        return row.shape == HEADLINE, row.shape.flops, rate or 0.0

    return max((row for row in rows if row.status == Status.OK), key=prominence, default=None)


def by_kernel(staged: Sequence[StagedRows]) -> list[list[Timing]]:
    timings = (row for each in staged for row in each.of(Timing) if type(row) in TIMING_TABLES)
    return [list(rows) for _, rows in itertools.groupby(timings, label)]


def kernel_line(rows: list[Timing]) -> str:
    """Its speed at the most telling size, and the first reason why another has none."""
    parts = [f"{label(rows[0]):36}"]
    if (shown := most_prominent(rows)) and shown.seconds:
        share = f"{shown.vs_baseline:6.1%} of baseline"
        parts.append(f"{shown.problem.rate_text(shown.seconds):>15} {share} at {shown.size_text}")
    expected = (Status.OK, Status.UNSUPPORTED) if shown else ()  # it may take only some sizes
    if failed := [row for row in rows if row.status not in expected]:
        parts.append(f"{len(failed)} {failed[0].status}: {failed[0].detail}")
    return "  ".join(parts)


def table_line(rows: list[Timing]) -> list[str]:
    figures = [""] * 4
    if (shown := most_prominent(rows)) and shown.seconds:
        rate = shown.problem.rate_text(shown.seconds).removesuffix(" GFLOP/s")
        figures = [shown.size_text, rate, f"{shown.vs_baseline:.1%}", f"{shown.rel_error:.1e}"]
    counts = Counter(row.status for row in rows)
    return [label(rows[0]), *figures, ", ".join(f"{n} {status}" for status, n in counts.items())]


def paragraphs(staged: Sequence[StagedRows]) -> Iterator[str]:
    if kernels := by_kernel(staged):
        heads = ["kernel", "size", "GFLOP/s", "of baseline", "error", "rows"]
        sides = ["left", "right", "right", "right", "right", "left"]
        yield tabulate(map(table_line, kernels), heads, colalign=sides, disable_numparse=True)
    timings = [row for rows in kernels for row in rows]
    failures = [row for row in timings if row.status != Status.OK]
    reasons = grouped(failures, lambda row: f"{label(row)}, {row.status}")
    yield "\n".join(f"{whose}: {rows[0].detail}" for whose, rows in reasons.items())
    remarks = {label(row): row.detail for row in timings if row.status == Status.OK}
    yield "\n".join(f"{name} {detail}" for name, detail in remarks.items() if detail)
    if any(row.status in (Status.OUT_OF_MEMORY, Status.NO_BASELINE) for row in failures):
        yield "Any stored timing of those sizes was kept. To try again, add --forcerun time_kernel."
    yield "\n".join(dict.fromkeys(notice for each in staged for notice in each.notices))


def main(report: str, notice: str, *staged: str) -> None:
    """The notice comes behind `--notice=`, or an empty one would drop off the command line."""
    by_card = grouped(map(Path, staged), lambda path: path.parts[1])  # build/<gpu>/...
    found = []
    for gpu, paths in by_card.items():
        said = list(filter(None, paragraphs([StagedRows.read(path) for path in paths])))
        found += [f"{gpu}:", *said] if said and len(by_card) > 1 else said
    ending = [*found, notice.removeprefix("--notice="), f"The report is in {report}."]
    print("\n" + "\n\n".join(filter(None, ending)) + "\n")


def show_progress(logger: logging.Logger, silent_rules: Collection[str]) -> None:
    """In place of Snakemake's bookkeeping. Only the terminal's is filtered, and not the log's."""
    started: dict[int, Any] = {}
    finished: list[Any] = []

    def is_shown(terminal: TextIO, record: logging.LogRecord) -> bool:
        fields = vars(record)
        match event := fields.get("event"):
            case "job_info" if fields["rule_name"] not in silent_rules:
                started[fields["jobid"]] = fields
            case "job_finished" if fields["job_id"] in started:
                finished.append(started.pop(fields["job_id"]))
            case "progress":
                left = fields["total"] - fields["done"]
                for line in (line for job in finished if left for line in _outcome(job)):
                    print(f"{left:3} to go  {line}", file=terminal, flush=True)
                finished.clear()
        is_bookkeeping = event in EVENTS or str(record.msg).startswith(MESSAGES)
        return record.levelno > logging.INFO or not is_bookkeeping

    for handler in logger.handlers:
        if handler.name == "DefaultStreamHandler" and isinstance(handler, logging.StreamHandler):
            handler.addFilter(partial(is_shown, handler.stream))


def _outcome(job: Any) -> Iterable[str]:
    if job["rule_name"] == "time_kernel":
        return map(kernel_line, by_kernel([StagedRows.read(Path(job["output"][0]))]))
    return [f"{job['rule_msg'] or job['rule_name']}: done"]
