"""Merges the jobs' staged rows into a card's folder of results/."""

import os
from datetime import datetime
from pathlib import Path

from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.folders import find_study
from gemm_ladder.study.released.namesakes import make_room
from gemm_ladder.study.results.fingerprint import refresh_fingerprint
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.staged import JOURNAL, StagedRows


def main(gpu: str, *staged: str) -> None:
    study = find_study()
    found = [StagedRows.read(Path(path)) for path in staged]
    for own in (own for each in found for own in each.own_tables):
        make_room(study.results / gpu, own.name)
    started = os.environ.get("GEMM_LADDER_STARTED")
    began = datetime.fromisoformat(started) if started else None
    publish(study.results / gpu, found, load_kernels(study), began)
    for path in staged:
        Path(path).with_suffix(JOURNAL).unlink(missing_ok=True)
    # Now, or the next call would take our own change for news and redo the report.
    refresh_fingerprint(study)
