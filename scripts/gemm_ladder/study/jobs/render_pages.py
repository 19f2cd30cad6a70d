"""Renders the report's pages from their templates."""

from pathlib import Path

from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.folders import find_study
from gemm_ladder.study.report.pages.links import with_linked_files
from gemm_ladder.study.report.pages.templates import render_pages
from gemm_ladder.study.report.results import read_results


def main(tables: str, folder: str) -> None:
    study = find_study()
    pages, linked = with_linked_files(study, render_pages(read_results(study, Path(tables))))
    for place, files in ((folder, pages), ("report", linked)):
        for name, text in files.items():
            write_atomically(Path(place, name), text)
