"""Renders the report's pages from their templates."""

from pathlib import Path

from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.folders import find_study
from gemm_ladder.study.report.contents import pages
from gemm_ladder.study.report.pages.templates import gather_findings, render
from gemm_ladder.study.report.results import read_results
from gemm_ladder.study.results.fingerprint import write_digests


def main(tables: str, folder: str, digests: str) -> None:
    study = find_study()
    context = gather_findings(read_results(study, Path(tables)))
    names = pages(study.templates)
    for page in names:
        write_atomically(Path(folder, page), render(study.templates, page, context))
    write_digests(Path(digests), (Path(folder, page) for page in names))
