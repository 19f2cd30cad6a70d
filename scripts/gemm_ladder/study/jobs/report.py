"""The job `render_report`."""

from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.folders import find_study
from gemm_ladder.study.report import contents
from gemm_ladder.study.report.drawing import drawing
from gemm_ladder.study.report.pages import templates
from gemm_ladder.study.report.pages.links import with_linked_files
from gemm_ladder.study.report.results import read_results
from gemm_ladder.study.report.web.page import web_page


def render_report(processes: str) -> None:
    """Nothing is written until every page and figure is made, so a fault leaves the old report."""
    results = read_results(study := find_study())
    with drawing(results, int(processes)) as figures:
        pages = with_linked_files(study, templates.render_pages(results))
        files: dict[str, str | bytes] = {**pages, **dict(figures)}
    for name, content in files.items():
        write_atomically(study.report / name, content)
    write_atomically(study.report / contents.WEB_PAGE, web_page(results))
