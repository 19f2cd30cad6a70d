"""Where imported data is kept: a folder per file, apart from every card's measurements."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import Field

from gemm_ladder.core.describe.cards import PUBLISHED, card_id, load_datasheets
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.folders import Study
from gemm_ladder.study.importing.rates import Source
from gemm_ladder.study.parsing.cards import resolve_card
from gemm_ladder.study.results.publish import with_added_cells
from gemm_ladder.study.results.rows import Name, Row
from gemm_ladder.study.results.runs import card_folders
from gemm_ladder.study.results.tables import read_table, write_table

Positive = Annotated[float, Field(gt=0)]
Length = Annotated[int, Field(gt=0)]

# Some compilers name a lambda after the file that it stands in.
DIRECTORIES = re.compile(r"(?<= at )[^()<>]{1,500}[/\\]")


class ImportedRate(Row):
    table = "rates"
    key_columns: ClassVar[tuple[str, ...]] = ("kernel", "dtype", "m", "n", "k")
    one_row_a_key = False  # a log may hold several runs

    card: str
    kernel: Name
    dtype: Name
    m: Length
    n: Length
    k: Length
    gflops: Positive
    seconds: Positive | None = None
    warning: str = ""

    @property
    def shape(self) -> Shape:
        return Shape(self.m, self.n, self.k)


class ImportedCounter(Row):
    table = "counters"
    key_columns = ("launch", "metric")

    card: str
    launch: int
    launch_name: str
    metric: str
    unit: str = ""
    value: float


@dataclass(frozen=True)
class Import:
    folder: Path
    rates: list[ImportedRate]
    counters: list[ImportedCounter]

    @property
    def gpu(self) -> str:
        return self.folder.parent.name

    @property
    def card(self) -> str:
        return self.rates[0].card if self.rates else self.counters[0].card


def filed_under(typed: str, study: Study) -> tuple[str, str]:
    """A card's folder and its title. It need not be a card that the study knows."""
    sheets = load_datasheets(study)
    try:
        gpu = resolve_card(typed, sheets, [folder.name for folder in card_folders(study.results)])
    except StudyError:
        return card_id(typed, sheets), typed
    return gpu, sheets[gpu].title if gpu in sheets else gpu


def imports_folder(results: Path) -> Path:
    return results / PUBLISHED / "imported"


def stored_imports(results: Path) -> list[Import]:
    found = (
        Import(folder, read_table(folder, ImportedRate), read_table(folder, ImportedCounter))
        for folder in sorted(imports_folder(results).glob("[!.]*/[!.]*/"))
    )
    return [each for each in found if each.rates or each.counters]


def prepare(source: Source, card_folder: Path, card: str, names: Mapping[str, str]) -> Import:
    """`names` are the user's, by the file's labels in lower case."""
    labels: dict[str, str] = {}
    rates = []
    for rate in source.rates:
        label = rate.label.lower()
        usual = source.usual_names.get(label, f"kernel_{label}" if label.isdigit() else label)
        kernel = names.get(label) or names.get(usual, usual)
        if (other := labels.setdefault(kernel, label)) != label:
            clash = f"the kernels {other} and {label} would both be called {kernel}"
            raise source.error(rate.line, f"{clash}. Name each with --name.")
        figures = {"gflops": rate.gflops, "seconds": rate.seconds, "warning": rate.warning}
        row = {"card": card, "kernel": kernel, "dtype": rate.dtype, **rate.shape._asdict()}
        rates.append(ImportedRate.model_validate(row | figures))
    counters = []
    for launch in source.launches:
        name = DIRECTORIES.sub("", launch.name) or "unnamed"
        counters += [
            ImportedCounter(
                card=card, launch=launch.id, launch_name=name, metric=metric, unit=unit, value=value
            )
            for metric, (value, unit) in sorted(launch.readings.items())
        ]
    # The same figures go where they went before, and other figures never replace them.
    stem = re.sub(r"[^a-z0-9]+", "_", source.path.stem.lower())[:60].strip("_") or "file"
    new = card_folder / f"{stem}-{digest(source)}"
    return Import(min(card_folder.glob(f"*-{digest(source)}"), default=new), rates, counters)


def save(new: Import) -> None:
    rows: list[Row] = [*new.rates] or [*new.counters]
    model = type(rows[0])
    write_table(new.folder, model, list(with_added_cells(rows, read_table(new.folder, model))))


def digest(source: Source) -> str:
    """Of what the file says, so that it outlives --name, and a spreadsheet's saving."""
    rates = sorted((r.label.lower(), r.dtype, r.shape, r.gflops) for r in source.rates)
    launches = [(launch.name, sorted(launch.counters.items())) for launch in source.launches]
    return hashlib.sha256(repr((rates, launches)).encode()).hexdigest()[:8]
