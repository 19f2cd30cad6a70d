"""The power experiment: seconds of unbroken work, window by window."""

import math
import statistics
from functools import lru_cache
from typing import Any

import pandas as pd

from gemm_ladder.core.describe.kernels import BASELINE
from gemm_ladder.study.experiments.limits import PowerTiming
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis import Summary
from gemm_ladder.study.report.analysis.comparisons import sound_rows
from gemm_ladder.study.report.analysis.speed import verdict
from gemm_ladder.study.report.results import Results

SETTLING_SHARE = 1 / 3  # of a run, in which the clock is still finding its level
SENSOR_SECONDS = 1.0  # that the power sensor averages over, and that the energy counter needs
PLAUSIBLE_OVER_LIMIT = 1.5  # some cards' sensors are far off
SENSORS = {"sm_mhz": "SM clock, MHz", "watts": "Power, W", "celsius": "Temperature, °C"}


def findings(results: Results) -> dict[str, Any]:
    return {"cards_under_load": under_load(results)}


@lru_cache(maxsize=2)
def under_load(results: Results) -> list[Summary]:
    """Each card's runs, by kernel and then by size."""
    found, kernels = [], results.in_order(results.tables[PowerTiming]["kernel"])
    for card in results.shown:
        rows = (row for some in sound_rows(results, card.gpu, PowerTiming).values() for row in some)
        windows = [row for row in rows if row.elapsed_seconds > 0 and row.burst_gflops > 0]
        windows.sort(key=lambda w: (kernels.index(w.kernel), w.shape.flops, w.elapsed_seconds))
        if runs := list(map(_run, grouped(windows, lambda w: (w.kernel, w.shape)).values())):
            found.append(_load(runs))
    return found


def _load(runs: list[Summary]) -> Summary:
    largest = [run for run in runs if run.shape.flops == max(each.shape.flops for each in runs)]
    metered = (run for run in largest if run.gflop_per_joule)
    baselines = {run.shape: run.gflops for run in runs if run.kernel == BASELINE}
    return Summary(
        card=runs[0].card,
        runs=runs,
        largest=largest,
        slowed=[run for run in largest if verdict(run.kept) == "slower"],
        thriftiest=max(metered, key=lambda run: run.gflop_per_joule, default=None),
        over_baseline=lambda run: run.gflops / baselines.get(run.shape, math.nan),
    )


def _run(rows: list[Any]) -> Summary:
    first, windows = rows[0], pd.DataFrame(rows)
    run = Summary(card=first.card, kernel=first.kernel, shape=first.shape, stale=first.stale)
    run.windows = windows = windows.assign(reasons=windows["throttle_reasons"].str.split())
    run.seconds, run.burst_gflops = rows[-1].elapsed_seconds, first.burst_gflops
    settled = windows[windows["elapsed_seconds"] >= SETTLING_SHARE * run.seconds]
    # The windows hold equal work, so this is all of it over all of their time.
    run.gflops = statistics.harmonic_mean(settled["gflops"])
    run.kept = run.gflops / run.burst_gflops
    run.sm_mhz, run.celsius = settled["sm_mhz"].median(), windows["celsius"].max()
    run.watts = _watts(settled, PLAUSIBLE_OVER_LIMIT * (run.card.power_watts or math.inf))
    run.gflop_per_joule = run.watts and run.gflops / run.watts
    run.reasons = sorted(set().union(*settled["reasons"]))
    run.throttled_share = statistics.fmean(map(bool, settled["reasons"]))
    run.is_throttled = run.throttled_share > 0.5
    return run


def _watts(settled: pd.DataFrame, most: float) -> float | None:
    """The sensor comes first: over 2 s, one step of the energy counter is already 5%."""
    estimates = [settled["watts"][settled["elapsed_seconds"] >= SENSOR_SECONDS].mean()]
    counted = settled[["elapsed_seconds", "joules"]].dropna()
    seconds, joules = counted.max() - counted.min()
    estimates += [joules / seconds] if seconds >= SENSOR_SECONDS else []
    return next((watts for watts in estimates if 0 < watts <= most), None)
