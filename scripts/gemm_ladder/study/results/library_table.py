"""Writes the one file of a card's results that the library reads. It follows from the tables."""

import json
from pathlib import Path

from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.learned import TABLE, Learned
from gemm_ladder.core.files import write_atomically
from gemm_ladder.study.experiments import TIMING_TABLES
from gemm_ladder.study.results.rows import Ceiling, Finalist
from gemm_ladder.study.results.tables import read_table
from gemm_ladder.study.results.winners import learned_from


def write_library_table(card_folder: Path, kernels: dict[str, Kernel]) -> None:
    timed = [row for table in TIMING_TABLES for row in read_table(card_folder, table)]
    won = [row for row in read_table(card_folder, Finalist) if row.won]
    won.sort(key=lambda row: row.measured_at)
    rates = {row.ceiling: row.value for row in read_table(card_folder, Ceiling) if row.value}
    columns = learned_from(timed, kernels).model_dump() | {
        "tensor_ratio": rates["mma"] / rates["ffma"] if {"mma", "ffma"} <= rates.keys() else None,
        "winners": tuple((row.kernel, row.code_hash, row.shape, row.parameters) for row in won),
    }
    if columns == Learned().model_dump():  # as for a card that has only been compiled for
        (card_folder / TABLE).unlink(missing_ok=True)
    else:
        write_atomically(card_folder / TABLE, json.dumps(columns).replace(' ["', '\n["') + "\n")
