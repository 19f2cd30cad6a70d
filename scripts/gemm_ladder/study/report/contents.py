"""Finds what the report is made of, so that nothing lists it.

A module of this folder, or a file in the study's scripts/, takes part by defining either of:

    def findings(results: Results) -> dict[str, Any]     names that every template can use
    def plot_NAME(results: Results, look: Look) -> Figure    report/figures/NAME.svg

They are found in the source, so that the Snakefile imports neither pandas nor matplotlib.
"""

import re
import runpy
import sys
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.files import read_text
from gemm_ladder.core.folders import Study, shown

HERE = Path(__file__).parent
MAIN_PAGE, WEB_PAGE = "ANALYSIS.md", "index.html"
UNNUMBERED_PLACE = 80  # after the study's own findings, and before what was measured

README = Path("README.md")
START = "<!-- headline table: start -->"
END = "<!-- headline table: end -->"


class Function(NamedTuple):
    path: Path
    name: str

    def __call__(self, *arguments: Any) -> Any:
        return _names_in(self.path)[self.name](*arguments)

    def __str__(self) -> str:
        return f"{self.name} in {shown(self.path)}"


def analyses(study: Study) -> list[Function]:
    return list(_functions(study, "findings"))


def figures(study: Study) -> dict[str, Function]:
    """By their files in report/. A figure of the study's takes the place of ours of that name."""
    found: dict[str, Function] = {}
    # By its parameters too, since a script may have a plot_ function for another purpose.
    for plot in _functions(study, r"plot_\w+(?=\(\s*results\b|\([^)]*\blook\b)"):
        first = found.get(name := f"figures/{plot.name.removeprefix('plot_')}.svg")
        if first and first.path.is_relative_to(HERE) == plot.path.is_relative_to(HERE):
            raise StudyError(f"{first} and {plot} draw the same figure. Rename one.")
        found[name] = plot
    return found


def pages(study: Study) -> list[str]:
    """The main page, then one for every other template at the top of the folder."""
    names = sorted(path.stem for path in study.files("report/templates/[!.]*.md.j2"))
    return list(dict.fromkeys([MAIN_PAGE, *names]))


def sections(study: Study) -> list[str]:
    """The main page's templates, by the number that their names start with."""

    def place(path: Path) -> tuple[int, str]:
        number = re.match(r"\d+", path.name)
        return int(number[0]) if number else UNNUMBERED_PLACE, path.name

    paths = sorted(study.files("report/templates/sections/[!.]*.j2"), key=place)
    return [f"sections/{path.name}" for path in paths]


def _functions(study: Study, pattern: str) -> Iterator[Function]:
    """Ours come first."""
    ours = sorted(HERE.glob("[a-z]*/[a-z]*.py"))
    for path in (*ours, *sorted(study.scripts.glob("[!.]*.py"))):
        names = re.findall(rf"^def ({pattern})\(", read_text(path), re.MULTILINE)
        yield from (Function(path, name) for name in names)


@cache
def _names_in(path: Path) -> dict[str, Any]:
    if path.is_relative_to(HERE):
        module = ".".join(path.relative_to(HERE).with_suffix("").parts)
        return vars(import_module(f"{__package__}.{module}"))
    sys.path.append(str(path.parent))  # so that a script can import another
    return runpy.run_path(str(path))


def around_the_table(root: Path) -> tuple[bytes, bytes]:
    """README.md up to and with the headline table's first marker, and from the second on."""
    if not (root / README).is_file():
        raise StudyError(f"There is no {README}: make one with the lines {START} and {END}.")
    text, start, end = (root / README).read_bytes(), START.encode(), END.encode()
    if text.count(start) != 1 or text.count(end) != 1 or text.index(end) < text.index(start):
        raise StudyError(f"{README} needs the line {START} and then {END}, once each.")
    return text[: text.index(start) + len(start)], text[text.index(end) :]
