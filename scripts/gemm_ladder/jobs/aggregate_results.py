"""Joins the tables of every measured card."""

from pathlib import Path

from gemm_ladder.report.results import aggregate
from gemm_ladder.study import find_study


def main(tables: str) -> None:
    aggregate(find_study(), Path(tables))
