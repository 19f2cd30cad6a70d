"""Joins the tables of every measured card."""

from pathlib import Path

from gemm_ladder.core.folders import find_study
from gemm_ladder.study.report.results import aggregate
from gemm_ladder.study.results.fingerprint import write_digests


def main(tables: str, digests: str = "") -> None:
    aggregate(find_study(), Path(tables))
    if digests:
        write_digests(Path(digests), Path(tables).rglob("*.csv"))
