"""The only code that writes into results/. Jobs stage rows in build/, and this merges them."""

import fcntl
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from gemm_ladder.core.files import write_atomically
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.results.own_tables import columns_file, own_model
from gemm_ladder.study.results.rows import PASSING_TROUBLES, Resources, Row, Status, now
from gemm_ladder.study.results.runs import read_runs, run_folder
from gemm_ladder.study.results.staged import StagedRows
from gemm_ladder.study.results.tables import AnyRow, read_table, write_table


def merge(
    stored: Iterable[AnyRow],
    fresh: Iterable[AnyRow],
    began: datetime | None = None,
    stored_runs: Collection[str] = (),
    shared_runs: Collection[str] = (),
) -> list[AnyRow]:
    """A row replaces an older one, unless that outranks it.

    One that is dated after this call `began` comes from a clock that is ahead of ours. It gives way
    to any row but those of `stored_runs`, which build/ only offers again.
    """

    def replaces(row: AnyRow, old: AnyRow) -> bool:
        if _outranks(old, row, shared_runs):
            return False
        date, old_date = row.dated(), old.dated()
        if not (date and old_date) or date > old_date or _outranks(row, old, shared_runs):
            return True
        return old_date > (began or now()) and row.model_dump()["run_id"] not in stored_runs

    groups = grouped(stored, lambda row: row.key)
    for key, rows in grouped(fresh, lambda row: row.key).items():
        if key not in groups or replaces(rows[0], groups[key][0]):
            groups[key] = list(with_added_cells(rows, groups.get(key, [])))
    return [row for key in sorted(groups) for row in groups[key]]


def _outranks(row: Row, other: Row, shared_runs: Collection[str]) -> bool:
    """Whether `row` says more of the kernel than `other`, whatever their dates.

    In `shared_runs`, another process was using the card.
    """
    ours, theirs = ({"status": Status.OK} | each.model_dump() for each in (row, other))
    is_same_code = ours.get("code_hash") == theirs.get("code_hash")
    if ours["status"] in PASSING_TROUBLES:  # the same trouble again is no news
        return is_same_code and all(ours.get(c) == theirs.get(c) for c in ("status", "detail"))
    if theirs["status"] in PASSING_TROUBLES:
        # New code that is over the budget has become slower than the old time says.
        is_timed = ours["status"] == Status.OK and theirs["status"] != Status.OVER_BUDGET
        return is_same_code or is_timed
    is_disturbed = theirs.get("run_id") in shared_runs and ours.get("run_id") not in shared_runs
    is_as_right = ours["status"] == Status.OK and theirs["status"] != Status.WRONG
    return is_same_code and is_disturbed and is_as_right


def with_added_cells(rows: list[AnyRow], replaced: list[AnyRow]) -> Iterator[AnyRow]:
    def part(row: AnyRow) -> tuple[object, ...]:
        return tuple(getattr(row, column) for column in row.part_columns)

    earlier = grouped(replaced, part)
    for row in rows:
        added = earlier[part(row)].pop(0).added_cells() if earlier.get(part(row)) else {}
        yield row.model_copy(update=added | (row.model_extra or {})) if added else row


def publish(
    folder: Path,
    staged: Sequence[StagedRows],
    kernels: Collection[str] = (),
    began: datetime | None = None,
    obsolete: Iterable[Row] = (),
) -> None:
    """Stopped at any point, this leaves every table whole and every row's run stored.

    If the study's `kernels` are given, the compiler's rows for others go. Of the measurements,
    only the `obsolete` ones do.
    """
    with locked(folder):
        # Read everything first, so that a damaged file or a newer format stops us unchanged.
        stored, runs = read_runs(folder), {run.run_id: run for each in staged for run in each.runs}
        shared_runs = {run_id for run_id, run in (stored | runs).items() if run.card_in_use}
        fresh = grouped((row for each in staged for row in each.rows), type)
        for own in (own for each in staged for own in each.own_tables if own.rows):
            model = own_model(own.name, own.key, folder)
            fresh[model] = list(map(model.model_validate, own.rows))
        dropped, tables = grouped(obsolete, type), {}
        for model in fresh | dropped:
            kept = (row for row in read_table(folder, model) if row not in dropped.get(model, ()))
            offered_again = stored.keys() & runs
            tables[model] = merge(kept, fresh.get(model, ()), began, offered_again, shared_runs)
        if kernels and Resources in tables:
            tables[Resources] = [row for row in tables[Resources] if row.key[0] in kernels]
        cited = {getattr(row, "run_id", None) for rows in tables.values() for row in rows}
        for each in staged:
            for run in filter(lambda run: run.run_id in cited, each.runs):
                home = run_folder(folder, run.run_id)
                write_atomically(home / "run.json", run.model_dump_json(indent=2) + "\n")
                for name, text in each.logs.items():
                    write_atomically(home / name, text)
                for own in each.own_tables:
                    write_atomically(home / columns_file(own.name), "\n".join([*own.columns, ""]))
        for model, rows in tables.items():
            write_table(folder, model, rows)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
