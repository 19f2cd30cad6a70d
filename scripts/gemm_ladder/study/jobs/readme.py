"""The job `readme`."""

from dataclasses import replace

from gemm_ladder.core.errors import unknown
from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.folders import Study, find_study
from gemm_ladder.study.describe.settings import load_settings
from gemm_ladder.study.report import contents
from gemm_ladder.study.report.pages import templates
from gemm_ladder.study.report.results import read_results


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
