"""Merges the jobs' staged rows into a card's folder of results/."""

import os
from collections.abc import Collection
from datetime import datetime
from pathlib import Path

from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.folders import Study, find_study
from gemm_ladder.study.jobs import Job
from gemm_ladder.study.plan.plan import Plan
from gemm_ladder.study.plan.stages import obsolete_rows
from gemm_ladder.study.results.fingerprint import refresh_fingerprint
from gemm_ladder.study.results.library_table import write_library_table
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.staged import JOURNAL, StagedRows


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
