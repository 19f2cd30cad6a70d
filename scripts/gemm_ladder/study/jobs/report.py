"""The jobs of report.smk, each under its rule's name. Two import Matplotlib, which is slow."""

from dataclasses import replace
from pathlib import Path

from gemm_ladder.core.describe.settings import load_settings
from gemm_ladder.core.errors import StudyError, unknown
from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.folders import Study, find_study
from gemm_ladder.study.report import contents
from gemm_ladder.study.report.pages import templates
from gemm_ladder.study.report.pages.links import with_linked_files
from gemm_ladder.study.report.results import read_results


def plot_figures(folder: str) -> None:
    from matplotlib.figure import Figure

    from gemm_ladder.study.report.style import house_style, look_of, to_svg

    results = read_results(find_study())
    look = look_of(results)
    with house_style():
        for name, plot in contents.figures(results.study).items():
            if not isinstance(figure := plot(results, look), Figure):
                raise StudyError(f"{plot} must return a Matplotlib Figure.")
            write_atomically(Path(folder, f"{name}.svg"), to_svg(figure))


def render_pages(folder: str) -> None:
    results = read_results(find_study())
    pages, linked = with_linked_files(results.study, templates.render_pages(results))
    for place, files in ((folder, pages), ("report", linked)):
        for name, text in files.items():
            write_atomically(Path(place, name), text)


def place_report(drafts: str, *files: str) -> None:
    """Each of `files` has its draft at the same path under `drafts`."""
    for path in map(Path, files):
        write_atomically(path, (drafts / path).read_bytes())


def render_web_page(page: str) -> None:
    from gemm_ladder.study.report.web.page import web_page

    results, path = read_results(find_study()), Path(page)
    write_atomically(path, web_page(results, path.parent, contents.pages(results.study)))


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
