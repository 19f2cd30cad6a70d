"""Rewrites the headline table of README.md, and leaves every other byte as it is."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from gemm_ladder.core.describe.settings import load_settings
from gemm_ladder.core.errors import unknown
from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.folders import Study, find_study
from gemm_ladder.study.report.analysis import headline, programs, speed, tensor
from gemm_ladder.study.report.pages.readme import README, around_the_table
from gemm_ladder.study.report.pages.templates import common_names, render
from gemm_ladder.study.report.results import aggregate, read_results


def main() -> None:
    study = find_study()
    before, after = around_the_table(study.root)
    table = f"\n\n{headline_table(study).strip()}\n\n".encode()
    if b"\r\n" in before + after:
        table = table.replace(b"\n", b"\r\n")
    write_atomically((study.root / README).resolve(), before + table + after)


def headline_table(study: Study) -> str:
    # Not from build/tables, whose rule waits for this machine's card to be measured.
    with TemporaryDirectory() as tables:
        aggregate(study, Path(tables))
        results = read_results(study, Path(tables))
    if (card := load_settings(study, {}).readme_card) and card not in results.cards:
        raise unknown("readme_card", card, results.cards)
    results = replace(results, named_card=card)
    names = common_names(results)
    for analysis in (speed, headline, programs, tensor):
        names |= analysis.findings(results)
    return render(study, "parts/readme_table.md", names)
