"""The training experiment: each model's step in the three modes, the loss, and small products."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from gemm_ladder.study.experiments.training import (
    MODES,
    OURS,
    PYTORCH,
    HandedBack,
    Training,
    TrainingLoss,
)
from gemm_ladder.study.report.results import CardInfo, Results
from gemm_ladder.study.results.rows import Row, Status


@dataclass(frozen=True)
class Trained:
    """A model's rows on one card."""

    card: CardInfo
    pytorch: Any
    ours: Any
    tf32: Any

    @property
    def memory_factor(self) -> float:
        return float(self.ours.peak_bytes / self.pytorch.peak_bytes)


@dataclass(frozen=True)
class Curves:
    card: CardInfo
    by_mode: dict[str, pd.DataFrame]

    @property
    def farthest(self) -> dict[str, float]:
        """From the loss in float64."""
        return {mode: rows["from_float64"].max() for mode, rows in self.by_mode.items()}

    @property
    def stale(self) -> bool:
        return any(rows["stale"].any() for rows in self.by_mode.values())


@dataclass(frozen=True)
class SmallProduct:
    """An operation's rows on one card, without `enable()` and with it."""

    card: CardInfo
    pytorch: Any
    ours: Any


def findings(results: Results) -> dict[str, Any]:
    table = results.rows(Training)
    failed = table[table["status"] != Status.OK].drop_duplicates(["gpu", "model"])
    return {
        "trained_models": trained_models(results),
        "untrained_models": [(results.cards[str(row.gpu)], row) for row in failed.itertuples()],
        "loss_curves": loss_curves(results),
        "small_products": small_products(results),
    }


def trained_models(results: Results) -> list[Trained]:
    return [Trained(*each) for each in _side_by_side(results, Training, "model", MODES)]


def small_products(results: Results) -> list[SmallProduct]:
    found = _side_by_side(results, HandedBack, "operation", (PYTORCH, OURS))
    return [SmallProduct(*each) for each in found]


def _side_by_side(
    results: Results, table: type[Row], column: str, modes: Sequence[str]
) -> Iterator[tuple[Any, ...]]:
    """The card and a row of each mode, for each value of the column at which all have a time."""
    for (gpu, _), rows in results.rows(table).groupby(["gpu", column], sort=False):
        by_mode = {row.mode: row for row in rows.itertuples() if row.status == Status.OK}
        if by_mode.keys() >= set(modes):
            yield results.cards[str(gpu)], *(by_mode[mode] for mode in modes)


def loss_curves(results: Results) -> list[Curves]:
    return [
        Curves(
            results.cards[str(gpu)],
            {
                mode: rows[rows["mode"] == mode].sort_values("step")
                for mode in MODES
                if (rows["mode"] == mode).any()
            },
        )
        for gpu, rows in results.rows(TrainingLoss).groupby("gpu", sort=False)
    ]
