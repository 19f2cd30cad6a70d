"""What was timed in PyTorch: whole steps in the three modes, the loss, and attention."""

from operator import attrgetter
from statistics import geometric_mean
from typing import Any

from gemm_ladder.study.experiments import training
from gemm_ladder.study.experiments.attention import AttentionTiming
from gemm_ladder.study.experiments.training import MODES, OURS, PYTORCH, ProgramStep, Training
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis.speed import any_stale
from gemm_ladder.study.report.results import Results, Summary, ok
from gemm_ladder.study.results.rows import Row, Status


def findings(results: Results) -> dict[str, Any]:
    return {
        "whole_programs": suites(results, ProgramStep),
        "trained_models": suites(results, Training),
        "small_products": suites(results, training.HandedBack, (PYTORCH, OURS)),
        "attention_suites": suites(results, AttentionTiming, ("forward", "both")),
        "losses": results.rows(training.TrainingLoss),
    }


def suites(results: Results, table: type[Row], modes: tuple[str, ...] = MODES) -> list[Summary]:
    """By card. A step is a model or the like, with its row of each mode, if all have a time."""
    name_of, mode_of = map(attrgetter, table.key_columns)
    found = []
    for card, rows in grouped(results.rows(table), lambda row: row.card).items():
        timed = {
            name: {mode_of(r): r for r in own} for name, own in grouped(ok(rows), name_of).items()
        }
        steps = [Summary(name=name, **own) for name, own in timed.items() if own.keys() >= {*modes}]
        failed = {name_of(row): row for row in rows if row.status != Status.OK}
        suite = Summary(card=card, steps=steps, failed=failed, stale=any_stale(rows))
        suite.mean = lambda column, steps=steps: geometric_mean(map(attrgetter(column), steps))
        found.append(suite)
    return found
