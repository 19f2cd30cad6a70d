"""Findings about dispatchers, which choose their code by the shape: at set and random shapes."""

import statistics
from typing import Any

from gemm_ladder.study.experiments.sizes import RandomTiming
from gemm_ladder.study.report.analysis import Summary
from gemm_ladder.study.report.analysis.speed import any_stale, measured, verdict
from gemm_ladder.study.report.results import Results
from gemm_ladder.study.results.rows import Timing


def findings(results: Results) -> dict[str, Any]:
    dispatchers = [name for name, k in results.kernels.items() if k.configurations or k.offered]
    standard = sweeps_of(results, Timing, dispatchers)
    return {
        "standard_sweeps": standard,
        "swept_shapes": list(dict.fromkeys(shape for sweep in standard for shape in sweep.rows)),
        "random_sweeps": sweeps_of(results, RandomTiming, list(results.kernels)),  # any may join
    }


def sweeps_of(results: Results, model: type[Timing], kernels: list[str]) -> list[Summary]:
    """Each of the kernels on each card, over all its shapes."""
    return [
        _sweep([row for row in card.rows if row.kernel == name], timed)
        for card in measured(results, model, inexact=False)
        for name in kernels
        if (timed := [row for row in card.timed if row.kernel == name])
    ]


def _sweep(rows: list[Any], timed: list[Any]) -> Summary:
    return Summary(
        card=rows[0].card,
        kernel=rows[0].kernel,
        rows={row.shape: row for row in rows},
        timed=sorted(timed, key=lambda row: row.vs_baseline),
        geometric_mean=statistics.geometric_mean(row.vs_baseline for row in timed),
        shapes=lambda wanted: [row.shape for row in timed if verdict(row.vs_baseline) == wanted],
        count=[verdict(row.vs_baseline) for row in timed].count,
        stale=any_stale(rows),
    )
