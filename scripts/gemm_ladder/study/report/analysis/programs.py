"""What was timed in PyTorch: whole steps in the three modes, the loss, and attention."""

from operator import attrgetter
from statistics import geometric_mean
from typing import Any

from gemm_ladder.study.experiments import training
from gemm_ladder.study.experiments.attention import AttentionTiming
from gemm_ladder.study.experiments.training import MODES, OURS, PYTORCH, ProgramStep, Training
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis.speed import any_stale, verdict
from gemm_ladder.study.report.results import Results, Summary, ok
from gemm_ladder.study.results.rows import Row, Status


def findings(results: Results) -> dict[str, Any]:
    return {
        "whole_programs": suites(results, ProgramStep),
        "trained_models": suites(results, Training),
        "small_products": suites(results, training.HandedBack, (PYTORCH, OURS)),
        "attention_suites": suites(results, AttentionTiming, ("forward", "both")),
        "losses": results.rows(training.TrainingLoss),
        "against_tf32": against_tf32,
    }


def against_tf32(suite: Summary) -> Summary | None:
    """What the mean hides: the steps on which we lose, and how much of it is owed to the best."""
    gains = {step.name: step.ours.vs_baseline / step.tf32.vs_baseline for step in suite.steps}
    *others, best = sorted(gains, key=gains.__getitem__)
    if not others:
        return None
    losses = [name for name in gains if verdict(gains[name]) == "slower"]
    return Summary(best=best, losses=losses, without_best=geometric_mean(gains[n] for n in others))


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
