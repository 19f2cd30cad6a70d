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
from gemm_ladder.study.parsing import LineError, in_file
from gemm_ladder.study.parsing.delimited import Line, split_lines
from gemm_ladder.study.parsing.numbers import Mark, Token, decide_mark, value

LARGEST_TEXT_MIB = 64
FIRST_LINES, FIRST_CELLS = 50, 1000  # these settle the layout, and the rest are read one at a time
# An empty row, or a comment. A spreadsheet's #DIV/0! is neither.
NO_DATA = re.compile(r'[\s,;|"]*$|\s*(#+(\s|$)|sep=|```)')
# How a cell starts that is meant as a number, whether or not it is one.
LIKE_A_NUMBER = re.compile(r"[-+.,(#\d]|(inf|infinity|nan|n/?a)$", re.IGNORECASE)
SPECIAL = re.compile(r"[-+]?(inf|infinity|nan)$", re.IGNORECASE)
CUT_THOUSANDS = re.compile(r"0\d\d")
PANDAS = "{} may be pandas' labels. If so, save with {}. If it is data, write the 0 as +0."

Warn = Callable[[str], None]


def read_array(path: Path, dtype: str, mark: Mark | None, warn: Warn) -> Array:
    """Floats are rounded to `dtype`. A value that it cannot hold is an error."""
    if path.suffix.lower() == ".npy":
        numbers = _from_npy(path)
    else:
        text = read_any_text(path, LARGEST_TEXT_MIB, "Save it as .npy.")
        with in_file(path):
            text = text.replace("\N{MINUS SIGN}", "-")
            numbers = _from_text(text, mark, lambda remark: warn(f"{path}, {remark}"))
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
    except (OSError, ValueError, SyntaxError, TokenError, OverflowError) as error:
        raise StudyError(f"{path} cannot be read as a whole .npy file: {error}") from None
    if numbers.dtype.kind not in "biuf" or not numbers.size:
        raise StudyError(f"{path} holds no real numbers: it is {numbers.dtype}, {numbers.shape}.")
    return numbers


def _from_text(text: str, mark: Mark | None, warn: Warn) -> Array:
    filled = itertools.filterfalse(NO_DATA.match, io.StringIO(text))
    separator = _separator(list(itertools.islice(filled, FIRST_LINES)), mark)
    lines = ("\n" if NO_DATA.match(line) else line for line in io.StringIO(text))
    rows = map(_trimmed, split_lines(lines, 1, separator))
    opening = list(itertools.islice(rows, FIRST_LINES))
    top, *_ = first = _without_headings(opening, warn)
    if first[1:] and (separator != " " or len(top.cells) == 1):  # pandas does not write spaces
        _refuse_pandas_labels(first, warn, is_headed=top != opening[0])
    mark = mark or _decimal_mark(first, separator)

    width, numbers = len(top.cells), array.array("d")
    margin = min(next(i for i, cell in enumerate(row.cells) if cell) for row in first)
    for row in itertools.chain(first, rows):
        if len(row.cells) != width or any(row.cells[:margin]):
            above = f"line {top.number} has {width}, of which {width - margin} are filled"
            raise LineError(row.number, f"has {len(row.cells)} cells, but {above}.")
        numbers.extend(_values(row, margin, mark))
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


def _without_headings(rows: list[Line], warn: Warn) -> list[Line]:
    def is_heading(row: Line) -> bool:
        numeric = [bool(LIKE_A_NUMBER.match(cell)) for cell in row.cells if cell]
        return not any(numeric) or (not numeric[0] and len(row.cells) != len(rows[-1].cells))

    headings = list(itertools.takewhile(is_heading, rows))
    if not (data := rows[len(headings) :]):
        raise LineError(1, f"no row of numbers is among the first {FIRST_LINES}.")
    for number, cells in (*headings, data[0]):
        if len(cells) == len(data[-1].cells) and data[-1].cells[0] and not cells[0]:
            raise LineError(number, "a first column with no name holds row labels: remove it.")
    for number, _ in headings:
        warn(f"line {number} is passed over as a heading.")
    return data


def _refuse_pandas_labels(rows: Sequence[Line], warn: Warn, is_headed: bool) -> None:
    """Unless told otherwise, pandas writes 0, 1, 2 above the columns and before the rows."""

    def counts(cells: Sequence[str]) -> bool:
        return all(cell == str(place) for place, cell in enumerate(cells))

    def are_floats(cells: Iterable[str]) -> bool:
        return not any(cell.lstrip("+-").isdigit() for cell in cells)

    (number, top), below = rows[0], [cell for row in rows[1:] for cell in row.cells]
    beside = [cell for row in rows for cell in row.cells[1:]]
    if not is_headed and counts(top) and not counts([*top, *below]):
        if len(top) > 1 or are_floats(below):  # many a vector of integers starts with 0
            raise LineError(number, PANDAS.format("this line", "header=False"))
        warn(f"line {number} is read as a number, but may be pandas' column name.")
    elif beside and counts([row.cells[0] for row in rows]) and are_floats(beside):
        raise LineError(number, PANDAS.format("the first column", "index=False"))


def _decimal_mark(rows: Sequence[Line], separator: str) -> Mark:
    for number, row in rows if separator == "," else ():
        if cut := next(filter(CUT_THOUSANDS.fullmatch, row[1:]), None):
            remedy = "Save it without grouping, or say --decimal point if it ends a cell"
            raise LineError(number, f"the comma before {cut} may group digits. {remedy}.")
    cells = (Token(cell, row.number, "a cell") for row in rows for cell in row.cells)
    marked = list(itertools.islice((c for c in cells if re.search("[.,]", c.text)), FIRST_CELLS))
    programs_own = separator == "," and not any("," in token.text for token in marked)
    return decide_mark(marked, "point" if programs_own else None)


def _values(row: Line, margin: int, mark: Mark) -> list[float]:
    cells = row.cells[margin:]
    with suppress(ValueError):  # most rows have only what Python reads, and far faster
        if mark == "point" or not any("." in cell for cell in cells):
            plain = cells if mark == "point" else [cell.replace(",", ".") for cell in cells]
            if math.isfinite(sum(found := list(map(float, plain)))):
                return found
    tokens = (Token(cell, row.number, f"cell {n}") for n, cell in enumerate(cells, margin + 1))
    return [float(each.text if SPECIAL.match(each.text) else value(each, mark)) for each in tokens]
