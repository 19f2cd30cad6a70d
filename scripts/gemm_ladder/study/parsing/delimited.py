"""Finds a table in a text, whatever stands above it and whatever separates its cells."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from gemm_ladder.study.parsing import LineError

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
    text: str, clue: str, is_header: Callable[[list[str]], bool], separators: str = SEPARATORS
) -> Table | None:
    """Only a line with the `clue` is tried as a header, so that a long log passes quickly."""
    lines, has_clue = io.StringIO(text), re.compile(clue, re.IGNORECASE).search
    for number, line in enumerate(lines, start=1):
        for separator in separators if has_clue(line) else "":
            with suppress(csv.Error):  # a long line, split at the wrong separator
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                if is_header([cell.strip() for cell in cells]):
                    rest = itertools.chain([line], lines)
                    return Table(separator, split_lines(rest, number, separator))
    return None


def split_lines(lines: Iterator[str], first: int, separator: str) -> Iterator[Line]:
    ended, number = itertools.chain(lines, ["\n", END]), first
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if cells and cells[-1].endswith(f"\n{END}"):
                raise LineError(number, "a quote is never closed. Is it cut off?")
            if cells != [END] and any(stripped := [cell.strip() for cell in cells]):
                yield Line(number, stripped)
            number = first + reader.line_num
    except csv.Error as error:
        raise LineError(number, f"not a readable row ({error}).") from None
