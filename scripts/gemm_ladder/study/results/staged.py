"""The rows that a job has found, as they wait under build/ to be published."""

import json
import pkgutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, Field, PlainSerializer

from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.files import write_atomically
from gemm_ladder.study.results.own_tables import OwnTable
from gemm_ladder.study.results.privacy import without_paths
from gemm_ladder.study.results.rows import PASSING_TROUBLES, Row, Status, Timing
from gemm_ladder.study.results.runs import Run
from gemm_ladder.study.results.tables import AnyRow

# Snakemake deletes the output of a job that is stopped. A long job therefore keeps a copy of its
# rows under this suffix, and goes on from there until they are published.
JOURNAL = ".journal"


def _with_its_type(row: Row) -> list[Any]:
    return [f"{type(row).__module__}:{type(row).__name__}", row.model_dump(mode="json")]


def _typed(row: Row | list[Any]) -> Any:
    return row if isinstance(row, Row) else pkgutil.resolve_name(row[0]).model_validate(row[1])


TypedRow = Annotated[Row, BeforeValidator(_typed), PlainSerializer(_with_its_type)]


class StagedRows(BaseModel, extra="forbid"):
    rows: list[TypedRow] = Field(default_factory=list)
    own_tables: list[OwnTable] = Field(default_factory=list)
    runs: list[Run] = Field(default_factory=list)
    logs: dict[str, str] = Field(default_factory=dict)
    notices: list[str] = Field(default_factory=list)  # about this machine: never stored
    is_spoiled: bool = False  # by the machine, which may be mended before the next call

    def of(self, model: type[AnyRow]) -> list[AnyRow]:
        return [row for row in self.rows if isinstance(row, model)]

    @property
    def passed(self) -> bool:
        """Whether its kernel has a time, and failed no check."""
        statuses = {row.status for row in self.of(Timing)}
        return statuses - PASSING_TROUBLES - {Status.UNSUPPORTED} == {Status.OK}

    def write(self, path: Path) -> None:
        write_atomically(path, json.dumps(without_paths(self.model_dump(mode="json"))))

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except (ValueError, LookupError, TypeError, ImportError, AttributeError):
            raise StudyError(f"{path} is damaged: delete it, and it is made again.") from None


def drop_damaged(staged: Iterable[str]) -> None:
    """Snakemake makes a missing file again, but takes an empty, cut or spoiled one for finished."""
    for output in map(Path, staged):
        for path in filter(Path.is_file, (output, output.with_suffix(JOURNAL))):
            with suppress(StudyError):
                if not StagedRows.read(path).is_spoiled or path != output:
                    continue
            path.unlink()
