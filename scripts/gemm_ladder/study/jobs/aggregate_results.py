"""Joins the tables of every measured card."""

from pathlib import Path

from gemm_ladder.core.folders import find_study
from gemm_ladder.study.report.results import aggregate


def main(tables: str) -> None:
    aggregate(find_study(), Path(tables))
