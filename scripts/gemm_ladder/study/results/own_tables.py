"""Tables that a user has added to a card's folder. Their columns are whatever the file says."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from pydantic import AwareDatetime, BaseModel, Field

from gemm_ladder.core.describe.documents import validated
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.files import read_text
from gemm_ladder.study.results.rows import Row
from gemm_ladder.study.results.runs import run_folder
from gemm_ladder.study.results.tables import Cells, guarded, read_table, unguarded

OUR_COLUMNS = ("gpu", "card", "stale", "run_id", "code_hash", "measured_at")


class OwnTable(BaseModel):
    """The rows that a user's rule has found."""

    name: str
    key: tuple[str, ...]  # a newer row replaces the one that agrees with it in these
    rows: list[Cells] = Field(default_factory=list)

    def add(
        self, columns: Mapping[str, object], run_id: str, measured_at: datetime, code_hash: str
    ) -> None:
        for column in columns:
            if column in OUR_COLUMNS or not re.fullmatch(r"[A-Za-z]\w*", column):
                raise StudyError(f"{self.name} needs another name for its column {column!r}.")
        if missing := [column for column in self.key if column not in columns]:
            raise StudyError(f"A row of {self.name} lacks {missing[0]!r}, which is in its key.")
        cells = {column: _cell(value) for column, value in columns.items()}
        if _key(cells, self.key) in (_key(row, self.key) for row in self.rows):
            raise StudyError(
                f"Two rows of {self.name} agree in their key ({', '.join(self.key)}): "
                "add the column that tells them apart."
            )
        stamp = {"run_id": run_id, "code_hash": code_hash, "measured_at": measured_at.isoformat()}
        self.rows.append(cells | stamp)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row))


class _Date(BaseModel):
    measured_at: AwareDatetime


def check_table_name(name: str, ours: Collection[str]) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name) or name in ours:
        raise StudyError(
            f"The table {name!r} needs another name: a lower-case letter, then letters, digits "
            "or _, and none that the study's own tables have."
        )


def columns_file(name: str) -> str:
    """In a run's folder, it lists the columns that the rule filled. Any other was added by hand."""
    return f"{name}.columns.txt"


def own_model(name: str, key: Sequence[str] = (), folder: Path | None = None) -> type[Row]:
    @cache
    def filled_in(run_id: str) -> list[str]:
        path = folder and run_folder(folder, run_id) / columns_file(name)
        return read_text(path).split() if path and path.is_file() else []

    class OwnRow(Row):
        table = name
        key_columns = ()
        one_row_a_key = False

        @property
        def key(self) -> tuple[Any, ...]:
            return _key(self.model_dump(), key)

        def dated(self) -> datetime:
            return validated(_Date, self.model_dump(), f"{name}.csv").measured_at

        def added_cells(self) -> dict[str, Any]:
            cells = self.model_dump()
            filled = filled_in(cells.get("run_id", ""))
            return {column: cell for column, cell in cells.items() if column not in filled}

    return OwnRow


def read_own_table(folder: Path, name: str) -> list[Cells]:
    rows = read_table(folder, own_model(name))
    return [{column: unguarded(cell) for column, cell in row} for row in rows]


def _key(cells: Cells, columns: Sequence[str]) -> tuple[tuple[float, str], ...]:
    """Numbers count by value, so that 128 sorts before 1024 and a spreadsheet's 1 is our 1.0."""

    def by_value(cell: str) -> tuple[float, str]:
        with suppress(ValueError):
            if math.isfinite(float(cell)):
                return float(cell), ""
        return math.inf, cell

    return tuple(by_value(cells.get(column, "")) for column in columns)


def _cell(value: object) -> str:
    if isinstance(value, Integral):
        return str(int(value))
    if isinstance(value, Real):
        return f"{float(value):.6g}" if math.isfinite(value) else ""
    return guarded("" if value is None else " ".join(str(value).split()))
