"""Prints a line for each kernel as it finishes, in place of Snakemake's bookkeeping."""

import logging
from collections.abc import Collection, Iterable
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from gemm_ladder.study.jobs.summarise_run import by_kernel, kernel_line
from gemm_ladder.study.results.staged import StagedRows

# As Snakemake names its events, and begins the messages that have none. All else is shown.
EVENTS = {"job_info", "job_started", "job_finished", "progress", "resources_info", "run_info"}
MESSAGES = ("Building DAG", "Using shell", "Select jobs", "Touching output", "Rules claiming")


def show_progress(logger: logging.Logger, silent_rules: Collection[str]) -> None:
    """Filters only the handler that writes to the terminal, so the log still gets everything."""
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
