"""Which jobs' rows a card's folder has already, measured on the code as it is now."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.study.experiments import CARD_TABLES
from gemm_ladder.study.results.rows import PASSING_TROUBLES, Measured, Status
from gemm_ladder.study.results.tables import read_table

WORTH_ANOTHER_TRY = PASSING_TROUBLES - {Status.OVER_BUDGET}

# The kernel whose hash a row must have, and some of its cells.
Wanted = tuple[Kernel, Mapping[str, Any]]


class Stored:
    def __init__(self, folder: Path) -> None:
        self._tables: dict[Any, Any] = {model: read_table(folder, model) for model in CARD_TABLES}

    def rows(self, model: type[Measured], wanted: Iterable[Wanted]) -> list[Any] | None:
        """None unless it has some for each."""
        found = [self._matching(model, kernel, cells) for kernel, cells in wanted]
        return [row for rows in found for row in rows] if all(found) else None

    def _matching(
        self, model: type[Measured], kernel: Kernel, cells: Mapping[str, Any]
    ) -> list[Measured]:
        known = {column: value for column, value in cells.items() if column in model.model_fields}
        return [
            row
            for row in self._tables[model]
            if known.items() <= vars(row).items()
            and row.status not in WORTH_ANOTHER_TRY
            and row.code_hash == kernel.code_hash
        ]
