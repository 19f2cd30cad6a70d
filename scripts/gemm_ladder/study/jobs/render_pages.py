"""Renders the report's pages from their templates."""

from pathlib import Path

from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.folders import find_study
from gemm_ladder.study.report.pages.links import with_linked_files
from gemm_ladder.study.report.pages.templates import render_pages
from gemm_ladder.study.report.results import read_results
from gemm_ladder.study.results.fingerprint import write_digests


def main(tables: str, folder: str, digests: str) -> None:
    study = find_study()
    pages, linked = with_linked_files(study, render_pages(read_results(study, Path(tables))))
    files = {Path(folder, name): text for name, text in pages.items()}
    files |= {Path("report", name): text for name, text in linked.items()}
    for path, text in files.items():
        write_atomically(path, text)
    write_digests(Path(digests), files)
