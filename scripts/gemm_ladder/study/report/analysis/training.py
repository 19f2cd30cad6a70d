"""Whole steps in the three modes, the loss in training, and small products."""

from collections.abc import Iterator
from statistics import geometric_mean
from typing import Any

from gemm_ladder.study.experiments import training
from gemm_ladder.study.experiments.training import MODES, OURS, PYTORCH, ProgramStep, Training
from gemm_ladder.study.report.analysis import Summary
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.results.rows import Row, Status


def findings(results: Results) -> dict[str, Any]:
    return {
        "trained_models": side_by_side(results, Training),
        "whole_programs": side_by_side(results, ProgramStep),
        "geometric_mean": geometric_mean,
        "loss_curves": list(loss_curves(results)),
        "small_products": side_by_side(results, training.HandedBack, (PYTORCH, OURS)),
    }


def loss_curves(results: Results) -> Iterator[Summary]:
    for gpu, rows in results.rows(training.TrainingLoss).groupby("gpu", sort=False):
        steps = dict(list(rows.sort_values("step").groupby("mode")))
        by_mode = {mode: steps[mode] for mode in MODES if mode in steps}
        farthest = {mode: some["from_float64"].max() for mode, some in by_mode.items()}
        card = results.cards[str(gpu)]
        yield Summary(card=card, by_mode=by_mode, farthest=farthest, stale=any(rows["stale"]))


def side_by_side(
    results: Results, table: type[Row], modes: tuple[str, ...] = MODES
) -> list[Summary]:
    """A card's row of each mode, for each model or the like at which all have a time."""
    found = []
    for (gpu, name), rows in results.rows(table).groupby(["gpu", table.key_columns[0]], sort=False):
        by_mode = {str(row.mode): row for row in rows.itertuples() if row.status == Status.OK}
        if by_mode.keys() >= set(modes):
            found.append(Summary(card=results.cards[str(gpu)], name=name, **by_mode))
    return found
