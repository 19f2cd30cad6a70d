"""The jobs of report.smk, each under its rule's name."""

from dataclasses import replace

from gemm_ladder.core.errors import unknown
from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.folders import Study, find_study
from gemm_ladder.study.describe.settings import load_settings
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


def readme() -> None:
    """Rewrites the headline table of README.md, and leaves every other byte as it is."""
    study = find_study()
    before, after = contents.around_the_table(study.root)
    table = f"\n\n{headline_table(study).strip()}\n\n".encode()
    if b"\r\n" in before + after:
        table = table.replace(b"\n", b"\r\n")
    write_atomically((study.root / contents.README).resolve(), before + table + after)


def headline_table(study: Study) -> str:
    results = read_results(study)
    if (card := load_settings(study, {}).readme_card) and card not in results.cards:
        raise unknown("readme_card", card, results.cards)
    names = templates.gather_findings(replace(results, named_card=card))
    return templates.render(study, "parts/readme_table.md", names)
