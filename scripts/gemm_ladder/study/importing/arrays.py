"""Reads a user's matrix or vector, from .npy or from text as people and spreadsheets save it."""

import array
import io
import itertools
import math
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from tokenize import TokenError

import numpy as np

from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.importing.sources import read_any_text
from gemm_ladder.study.parsing.delimited import Line, split_lines
from gemm_ladder.study.parsing.numbers import Mark, Token, decide_mark, readings, value

LARGEST_TEXT_MIB = 64
FIRST_LINES, FIRST_CELLS = 50, 1000  # these settle the layout, and the rest are read one at a time
# An empty row, or a comment. A spreadsheet's #DIV/0! is neither.
NO_DATA = re.compile(r'[\s,;|"]*$|\s*(#+(\s|$)|sep=|```)')
# How a cell starts that is meant as a number, whether or not it is one.
LIKE_A_NUMBER = re.compile(r"[-+.,(#\d]|(inf|infinity|nan|n/?a)$", re.IGNORECASE)
SPECIAL = re.compile(r"[-+]?(inf|infinity|nan)$", re.IGNORECASE)
CUT_THOUSANDS = re.compile(r"0\d\d")

Warn = Callable[[str], None]


def read_array(path: Path, dtype: str, mark: Mark | None, warn: Warn) -> Array:
    """Floats are rounded to `dtype`. A value that it cannot hold is an error."""
    if path.suffix.lower() == ".npy":
        numbers = _from_npy(path)
    else:
        text = read_any_text(path, LARGEST_TEXT_MIB, "save it as .npy", "Save it as CSV or .npy.")
        numbers = _from_text(text.replace("\N{MINUS SIGN}", "-"), str(path), mark, warn)
    with np.errstate(invalid="ignore", over="ignore"):
        typed = np.array(numbers, dtype, order="C", ndmin=1)
    lost = typed != numbers if dtype == "int32" else np.isinf(typed) & np.isfinite(numbers)
    if lost.any():
        place, number = np.argwhere(lost)[0].tolist(), numbers.flat[lost.argmax()]
        raise StudyError(f"{path}: element {place} is {number}, which {dtype} cannot hold.")
    return typed


def _from_npy(path: Path) -> Array:
    try:
        numbers = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise StudyError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, SyntaxError, TokenError, OverflowError) as error:
        raise StudyError(f"{path} is not a whole .npy file of numbers: {error}") from None
    if numbers.dtype.kind not in "biuf" or not numbers.size:
        raise StudyError(f"{path} holds no real numbers: it is {numbers.dtype}, {numbers.shape}.")
    return numbers


def _from_text(text: str, where: str, mark: Mark | None, warn: Warn) -> Array:
    filled = itertools.filterfalse(NO_DATA.match, io.StringIO(text))
    separator = _separator(list(itertools.islice(filled, FIRST_LINES)), mark)
    lines = ("\n" if NO_DATA.match(line) else line for line in io.StringIO(text))
    rows = map(_trimmed, split_lines(lines, 1, separator, where))
    opening = list(itertools.islice(rows, FIRST_LINES))
    top, *_ = first = _without_headings(opening, where, warn)
    if separator != " " or len(top.cells) == 1:  # pandas does not separate by spaces
        _refuse_pandas_labels(first, where, warn, is_headed=top != opening[0])
    mark = mark or _decimal_mark(first, where, separator)

    width, numbers = len(top.cells), array.array("d")
    margin = min(next(i for i, cell in enumerate(row.cells) if cell) for row in first)
    for row in itertools.chain(first, rows):
        if len(row.cells) != width or any(row.cells[:margin]):
            raise StudyError(
                f"{where}, line {row.number}: has {len(row.cells)} cells, but line "
                f"{top.number} has {width}, of which {width - margin} are filled."
            )
        numbers.extend(_values(row, margin, mark, where))
    return np.frombuffer(numbers).reshape(-1, width - margin)


def _separator(lines: Sequence[str], mark: Mark | None) -> str:
    """A comma comes last, since it may be a decimal mark."""
    untitled = (line for line in lines if not re.search("[a-df-zA-DF-Z]", line))
    for line in (*lines[-1:], *untitled):
        unquoted = re.sub(r'"[^"]*"', "0", line).strip()
        if found := next((each for each in ";|\t" if each in unquoted), None):
            return found
        spaced = re.search(r"[^,\s] +[^,\s]", unquoted)
        if "," in unquoted and not spaced and (mark != "comma" or '"' in line):
            return ","
    return " "


def _trimmed(row: Line) -> Line:
    while not row.cells[-1]:
        row.cells.pop()
    return row


def _without_headings(rows: list[Line], where: str, warn: Warn) -> list[Line]:
    def is_heading(row: Line) -> bool:
        numeric = [bool(LIKE_A_NUMBER.match(cell)) for cell in row.cells if cell]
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


def _refuse_pandas_labels(rows: Sequence[Line], where: str, warn: Warn, is_headed: bool) -> None:
    """Unless told otherwise, pandas writes 0, 1, 2 above the columns and before the rows."""

    def counts(cells: Sequence[str]) -> bool:
        return all(cell == str(place) for place, cell in enumerate(cells))

    def are_floats(cells: Iterable[str]) -> bool:
        return not any(cell.lstrip("+-").isdigit() for cell in cells)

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


def _decimal_mark(rows: Sequence[Line], where: str, separator: str) -> Mark:
    for row in rows if separator == "," else ():
        if cut := next(filter(CUT_THOUSANDS.fullmatch, row.cells[1:]), None):
            raise StudyError(
                f"{where}, line {row.number}: the comma before {cut} may group digits or end a "
                "cell. Save it without grouping, or say --decimal point if it ends one."
            )
    cells = (Token(cell, row.number, "a cell") for row in rows for cell in row.cells)
    marked = list(itertools.islice((c for c in cells if re.search("[.,]", c.text)), FIRST_CELLS))
    programs_own = separator == "," and not any("," in token.text for token in marked)
    return decide_mark(marked, where, "point" if programs_own else None)


def _values(row: Line, margin: int, mark: Mark, where: str) -> list[float]:
    cells = row.cells[margin:]
    with suppress(ValueError):  # most rows have only what Python reads, and far faster
        if mark == "point" or not any("." in cell for cell in cells):
            plain = cells if mark == "point" else [cell.replace(",", ".") for cell in cells]
            if math.isfinite(sum(found := list(map(float, plain)))):
                return found
    tokens = (Token(cell, row.number, f"cell {n}") for n, cell in enumerate(cells, margin + 1))
    return [_value(cell, mark, where) for cell in tokens]


def _value(cell: Token, mark: Mark, where: str) -> float:
    if SPECIAL.match(cell.text):
        return float(cell.text)
    if not readings(cell.text):
        raise StudyError(
            f"{where}, line {cell.line}: {cell.what} is {cell.text[:60]!r}, which is not a number "
            "that a float can hold. Save the numbers alone, with no gaps or row labels."
        )
    return float(value(cell, mark, where))
