"""Prints a line for each kernel as it finishes, in place of Snakemake's bookkeeping."""

import logging
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, TextIO

from gemm_ladder.study.experiments import TIMING_TABLES
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.plan.summary import label, most_prominent
from gemm_ladder.study.results.rows import Status, Timing
from gemm_ladder.study.results.staged import StagedRows

# As Snakemake names its events, and begins the messages that have none. All else is shown.
EVENTS = {"job_info", "job_started", "job_finished", "progress", "resources_info", "run_info"}
MESSAGES = ("Building DAG", "Using shell", "Select jobs", "Touching output", "Rules claiming")


class Progress(logging.Filter):
    """For the handler that writes to the terminal, so Snakemake's log still gets everything."""

    def __init__(self, terminal: TextIO, silent_rules: Collection[str]) -> None:
        super().__init__()
        self._terminal, self._silent_rules = terminal, silent_rules
        self._started: dict[int, Any] = {}
        self._finished: list[Any] = []

    def filter(self, record: logging.LogRecord) -> bool:
        fields = vars(record)
        match event := fields.get("event"):
            case "job_info":
                self._started[fields["jobid"]] = fields
            case "job_finished" if fields["job_id"] in self._started:
                self._finished.append(self._started.pop(fields["job_id"]))
            case "progress":
                self._report(left=fields["total"] - fields["done"])
        is_bookkeeping = event in EVENTS or str(record.msg).startswith(MESSAGES)
        return record.levelno > logging.INFO or not is_bookkeeping

    def _report(self, left: int) -> None:
        for job in self._finished:
            if left and job["rule_name"] not in self._silent_rules:
                for line in _outcome(job):
                    print(f"{left:3} to go  {line}", file=self._terminal, flush=True)
        self._finished.clear()


def show_progress(logger: logging.Logger, silent_rules: Collection[str]) -> None:
    for handler in logger.handlers:
        if handler.name == "DefaultStreamHandler" and isinstance(handler, logging.StreamHandler):
            handler.addFilter(Progress(handler.stream, silent_rules))


def kernel_line(rows: list[Timing]) -> str:
    """Its speed at the most telling size, and the first reason why another has none."""
    parts = [f"{label(rows[0]):36}"]
    if shown := most_prominent(rows):
        rate = f"{shown.gbps:,.0f} GB/s" if shown.gbps else f"{shown.gflops:,.0f} GFLOP/s"
        parts.append(f"{rate:>15} {shown.vs_baseline:6.1%} of baseline at {shown.size_text}")
    expected = (Status.OK, Status.UNSUPPORTED) if shown else ()  # it may take only some sizes
    if failed := [row for row in rows if row.status not in expected]:
        parts.append(f"{len(failed)} {failed[0].status}: {failed[0].detail}")
    return "  ".join(parts)


def _outcome(job: Any) -> Iterable[str]:
    if job["rule_name"] == "time_kernel":
        rows = StagedRows.read(Path(job["output"][0])).of(Timing)
        by_label = grouped((row for row in rows if type(row) in TIMING_TABLES), label)
        return map(kernel_line, by_label.values())
    return [f"{job['rule_msg'] or job['rule_name']}: done"]
