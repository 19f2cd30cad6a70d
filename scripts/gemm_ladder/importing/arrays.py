"""Reads a user's matrix or vector, from .npy or from text as people and spreadsheets save it."""

import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from gemm_ladder.errors import StudyError
from gemm_ladder.gpu.interface import Array
from gemm_ladder.importing.delimited import Line
from gemm_ladder.importing.numbers import Mark, Token, decide_mark, readings, value
from gemm_ladder.importing.text import read_any_text

LARGEST_TEXT_MIB = 128
NO_DATA = re.compile(r"\s*(#+(\s|$)|sep=|```)")  # a comment, and not a spreadsheet's #DIV/0!
MAY_BE_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*")
SIGNED = re.compile(r"([-+\N{MINUS SIGN}]?)(.*)", re.DOTALL)
SPECIAL = ("inf", "infinity", "nan")


def read_array(path: Path, dtype: str, mark: Mark | None = None) -> Array:
    """Floats are rounded to `dtype`. A value that it cannot hold is an error."""
    numbers = _from_npy(path) if path.suffix.lower() == ".npy" else _from_text(path, mark)
    with np.errstate(invalid="ignore", over="ignore"):
        typed = np.array(numbers, dtype, order="C", ndmin=1)
    lost = typed != numbers if dtype == "int32" else np.isinf(typed) & np.isfinite(numbers)
    if lost.any():
        place = [int(i) for i in np.unravel_index(lost.argmax(), lost.shape)]
        raise StudyError(
            f"{path}: element {place} is {numbers.flat[lost.argmax()]}, which {dtype} cannot hold."
        )
    return typed


def _from_npy(path: Path) -> Array:
    try:
        numbers = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise StudyError(f"{path} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise StudyError(f"{path} is not a whole .npy file of numbers: {error}") from None
    if numbers.dtype.kind not in "biuf" or not numbers.size:
        raise StudyError(f"{path} holds no real numbers: it is {numbers.dtype}, {numbers.shape}.")
    return numbers


def _from_text(path: Path, mark: Mark | None) -> Array:
    text = read_any_text(path, LARGEST_TEXT_MIB, "save it as .npy", "Save it as CSV or .npy.")
    lines = [
        (number, line)
        for number, line in enumerate(text.split("\n"), start=1)
        if line.strip(' \t,;|"') and not NO_DATA.match(line)
    ]
    if not lines:
        raise StudyError(f"{path} holds no numbers.")
    plain = (line for _, line in lines if not re.search("[a-df-zA-DF-Z]", line))  # no title
    separators = (_separator(line, mark) for line in (lines[-1][1], *itertools.islice(plain, 9)))
    separator = next(filter(None, separators), None)
    rows = _without_headings([Line(n, _cells(line, separator)) for n, line in lines], path)
    dotted = (cell for row in rows for cell in row.cells if "." in cell)
    in_doubt = {bool(MAY_BE_THOUSANDS.fullmatch(cell)) for cell in itertools.islice(dotted, 999)}
    if mark == "point" or (not mark and (separator == "," or in_doubt != {True})):
        with suppress(ValueError):  # most files have only numbers that Python reads
            return np.array([row.cells for row in rows], np.float64)
    return np.array(list(_localised(rows, str(path), mark))).reshape(len(rows), -1)


def _separator(line: str, mark: Mark | None) -> str | None:
    """None for any white space. A comma comes last, since it may be a decimal mark."""
    unquoted = re.sub(r'"[^"]*"', "0", line).strip(" ")
    if found := next((each for each in ";|\t" if each in unquoted.strip("\t")), None):
        return found
    spaced = re.search(r"[^,\s] +[^,\s]", unquoted)
    return "," if "," in unquoted and not spaced and (mark != "comma" or '"' in line) else None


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


def _without_headings(rows: list[Line], path: Path) -> list[Line]:
    """Drops a title and column names, and empty columns on the left."""
    width = len(rows[-1].cells)

    def is_heading(row: Line) -> bool:
        numeric = [_is_number(cell) for cell in row.cells if cell.strip()]
        return not any(numeric) or (not numeric[0] and len(row.cells) != width)

    first = next((place for place, row in enumerate(rows) if not is_heading(row)), None)
    if first is None:
        raise StudyError(f"{path} holds no row of numbers.")
    rows = rows[first:]
    for row in rows:
        if len(row.cells) != len(rows[0].cells):
            raise StudyError(
                f"{path}, line {row.number}: has {len(row.cells)} cells, but line "
                f"{rows[0].number} has {len(rows[0].cells)}."
            )
    margin = next(col for col in range(width) if any(row.cells[col].strip() for row in rows))
    return [Line(row.number, row.cells[margin:]) for row in rows] if margin else rows


def _localised(rows: Sequence[Line], where: str, mark: Mark | None) -> Iterator[float]:
    def tokens() -> Iterator[tuple[str, Token]]:
        for row in rows:
            for col, cell in enumerate(row.cells, start=1):
                if not _is_number(cell):
                    raise StudyError(
                        f"{where}, line {row.number}: cell {col} is {cell.strip()[:60]!r}, which "
                        "is not a number. Save the numbers alone, with no gaps or row labels."
                    )
                sign, digits = _split_sign(cell)
                yield sign, Token(digits, row.number, f"cell {col}")

    mark = mark or decide_mark((token for _, token in tokens()), where)
    for sign, token in tokens():
        size = float(token.text if token.text.lower() in SPECIAL else value(token, mark, where))
        yield size if sign in "+" else -size


def _split_sign(cell: str) -> tuple[str, str]:
    match = SIGNED.fullmatch(cell.strip())
    assert match
    return match[1], match[2]


def _is_number(cell: str) -> bool:
    _, digits = _split_sign(cell)
    return bool(readings(digits)) or digits.lower() in SPECIAL
