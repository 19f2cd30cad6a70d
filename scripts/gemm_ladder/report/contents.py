"""Finds what the report is made of, so that nothing lists it.

A module of this package takes part by defining either kind of function:

    def findings(record: Record) -> dict[str, Any]     names that every template can use
    def plot_NAME(record: Record, look: Look) -> Figure    report/figures/NAME.svg

They are found in the source, so that the Snakefile imports neither pandas nor matplotlib.
"""

import importlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from gemm_ladder.errors import StudyError
from gemm_ladder.files import read_text
from gemm_ladder.results.rows import CARD_TABLES, PublishedRate, Row

TABLES: tuple[type[Row], ...] = (*CARD_TABLES, PublishedRate)
MAIN_PAGE = "ANALYSIS.md"
UNNUMBERED_PLACE = 80  # after the study's own findings, and before what is on record


class Function(NamedTuple):
    module: str
    name: str

    def load(self) -> Callable[..., Any]:
        module = importlib.import_module(f"{__package__}.{self.module}")
        function: Callable[..., Any] = getattr(module, self.name)
        return function


def analyses() -> list[Function]:
    return list(_functions("findings"))


def figures() -> dict[str, Function]:
    found: dict[str, Function] = {}
    for plot in _functions(r"plot_\w+"):
        if (first := found.setdefault(plot.name.removeprefix("plot_"), plot)) != plot:
            raise StudyError(f"{first.module}.py and {plot.module}.py both define {plot.name}.")
    return found


def pages(templates: Path) -> list[str]:
    """The main page, then one for every other template at the top of the folder."""
    names = sorted(path.stem for path in templates.glob("[!.]*.md.j2"))
    return list(dict.fromkeys([MAIN_PAGE, *names]))


def sections(templates: Path) -> list[str]:
    """The main page's templates, by the number that their names start with."""

    def place(path: Path) -> tuple[int, str]:
        number = re.match(r"\d+", path.name)
        return int(number[0]) if number else UNNUMBERED_PLACE, path.name

    paths = sorted(templates.glob("sections/[!.]*.j2"), key=place)
    return [f"sections/{path.name}" for path in paths]


def _functions(pattern: str) -> Iterator[Function]:
    for path in sorted(Path(__file__).parent.glob("[a-z]*.py")):
        for name in re.findall(rf"^def ({pattern})\(", read_text(path), re.MULTILINE):
            yield Function(path.stem, name)
