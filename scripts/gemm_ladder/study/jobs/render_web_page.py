"""Joins the rendered pages and figures into one web page."""

from pathlib import Path

from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.folders import find_study
from gemm_ladder.study.report.contents import pages
from gemm_ladder.study.report.results import read_results
from gemm_ladder.study.report.web.page import web_page


def main(tables: str, page_path: str) -> None:
    study, path = find_study(), Path(page_path)
    results = read_results(study, Path(tables))
    write_atomically(path, web_page(results, path.parent, pages(study)))
