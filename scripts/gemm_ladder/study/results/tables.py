"""Rows to and from CSV, also as a spreadsheet would save them again."""

import csv
import io
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from gemm_ladder.core.describe.documents import read_merged_text, validated
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.folders import shown
from gemm_ladder.study.parsing import in_file
from gemm_ladder.study.parsing.delimited import find_table, plain
from gemm_ladder.study.results.rows import Row

AnyRow = TypeVar("AnyRow", bound=Row)
Cells = dict[str, str]

MOST_COLUMNS = 500
# A spreadsheet would run such text as a formula, so it is stored behind an apostrophe.
FORMULA = re.compile(r"'*(?![-+][\d.]+([eE][-+]?\d+)?$)[=+@-]")


class Sheet(NamedTuple):
    title: str  # all that stands above the header
    columns: list[str]
    lines: dict[int, Cells]  # by number, without their empty cells


def table_path(folder: Path, model: type[Row]) -> Path:
    return folder / f"{model.table}.csv"


def read_table(folder: Path, model: type[AnyRow]) -> list[AnyRow]:
    path = table_path(folder, model)
    if not os.path.lexists(path):
        return []
    return parse_table(read_merged_text(path), str(shown(path)), model)


def parse_table(text: str, name: str, model: type[AnyRow]) -> list[AnyRow]:
    rows, fields = [], model.model_fields
    first_seen: dict[object, int] = {}
    for line, cells in _parse_sheet(text, name, model).lines.items():
        where = f"{name}, line {line}"
        cells |= {column: unguarded(cells[column]) for column in fields.keys() & cells}
        row = validated(model, cells, where)
        if model.one_row_a_key and first_seen.setdefault(row.key, line) != line:
            raise StudyError(f"{where}: repeats line {first_seen[row.key]}; keep one of the two.")
        rows.append(row)
    return rows


def write_table(
    folder: Path, model: type[AnyRow], rows: Sequence[AnyRow], before: str | None = None
) -> None:
    """The title and the columns stay as they were `before`, which is in the file if not given."""
    path = table_path(folder, model)
    before = before or (read_merged_text(path) if path.exists() else "")
    title, stored, _ = _parse_sheet(before, str(shown(path)), model) if before else ("", [], {})
    records = [row.model_dump(mode="json") for row in rows]
    for record in records:
        record |= {c: guarded(record[c]) for c in model.model_fields if isinstance(record[c], str)}
    filled = (column for record in records for column in record)
    text = io.StringIO()
    columns = dict.fromkeys([*model.model_fields, *stored, *filled])
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    write_atomically(path, title + text.getvalue())


def guarded(cell: str) -> str:
    return f"'{cell}" if FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    return cell.removeprefix("'") if FORMULA.match(cell) else cell


def _parse_sheet(text: str, name: str, model: type[Row]) -> Sheet:
    fields = {plain(field): field for field in model.model_fields}
    # The first of these that a line passes makes it the header. A table made by hand may have no
    # column that we know, and only one in all.
    tests = [lambda cells: len(fields.keys() & map(plain, cells)) > 2]
    if not fields:
        tests = [lambda cells: "run_id" in cells, lambda cells: sum(map(bool, cells)) > 1, any]
    found = (find_table(text, r"\w", test) for test in tests)
    if not (table := next(filter(None, found), None)):
        raise StudyError(f"{name} has no header with {', '.join(model.key_columns) or 'names'}.")

    with in_file(name):
        (start, titles), *body = table.lines
    if len(titles) > MOST_COLUMNS:
        raise StudyError(f"{name} has more than {MOST_COLUMNS} columns.")
    header = [fields.get(plain(t), t) or f"column {place}" for place, t in enumerate(titles, 1)]
    headed = [column for column, title in zip(header, titles, strict=True) if title]
    if twice := [column for column in header if header.count(column) > 1]:
        raise StudyError(f"{name} has the column {twice[0]!r} twice.")
    if missing := [c for c in (*model.key_columns, *model.part_columns) if c not in header]:
        raise StudyError(f"{name} lacks the column {missing[0]}.")

    lines = {}
    for line, cells in body:
        if any(cells[len(header) :]) or len(cells) < len(headed) - 1:
            raise StudyError(
                f"{name}, line {line}: has {len(cells)} cells, but the header has {len(header)}."
            )
        lines[line] = {column: cell for column, cell in zip(header, cells, strict=False) if cell}
    used = set(headed).union(*lines.values())
    above = io.StringIO(text).readlines()[: start - 1]
    wide = (cells for line in above if len(cells := line.split(table.separator)) >= len(headed))
    if any(sum(map(bool, cells)) > 5 for cells in wide):  # sorting has moved the header
        raise StudyError(f"{name} has rows above its header in line {start}: move it to the top.")
    return Sheet("".join(above), [column for column in header if column in used], lines)
