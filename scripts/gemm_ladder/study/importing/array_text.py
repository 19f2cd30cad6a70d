"""A matrix from text. Its first lines settle the layout, and the rest are read one at a time."""

import array
import csv
import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.parsing.delimited import Line
from gemm_ladder.study.parsing.numbers import Mark, Token, decide_mark, readings, value

FIRST_LINES, FIRST_CELLS = 50, 1000
# An empty row, or a comment. A spreadsheet's #DIV/0! is neither.
NO_DATA = re.compile(r'[\s,;|"]*$|\s*(#+(\s|$)|sep=|```)')
# How a cell starts that is meant as a number, whether or not it is one.
LIKE_A_NUMBER = re.compile(r"\s*([-+\N{MINUS SIGN}.,(#\d]|(inf|infinity|nan|n/?a)\s*$)", re.I)
CUT_THOUSANDS = re.compile(r"0\d\d")
SIGNS = {"+": 1, "-": -1, "\N{MINUS SIGN}": -1}
SPECIAL = ("inf", "infinity", "nan")


def parse_numbers(text: str, where: str, mark: Mark | None, warn: Callable[[str], None]) -> Array:
    lines = _lines(text)
    first_lines = list(itertools.islice(lines, FIRST_LINES))
    if not first_lines:
        raise StudyError(f"{where} holds no numbers.")
    separator = _separator([line for _, line in first_lines], mark)

    def rows(numbered: Iterable[tuple[int, str]]) -> Iterator[Line]:
        for number, line in numbered:
            try:
                yield Line(number, _cells(line, separator))
            except csv.Error as error:
                raise StudyError(f"{where}, line {number}: not a readable row ({error}).") from None

    first = _without_headings(list(rows(first_lines)), where, warn)
    if separator or len(first[0].cells) == 1:  # pandas does not separate by spaces
        _refuse_pandas_labels(first, where, warn, is_headed=first[0].number > first_lines[0][0])
    width = len(first[0].cells)
    margin = min(next(i for i, cell in enumerate(row.cells) if cell.strip()) for row in first)
    mark = mark or _decimal_mark(first, where, separator)

    numbers = array.array("d")
    for row in itertools.chain(first, rows(lines)):
        if len(row.cells) != width or any(map(str.strip, row.cells[:margin])):
            raise StudyError(
                f"{where}, line {row.number}: has {len(row.cells)} cells, but line "
                f"{first[0].number} has {width}, of which {width - margin} are filled."
            )
        numbers.extend(_values(row, margin, mark, where))
    return np.frombuffer(numbers).reshape(-1, width - margin)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    for number, match in enumerate(re.finditer("(?m)^.*$", text), start=1):
        if not NO_DATA.match(match[0]):
            yield number, match[0]


def _separator(lines: Sequence[str], mark: Mark | None) -> str | None:
    """None for any white space. A comma comes last, since it may be a decimal mark."""
    untitled = (line for line in lines if not re.search("[a-df-zA-DF-Z]", line))
    for line in (lines[-1], *untitled):
        unquoted = re.sub(r'"[^"]*"', "0", line).strip()
        if found := next((each for each in ";|\t" if each in unquoted), None):
            return found
        spaced = re.search(r"[^,\s] +[^,\s]", unquoted)
        if "," in unquoted and not spaced and (mark != "comma" or '"' in line):
            return ","
    return None


def _cells(line: str, separator: str | None) -> list[str]:
    if separator is None:
        cells = line.replace('"', " ").split()
    elif '"' in line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(separator)
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _without_headings(rows: list[Line], where: str, warn: Callable[[str], None]) -> list[Line]:
    def is_heading(row: Line) -> bool:
        numeric = [bool(LIKE_A_NUMBER.match(cell)) for cell in row.cells if cell.strip()]
        return not any(numeric) or (not numeric[0] and len(row.cells) != len(rows[-1].cells))

    headings = list(itertools.takewhile(is_heading, rows))
    if not (data := rows[len(headings) :]):
        raise StudyError(f"{where} holds no row of numbers in its first {FIRST_LINES} lines.")
    for heading in headings:
        if len(heading.cells) == len(data[0].cells) and data[0].cells[0] and not heading.cells[0]:
            raise StudyError(
                f"{where}, line {heading.number}: the first column has no name, so it holds row "
                "labels. Save the numbers alone."
            )
        warn(f"{where}, line {heading.number} is passed over as a heading.")
    return data


def _refuse_pandas_labels(
    rows: Sequence[Line], where: str, warn: Callable[[str], None], is_headed: bool
) -> None:
    """Unless told otherwise, pandas writes 0, 1, 2 above the columns and before the rows."""

    def counts(cells: Sequence[str]) -> bool:
        return all(cell.strip() == str(place) for place, cell in enumerate(cells))

    def are_floats(cells: Iterable[str]) -> bool:
        return not any(_unsigned(cell).isdigit() for cell in cells)

    (number, top), *rest = rows
    at, below = f"{where}, line {number}", [cell for row in rest for cell in row.cells]
    if rest and not is_headed and counts(top) and not counts([*top, *below]):
        if len(top) == 1 and not are_floats(below):  # many a vector starts with 0
            warn(f"{at} is read as a number, but may be pandas' column name.")
            return
        raise StudyError(
            f"{at} may be numbers, or the column names that pandas writes. If they are names, "
            "delete the line or save with header=False. If they are numbers, write the 0 as +0."
        )
    beside = [cell for row in rows for cell in row.cells[1:]]
    if rest and beside and counts([row.cells[0] for row in rows]) and are_floats(beside):
        raise StudyError(
            f"{at}: the first column may be numbers, or the row labels that pandas writes. If they "
            "are labels, save with index=False. If they are numbers, write the 0 as +0."
        )


def _decimal_mark(rows: Sequence[Line], where: str, separator: str | None) -> Mark:
    for row in rows if separator == "," else ():
        if cut := next(filter(CUT_THOUSANDS.fullmatch, row.cells[1:]), None):
            raise StudyError(
                f"{where}, line {row.number}: the comma before {cut} may group digits or end a "
                "cell. Save it without grouping, or say --decimal point if it ends one."
            )
    marked = (
        Token(_unsigned(cell), row.number, "a cell")
        for row in rows
        for cell in row.cells
        if "." in cell or "," in cell
    )
    tokens = list(itertools.islice(marked, FIRST_CELLS))
    programs_own = separator == "," and not any("," in token.text for token in tokens)
    return decide_mark(tokens, where, "point" if programs_own else None)


def _values(row: Line, margin: int, mark: Mark, where: str) -> list[float]:
    cells = row.cells[margin:]
    with suppress(ValueError):  # most rows have only what Python reads, and far faster
        if mark == "point" or not any("." in cell for cell in cells):
            plain = cells if mark == "point" else [cell.replace(",", ".") for cell in cells]
            if math.isfinite(sum(found := list(map(float, plain)))):
                return found
    return [
        _value(cell, Token(_unsigned(cell), row.number, f"cell {column}"), mark, where)
        for column, cell in enumerate(cells, start=margin + 1)
    ]


def _value(cell: str, digits: Token, mark: Mark, where: str) -> float:
    sign = SIGNS.get(cell.strip()[:1], 1)
    if digits.text.lower() in SPECIAL:
        return sign * float(digits.text)
    if not readings(digits.text):
        raise StudyError(
            f"{where}, line {digits.line}: {digits.what} is {cell.strip()[:60]!r}, which is not a "
            "number that a float can hold. Save the numbers alone, with no gaps or row labels."
        )
    return sign * float(value(digits, mark, where))


def _unsigned(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell[:1] in SIGNS else cell
