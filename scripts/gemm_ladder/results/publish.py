"""The only code that writes into results/. Jobs leave parcels in build/, and this merges them."""

import fcntl
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from gemm_ladder.files import read_text, write_atomically
from gemm_ladder.results.own_tables import OwnTable, own_model
from gemm_ladder.results.rows import (
    CARD_TABLES,
    PASSING_TROUBLES,
    TIMING_TABLES,
    BandwidthTiming,
    Ceiling,
    ColdTiming,
    Counter,
    CpuTiming,
    FamilyTiming,
    Finalist,
    HostTiming,
    LaunchTiming,
    PowerTiming,
    RandomTiming,
    Resources,
    ShareTiming,
    Status,
    SustainedTiming,
    Timing,
    Trial,
    VariantTiming,
)
from gemm_ladder.results.runs import Run, read_runs, run_folder
from gemm_ladder.results.tables import AnyRow, read_table, write_table

# Snakemake deletes the output of a job that is stopped. A long job therefore keeps a copy of its
# parcel under this suffix, and goes on from there until that is published.
JOURNAL = ".journal"


class Parcel(BaseModel):
    """What one job found. The lists of rows are named after their tables."""

    runs: list[Run] = Field(default_factory=list)
    logs: dict[str, str] = Field(default_factory=dict)
    notices: list[str] = Field(default_factory=list)  # about this machine: never stored
    timings: list[Timing] = Field(default_factory=list)
    cold_l2: list[ColdTiming] = Field(default_factory=list)
    variants: list[VariantTiming] = Field(default_factory=list)
    sustained: list[SustainedTiming] = Field(default_factory=list)
    input_families: list[FamilyTiming] = Field(default_factory=list)
    random_shapes: list[RandomTiming] = Field(default_factory=list)
    host_cost: list[HostTiming] = Field(default_factory=list)
    bandwidth: list[BandwidthTiming] = Field(default_factory=list)
    sm_shares: list[ShareTiming] = Field(default_factory=list)
    power: list[PowerTiming] = Field(default_factory=list)
    launch_shapes: list[LaunchTiming] = Field(default_factory=list)
    cpu: list[CpuTiming] = Field(default_factory=list)
    trials: list[Trial] = Field(default_factory=list)
    tuning: list[Finalist] = Field(default_factory=list)
    counters: list[Counter] = Field(default_factory=list)
    ceilings: list[Ceiling] = Field(default_factory=list)
    resources: list[Resources] = Field(default_factory=list)
    own_tables: list[OwnTable] = Field(default_factory=list)

    @property
    def all_timings(self) -> list[Timing]:
        return [row for model in TIMING_TABLES for row in getattr(self, model.table)]

    @property
    def passed(self) -> bool:
        """Whether its kernel has a time, and failed no check."""
        statuses = {row.status for row in self.all_timings}
        return statuses - PASSING_TROUBLES - {Status.UNSUPPORTED} == {Status.OK}

    def write(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json())

    @classmethod
    def read(cls, path: Path) -> "Parcel":
        return cls.model_validate_json(read_text(path))


def merge(stored: Iterable[AnyRow], fresh: Iterable[AnyRow]) -> list[AnyRow]:
    groups = _by_key(stored)
    for key, rows in _by_key(fresh).items():
        if key not in groups or rows[0].replaces(groups[key][0]):
            groups[key] = rows
    return [row for key in sorted(groups) for row in groups[key]]


def publish(folder: Path, parcels: Sequence[Parcel], kernels: Collection[str] = ()) -> None:
    """Stopped at any point, this leaves every table whole and every row's run on record.

    If the study's `kernels` are given, the compiler's rows for others go. Measurements never do.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        # Read everything first, so that a damaged file or a newer format stops us unchanged.
        read_runs(folder)
        tables = {
            model: merge(read_table(folder, model), fresh)
            for model in CARD_TABLES
            if (fresh := [row for parcel in parcels for row in getattr(parcel, model.table)])
        }
        for own in (own for parcel in parcels for own in parcel.own_tables if own.rows):
            model = own_model(own.name, own.key)
            tables[model] = merge(read_table(folder, model), map(model.model_validate, own.rows))
        if kernels and Resources in tables:
            tables[Resources] = [row for row in tables[Resources] if row.key[0] in kernels]
        cited = {getattr(row, "run_id", None) for rows in tables.values() for row in rows}
        for parcel in parcels:
            for run in filter(lambda run: run.run_id in cited, parcel.runs):
                home = run_folder(folder, run.run_id)
                write_atomically(home / "run.json", run.model_dump_json(indent=2) + "\n")
                for name, text in parcel.logs.items():
                    write_atomically(home / name, text)
        for model, rows in tables.items():
            write_table(folder, model, rows)


def _by_key(rows: Iterable[AnyRow]) -> dict[tuple[Any, ...], list[AnyRow]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.key].append(row)
    return dict(groups)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
