"""Stored rows as pandas DataFrames."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.folders import Study, find_study
from gemm_ladder.study.results.rows import Resources, Row, Timing
from gemm_ladder.study.results.runs import card_folders, read_runs
from gemm_ladder.study.results.tables import read_table, table_path


def column_types(model: type[Row]) -> dict[str, str]:
    """The same types whether a column is full, has gaps or is empty."""

    def pandas_type(annotation: Any) -> str:
        if annotation in (int, float):
            return f"{annotation.__name__}64"
        if annotation is bool:
            return "bool"
        if parts := get_args(annotation):  # optional, so it needs room for NaN
            return "str" if pandas_type(parts[0]) == "str" else "float64"
        return "str"

    return {name: pandas_type(field.annotation) for name, field in model.model_fields.items()}


def to_frame(records: Iterable[Mapping[str, Any]], types: Mapping[str, str]) -> pd.DataFrame:
    frame = pd.DataFrame(list(records))
    extra = [column for column in frame if column not in types]
    return frame.reindex(columns=[*types, *extra]).astype(dict(types))


def read_frame(folders: Iterable[Path], model: type[Row]) -> pd.DataFrame:
    """One table from every card, with the card's name in `gpu`."""
    records = (
        row.model_dump(mode="json") | {"gpu": folder.name}
        for folder in folders
        for row in read_table(folder, model)
    )
    return to_frame(records, {"gpu": "str"} | column_types(model))


def load_timings(path: str | PathLike[str] | None) -> pd.DataFrame:
    place = find_study().results if path is None else Path(path).expanduser().resolve()
    if Study(place).results.is_dir():
        place = Study(place).results
    is_a_card = (place / "runs").is_dir() or any(
        table_path(place, model).is_file() for model in (Timing, Resources)
    )
    folders = [place] if is_a_card else card_folders(place)
    holds_cards = any(table_path(folder, Timing).is_file() for folder in folders)
    if path is not None and not (
        is_a_card or holds_cards or (place.is_dir() and place.name == "results")
    ):
        raise StudyError(f"{path} is not a study, its results folder or a card's folder.")
    for folder in folders:
        read_runs(folder)  # refuses a newer format
    return read_frame(folders, Timing)
