"""The headline: what a caller gets on the leading card, in good cases and bad."""

from typing import Any

from gemm_ladder.core.describe.kernels import AUTO, BASELINE
from gemm_ladder.study.experiments.training import ProgramStep, Training
from gemm_ladder.study.report.analysis.programs import suites
from gemm_ladder.study.report.analysis.speed import NOISE, lead_card, measured
from gemm_ladder.study.report.analysis.sweeps import Sweep, sweeps_in
from gemm_ladder.study.report.results import CardInfo, Results, Summary
from gemm_ladder.study.results.rows import Row

# The worst loss is looked for in all of these.
TABLES = (
    *("timings", "program_shapes", "special_products", "random_shapes", "thin_shapes"),
    *("batches", "layouts", "operands", "input_families", "sustained"),
)


def findings(results: Results) -> dict[str, Any]:
    if not (lead := lead_card(results)) or not (best := lead.headline.best):
        return {"headline": None}
    card, column = lead.card, lead.headline
    sweeps, *in_halves = (_what_runs(view, card) for view in results.by_type.values())
    programs, training = (_steps(results, table, card) for table in (ProgramStep, Training))
    cases = [case for sweep in sweeps.values() for case in sweep.timed]
    cases += [step.ours for suite in (programs, training) if suite for step in suite.steps]
    half_cases = [case for each in in_halves for sweep in each.values() for case in sweep.timed]

    found = Summary(card=card, programs=programs, sweeps=sweeps, cube=best, plain=column.best_plain)
    found.half_shapes = [each["program_shapes"] for each in in_halves if "program_shapes" in each]
    found.worst, found.worst_in_halves = _worst(cases), _worst(half_cases)
    found.least_accurate = column.best_tensor and _least_accurate(results, column.best_tensor)
    # cuBLAS can run slower beside a kernel that draws much power than in a job of its own.
    alone = column.speeds.get(BASELINE)
    share = best.gflops / alone.gflops if alone else best.vs_baseline
    found.over_baseline_alone = abs(share / best.vs_baseline - 1) > NOISE / 2 and share
    return {"headline": found}


def _what_runs(results: Results, card: CardInfo) -> dict[str, Sweep]:
    """By table: the sweep of `auto`, or else that of the card's fastest rung."""
    rungs = (each.headline.best for each in measured(results) if each.card is card)
    return {
        table: sweep
        for kernel in (*(row.kernel for row in rungs if row), AUTO)
        for table in TABLES
        for sweep in sweeps_in(results, table)
        if (sweep.card, sweep.dtype, sweep.kernel) == (card, results.precision.dtype, kernel)
    }


def _steps(results: Results, table: type[Row], card: CardInfo) -> Summary | None:
    return next((each for each in suites(results, table) if each.card is card and each.steps), None)


def _worst(rows: list[Summary]) -> Summary | None:
    worst = min(rows, key=lambda row: row.vs_baseline, default=None)
    return worst and Summary(row=worst, among=len(rows))


def _least_accurate(results: Results, split: Summary) -> Summary | None:
    """The hard input on which it, also through `auto`, exceeds cuBLAS's error the most."""
    sweeps = (sweep for sweep in sweeps_in(results, "input_families") if sweep.card is split.card)
    rows = (row for sweep in sweeps for row in sweep.timed)
    own = (row for row in rows if split.kernel in (row.kernel, *row.choice.split()))
    worse = (row for row in own if row.rel_error > (1 + NOISE) * row.baseline_rel_error > 0)
    return max(worse, key=lambda row: row.rel_error / row.baseline_rel_error, default=None)
