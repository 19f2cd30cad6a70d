"""Stored rows as pandas DataFrames."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from gemm_ladder.core.folders import find_study
from gemm_ladder.study.results.rows import Row, Timing
from gemm_ladder.study.results.runs import cards_in, read_runs
from gemm_ladder.study.results.tables import read_table
from gemm_ladder.study.results.winners import IsStale, staleness


def read_frame(folders: Iterable[Path], model: type[Row], is_stale: IsStale) -> pd.DataFrame:
    """One table from every card, with `gpu` and `stale` beside the stored columns."""
    frame = pd.DataFrame(
        row.model_dump(mode="json") | {"gpu": folder.name, "stale": is_stale(folder, row)}
        for folder in folders
        for row in read_table(folder, model)
    )
    # The same types whether a column is full, has gaps or is empty.
    stored = {name: _pandas_type(field.annotation) for name, field in model.model_fields.items()}
    types = {"gpu": "str"} | stored | {"stale": "bool"}
    return frame.reindex(columns=[*dict.fromkeys([*types, *frame])]).astype(types)


def _pandas_type(annotation: Any) -> str:
    if parts := get_args(annotation):  # optional, so it needs room for NaN
        return "str" if _pandas_type(parts[0]) == "str" else "float64"
    return {int: "int64", float: "float64", bool: "bool"}.get(annotation, "str")


def load_timings(path: str | PathLike[str] | None) -> pd.DataFrame:
    place = find_study().root if path is None else Path(path).expanduser().resolve()
    folders = cards_in(place)
    for folder in folders:
        read_runs(folder)  # refuses a newer format
    return read_frame(folders, Timing, staleness())
