"""Joins the rendered pages and figures into one web page."""

from pathlib import Path

from gemm_ladder.files import write_atomically
from gemm_ladder.jobs.rendering import run_rendering
from gemm_ladder.report.contents import pages
from gemm_ladder.report.record import load_record
from gemm_ladder.results.fingerprint import seal
from gemm_ladder.study import find_study
from gemm_ladder.web.page import web_page


def main(tables: str, page_path: str, seal_path: str) -> None:
    study, path = find_study(), Path(page_path)
    record = load_record(study, Path(tables))
    write_atomically(path, web_page(record, path.parent, pages(study.templates)))
    seal(Path(seal_path), [path])


if __name__ == "__main__":
    run_rendering(main)
