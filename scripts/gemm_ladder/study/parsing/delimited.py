"""Finds a table in a text, whatever stands above it and whatever separates its cells."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from gemm_ladder.core.errors import StudyError

SEPARATORS = ",;\t|"
END = "\0"  # follows the last line, and so lands inside a cell whose quote was left open


class Line(NamedTuple):
    number: int
    cells: list[str]

    def cell(self, column: int | None) -> str:
        """Spreadsheets drop the empty cells at the end of a row."""
        return self.cells[column] if column is not None and column < len(self.cells) else ""


class Table(NamedTuple):
    separator: str
    lines: Iterator[Line]  # from the header on, without the empty ones


def plain(title: str) -> str:
    """A title without the differences that typing makes."""
    return " ".join(title.casefold().replace("_", " ").replace("-", " ").split())


def find_table(
    text: str,
    where: str,
    clue: re.Pattern[str],
    is_header: Callable[[list[str]], bool],
    separators: str = SEPARATORS,
) -> Table | None:
    """Only a line with the `clue` is tried as a header, so that a long log passes quickly."""
    lines = io.StringIO(text)
    for number, line in enumerate(lines, start=1):
        for separator in separators if clue.search(line) else "":
            with suppress(csv.Error):  # a long line, split at the wrong separator
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                if is_header([cell.strip() for cell in cells]):
                    rest = itertools.chain([line], lines)
                    return Table(separator, split_lines(rest, number, separator, where))
    return None


def split_lines(lines: Iterator[str], first: int, separator: str, where: str) -> Iterator[Line]:
    reader = csv.reader(
        itertools.chain(lines, ["\n", END]), delimiter=separator, skipinitialspace=True
    )
    number = first
    try:
        for cells in reader:
            if cells and cells[-1].endswith(f"\n{END}"):
                raise StudyError(f"{where}, line {number}: a quote is never closed. Is it cut off?")
            if cells != [END] and any(stripped := [cell.strip() for cell in cells]):
                yield Line(number, stripped)
            number = first + reader.line_num
    except csv.Error as error:
        raise StudyError(f"{where}, line {number}: not a readable row ({error}).") from None
