"""Merges the jobs' staged rows into a card's folder of results/, and renews what follows."""

import json
import os
from collections.abc import Collection
from datetime import datetime
from pathlib import Path

from gemm_ladder.core.describe.kernels import Kernel, load_kernels
from gemm_ladder.core.describe.learned import TABLE, Learned
from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.folders import Study, find_study
from gemm_ladder.study.experiments import TIMING_TABLES
from gemm_ladder.study.jobs import Job
from gemm_ladder.study.plan.plan import Plan
from gemm_ladder.study.plan.stages import obsolete_rows
from gemm_ladder.study.results.fingerprint import refresh_fingerprint
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.rows import Ceiling, Finalist
from gemm_ladder.study.results.staged import JOURNAL, StagedRows
from gemm_ladder.study.results.tables import read_table
from gemm_ladder.study.results.winners import learned_from


class PublishJob(Job):
    def __init__(self, plan: Plan, gpu: str, goals: Collection[str] = ()) -> None:
        self.gpu, self.obsolete = gpu, obsolete_rows(plan, gpu, goals)

    def main(self, *staged: str) -> None:
        study, found = find_study(), [StagedRows.read(Path(path)) for path in staged]
        started = os.environ.get("GEMM_LADDER_STARTED")
        began = datetime.fromisoformat(started) if started else None
        publish(study.results / self.gpu, found, load_kernels(study), began, self.obsolete)
        for path in staged:
            Path(path).with_suffix(JOURNAL).unlink(missing_ok=True)
        refresh(study, self.gpu)


def refresh(study: Study, gpu: str) -> None:
    """Brings up to date what follows from a card's stored rows."""
    write_library_table(study.results / gpu, load_kernels(study))
    # Now, or the next call would take our own change for news and redo the report.
    refresh_fingerprint(study)


def write_library_table(card_folder: Path, kernels: dict[str, Kernel]) -> None:
    """The one file of a card's results that the library reads."""
    timed = [row for table in TIMING_TABLES for row in read_table(card_folder, table)]
    won = [row for row in read_table(card_folder, Finalist) if row.won]
    won.sort(key=lambda row: row.measured_at)
    rates = {row.ceiling: row.value for row in read_table(card_folder, Ceiling) if row.value}
    columns = learned_from(timed, kernels).model_dump() | {
        "tensor_ratio": rates["mma"] / rates["ffma"] if {"mma", "ffma"} <= rates.keys() else None,
        "winners": tuple((row.kernel, row.code_hash, row.shape, row.parameters) for row in won),
    }
    if columns == Learned().model_dump():  # as for a card that has only been compiled for
        (card_folder / TABLE).unlink(missing_ok=True)
    else:
        write_atomically(card_folder / TABLE, json.dumps(columns).replace(' ["', '\n["') + "\n")
