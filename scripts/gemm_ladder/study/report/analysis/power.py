"""The power experiment: seconds of unbroken work, window by window."""

import math
import statistics
from functools import lru_cache
from typing import Any

import pandas as pd

from gemm_ladder.core.describe.kernels import BASELINE
from gemm_ladder.study.experiments.limits import PowerTiming
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis.comparisons import sound_rows
from gemm_ladder.study.report.results import CardInfo, Results, Summary

SETTLING_SHARE = 1 / 3  # of a run, in which the clock is still finding its level
SENSOR_SECONDS = 1.0  # that the power sensor averages over, and that the energy counter needs
PLAUSIBLE_OVER_LIMIT = 1.5  # some cards' sensors are far off


def findings(results: Results) -> dict[str, Any]:
    return {"long_runs": [runs for card in results.shown if (runs := long_runs(results, card))]}


@lru_cache(maxsize=16)
def long_runs(results: Results, card: CardInfo) -> list[Summary]:
    """By kernel and then by size."""
    rows = sound_rows(results, card, PowerTiming)
    windows = (row for row in rows if row.elapsed_seconds > 0 and row.burst_gflops > 0)
    runs = list(map(_run, grouped(windows, lambda row: (row.kernel, row.shape)).values()))
    baselines = {run.shape: run.gflops for run in runs if run.kernel == BASELINE}
    for run in runs:
        run.vs_baseline = run.gflops / baselines.get(run.shape, math.nan)
    return runs


def _run(rows: list[Summary]) -> Summary:
    """Its last window's row, with the figures of the whole run."""
    run = Summary(**vars(max(rows, key=lambda row: row.elapsed_seconds)))
    run.windows = sorted(rows, key=lambda row: row.elapsed_seconds)
    windows = pd.DataFrame(map(vars, rows))
    settled = windows[windows["elapsed_seconds"] >= SETTLING_SHARE * run.elapsed_seconds]
    # The windows hold equal work, so this is all of it over all of their time.
    run.gflops = statistics.harmonic_mean(settled["gflops"])
    run.sm_mhz, run.celsius = settled["sm_mhz"].median(), windows["celsius"].max()
    run.watts = _watts(settled, PLAUSIBLE_OVER_LIMIT * (run.card.power_watts or math.inf))
    run.gflop_per_joule = run.watts and run.gflops / run.watts
    run.reasons = sorted(set(" ".join(settled["throttle_reasons"]).split()))
    run.throttled_share = statistics.fmean(map(bool, settled["throttle_reasons"]))
    return run


def _watts(settled: pd.DataFrame, most: float) -> float | None:
    """The sensor comes first: over 2 s, one step of the energy counter is already 5%."""
    estimates = [settled["watts"][settled["elapsed_seconds"] >= SENSOR_SECONDS].mean()]
    counted = settled[["elapsed_seconds", "joules"]].dropna()
    seconds, joules = counted.max() - counted.min()
    estimates += [joules / seconds] if seconds >= SENSOR_SECONDS else []
    return next((watts for watts in estimates if 0 < watts <= most), None)
