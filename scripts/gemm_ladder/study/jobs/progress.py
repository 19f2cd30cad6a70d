"""Prints a line for each kernel as it finishes, in place of Snakemake's bookkeeping."""

import logging
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, TextIO

from gemm_ladder.study.jobs.summarise_run import by_kernel, kernel_line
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


def _outcome(job: Any) -> Iterable[str]:
    if job["rule_name"] == "time_kernel":
        return map(kernel_line, by_kernel([StagedRows.read(Path(job["output"][0]))]))
    return [f"{job['rule_msg'] or job['rule_name']}: done"]
