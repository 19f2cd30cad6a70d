"""The only code that writes into results/. Jobs stage rows in build/, and this merges them."""

import fcntl
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from gemm_ladder.files import write_atomically
from gemm_ladder.grouping import grouped
from gemm_ladder.results.own_tables import own_model
from gemm_ladder.results.rows import Resources
from gemm_ladder.results.runs import read_runs, run_folder
from gemm_ladder.results.staged import StagedRows
from gemm_ladder.results.tables import AnyRow, read_table, write_table


def merge(stored: Iterable[AnyRow], fresh: Iterable[AnyRow]) -> list[AnyRow]:
    groups = grouped(stored, lambda row: row.key)
    for key, rows in grouped(fresh, lambda row: row.key).items():
        if key not in groups or rows[0].replaces(groups[key][0]):
            groups[key] = rows
    return [row for key in sorted(groups) for row in groups[key]]


def publish(folder: Path, staged: Sequence[StagedRows], kernels: Collection[str] = ()) -> None:
    """Stopped at any point, this leaves every table whole and every row's run stored.

    If the study's `kernels` are given, the compiler's rows for others go. Measurements never do.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        # Read everything first, so that a damaged file or a newer format stops us unchanged.
        read_runs(folder)
        fresh = grouped((row for each in staged for row in each.rows), type)
        tables = {model: merge(read_table(folder, model), rows) for model, rows in fresh.items()}
        for own in (own for each in staged for own in each.own_tables if own.rows):
            model = own_model(own.name, own.key)
            tables[model] = merge(read_table(folder, model), map(model.model_validate, own.rows))
        if kernels and Resources in tables:
            tables[Resources] = [row for row in tables[Resources] if row.key[0] in kernels]
        cited = {getattr(row, "run_id", None) for rows in tables.values() for row in rows}
        for each in staged:
            for run in filter(lambda run: run.run_id in cited, each.runs):
                home = run_folder(folder, run.run_id)
                write_atomically(home / "run.json", run.model_dump_json(indent=2) + "\n")
                for name, text in each.logs.items():
                    write_atomically(home / name, text)
        for model, rows in reversed(tables.items()):  # the user's first, as they keep their names
            write_table(folder, model, rows)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
