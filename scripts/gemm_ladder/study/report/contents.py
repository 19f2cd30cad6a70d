"""Finds what the report is made of, so that nothing lists it.

A module here or in a folder below takes part by defining either kind of function:

    def findings(results: Results) -> dict[str, Any]     names that every template can use
    def plot_NAME(results: Results, look: Look) -> Figure    report/figures/NAME.svg

They are found in the source, so that the Snakefile imports neither pandas nor matplotlib.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.files import read_text
from gemm_ladder.study.experiments import CARD_TABLES
from gemm_ladder.study.results.rows import PublishedRate, Row

TABLES: tuple[type[Row], ...] = (*CARD_TABLES, PublishedRate)
MAIN_PAGE = "ANALYSIS.md"
UNNUMBERED_PLACE = 80  # after the study's own findings, and before what was measured


def analyses() -> list[str]:
    """Each as module:function, which `pkgutil.resolve_name` loads."""
    return list(_functions("findings"))


def figures() -> dict[str, str]:
    found: dict[str, str] = {}
    for plot in _functions(r"plot_\w+"):
        if (first := found.setdefault(plot.partition(":plot_")[2], plot)) != plot:
            raise StudyError(f"{first} and {plot} draw the same figure. Rename one.")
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


def _functions(pattern: str) -> Iterator[str]:
    """Ours come first, and then those of the modules that a user has put beside this one."""
    here = Path(__file__).parent
    for path in (*sorted(here.glob("[a-z]*/[a-z]*.py")), *sorted(here.glob("[a-z]*.py"))):
        module = ".".join(path.relative_to(here).with_suffix("").parts)
        for name in re.findall(rf"^def ({pattern})\(", read_text(path), re.MULTILINE):
            yield f"{__package__}.{module}:{name}"
