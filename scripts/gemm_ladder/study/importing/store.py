"""Where imported data is kept: a folder per file, apart from every card's measurements."""

from pathlib import Path
from typing import NamedTuple

from pydantic import PositiveFloat

from gemm_ladder.core.describe.cards import PUBLISHED, card_id, load_datasheets
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.folders import Study
from gemm_ladder.study.parsing.cards import resolve_card
from gemm_ladder.study.results.rows import Name, OfAMetric, OfAProduct, Row
from gemm_ladder.study.results.runs import card_folders
from gemm_ladder.study.results.tables import read_table

IMPORTED = f"{PUBLISHED}/imported"  # in results/


class _OfACard(Row):
    card: str


class ImportedRate(OfAProduct, _OfACard):
    table = "rates"
    one_row_a_key = False  # a log may hold several runs

    dtype: Name
    gflops: PositiveFloat
    seconds: PositiveFloat | None = None
    warning: str = ""


class ImportedCounter(OfAMetric, _OfACard):
    table = "counters"
    key_columns = ("launch", "metric")


class Import(NamedTuple):
    folder: Path
    gpu: str
    card: str  # its title
    rates: list[ImportedRate]
    counters: list[ImportedCounter]


def filed_under(typed: str, study: Study) -> tuple[str, str]:
    """A card's folder and its title. It need not be a card that the study knows."""
    sheets = load_datasheets(study)
    try:
        gpu = resolve_card(typed, sheets, [folder.name for folder in card_folders(study.results)])
    except StudyError:
        return card_id(typed, sheets), typed
    return gpu, sheets[gpu].title if gpu in sheets else gpu


def stored_imports(results: Path) -> list[Import]:
    found = []
    for folder in sorted(results.glob(f"{IMPORTED}/[!.]*/[!.]*/")):
        rates, counters = read_table(folder, ImportedRate), read_table(folder, ImportedCounter)
        if rows := rates or counters:
            found.append(Import(folder, folder.parent.name, rows[0].card, rates, counters))
    return found
