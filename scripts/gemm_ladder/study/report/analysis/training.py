"""The training experiment: each model's step in the three modes, the loss, and small products."""

from collections.abc import Iterator
from typing import Any

from gemm_ladder.study.experiments import training
from gemm_ladder.study.experiments.training import MODES, OURS, PYTORCH, Training
from gemm_ladder.study.report.analysis import Summary
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.results.rows import Row, Status


def findings(results: Results) -> dict[str, Any]:
    failed = results.rows(Training).query("status != 'ok'").drop_duplicates(["gpu", "model"])
    small = _side_by_side(results, training.HandedBack, "operation", PYTORCH, OURS)
    return {
        "trained_models": trained_models(results),
        "untrained_models": [(results.cards[str(row.gpu)], row) for row in failed.itertuples()],
        "loss_curves": list(loss_curves(results)),
        "small_products": list(small),
    }


def trained_models(results: Results) -> list[Summary]:
    found = list(_side_by_side(results, Training, "model", *MODES))
    for each in found:
        each.memory_factor = each.ours.peak_bytes / each.pytorch.peak_bytes
    return found


def loss_curves(results: Results) -> Iterator[Summary]:
    for gpu, rows in results.rows(training.TrainingLoss).groupby("gpu", sort=False):
        steps = dict(list(rows.sort_values("step").groupby("mode")))
        by_mode = {mode: steps[mode] for mode in MODES if mode in steps}
        farthest = {mode: some["from_float64"].max() for mode, some in by_mode.items()}
        card = results.cards[str(gpu)]
        yield Summary(card=card, by_mode=by_mode, farthest=farthest, stale=any(rows["stale"]))


def _side_by_side(results: Results, table: type[Row], key: str, *modes: str) -> Iterator[Summary]:
    """A card's row of each mode, for each value of the column `key` at which all have a time."""
    for (gpu, _), rows in results.rows(table).groupby(["gpu", key], sort=False):
        by_mode = {str(row.mode): row for row in rows.itertuples() if row.status == Status.OK}
        if by_mode.keys() >= set(modes):
            yield Summary(card=results.cards[str(gpu)], **by_mode)
