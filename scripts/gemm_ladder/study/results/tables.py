"""Rows to and from CSV, also as a spreadsheet would save them again."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from gemm_ladder.core.describe.documents import read_merged_text, validated
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.files import read_text, write_atomically
from gemm_ladder.core.folders import shown
from gemm_ladder.study.released.names import ASIDE, RELEASED_TABLES
from gemm_ladder.study.results.rows import Row

AnyRow = TypeVar("AnyRow", bound=Row)

LINES_ABOVE_HEADER = 20
# A spreadsheet would run such text as a formula, so it is stored behind an apostrophe.
FORMULA = re.compile(r"'*[=+@-]")


def table_path(folder: Path, model: type[Row]) -> Path:
    """Where a user's own table has the name of a later one of ours, ours stands aside."""
    path, aside = folder / f"{model.table}.csv", folder / f"{ASIDE}{model.table}.csv"
    if model.table in RELEASED_TABLES or "run_id" not in model.model_fields:
        return path
    return aside if aside.exists() or (path.exists() and not _is_ours(path, model)) else path


def _is_ours(path: Path, model: type[Row]) -> bool:
    """By its header, which may lack a few columns: a later version's, or ones that were deleted."""
    header = _header(path, model)
    missing = [field for name, field in model.model_fields.items() if name not in header]
    return len(missing) < len(header) / 4 and not any(field.is_required() for field in missing)


def _header(path: Path, model: type[Row]) -> list[str]:
    try:
        return _find_header(path, read_text(path).splitlines(), model)[-1]
    except StudyError:
        return []


def read_table(folder: Path, model: type[AnyRow]) -> list[AnyRow]:
    path = table_path(folder, model)
    if not path.exists():
        return []
    rows, name = [], shown(path)
    first_seen: dict[object, int] = {}
    for line, cells in _records(path, model):
        where = f"{name}, line {line}"
        for column, cell in cells.items():
            if cell[0] == "'" and column in model.model_fields and FORMULA.match(cell):
                cells[column] = cell[1:]
        row = validated(model, cells, where)
        if model.one_row_a_key and first_seen.setdefault(row.key, line) != line:
            raise StudyError(f"{where}: repeats line {first_seen[row.key]}; keep one of the two.")
        rows.append(row)
    return rows


def write_table(folder: Path, model: type[AnyRow], rows: Sequence[AnyRow]) -> None:
    records = [row.model_dump(mode="json") for row in rows]
    for record, column in itertools.product(records, model.model_fields):
        if isinstance(cell := record[column], str) and FORMULA.match(cell):
            record[column] = f"'{cell}"
    path = table_path(folder, model)
    stored = filter(None, _header(path, model))  # a user's column stays, even if it is empty
    filled = (column for record in records for column in record)
    columns = dict.fromkeys([*model.model_fields, *stored, *filled])
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    write_atomically(path, text.getvalue())


def _records(path: Path, model: type[Row]) -> Iterator[tuple[int, dict[str, str]]]:
    lines = io.StringIO(read_merged_text(path)).readlines()
    try:
        start, separator, header = _find_header(path, lines, model)
        reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
        for raw_cells in reader:
            line, cells = start + reader.line_num, [cell.strip() for cell in raw_cells]
            if not any(cells):
                continue
            if any(cells[len(header) :]) or len(cells) < len(header) - 1:
                raise StudyError(
                    f"{shown(path)}, line {line}: has {len(cells)} cells, "
                    f"but the header has {len(header)}."
                )
            yield line, {k: cell for k, cell in zip(header, cells, strict=False) if k and cell}
    except csv.Error as error:
        raise StudyError(f"{shown(path)} is not a readable table: {error}.") from None


def _find_header(path: Path, lines: list[str], model: type[Row]) -> tuple[int, str, list[str]]:
    """The line number, separator and names of the first line that has the table's key columns."""
    for number, line in enumerate(lines[:LINES_ABOVE_HEADER], start=1):
        for separator in ",;\t|":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            header = [_column(cell.strip(), model) for cell in cells]
            if set(model.key_columns) <= set(header):
                while not header[-1]:
                    header.pop()
                if twice := [name for name in header if name and header.count(name) > 1]:
                    raise StudyError(f"{shown(path)} has the column {twice[0]} twice.")
                return number, separator, header
    raise StudyError(f"{shown(path)} has no header with {', '.join(model.key_columns)}.")


def _column(title: str, model: type[Row]) -> str:
    ours = title.lower().replace(" ", "_").replace("-", "_")
    return ours if ours in model.model_fields else title
