"""Joins the rendered pages and figures into one web page."""

from pathlib import Path

from gemm_ladder.files import write_atomically
from gemm_ladder.report.contents import pages
from gemm_ladder.report.results import read_results
from gemm_ladder.report.web.page import web_page
from gemm_ladder.results.fingerprint import write_digests
from gemm_ladder.study import find_study


def main(tables: str, page_path: str, digests: str) -> None:
    study, path = find_study(), Path(page_path)
    results = read_results(study, Path(tables))
    write_atomically(path, web_page(results, path.parent, pages(study.templates)))
    write_digests(Path(digests), [path])
