"""The power experiment: seconds of unbroken work, window by window."""

import math
import statistics
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from gemm_ladder.core.describe.kernels import BASELINE
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.experiments.limits import PowerTiming
from gemm_ladder.study.report.analysis.comparisons import sound_rows
from gemm_ladder.study.report.analysis.speed import Verdict, verdict
from gemm_ladder.study.report.results import CardInfo, Results

SETTLING_SHARE = 1 / 3  # of a run, in which the clock is still finding its level
SENSOR_SECONDS = 1.0  # that the power sensor averages over, and that the energy counter needs
PLAUSIBLE_OVER_LIMIT = 1.5  # some cards' sensors are far off
SENSORS = {"sm_mhz": "SM clock, MHz", "watts": "Power, W", "celsius": "Temperature, °C"}


@dataclass(frozen=True)
class LongRun:
    card: CardInfo
    kernel: str
    shape: Shape
    windows: list[Any]

    @cached_property
    def settled(self) -> list[Any]:
        start = SETTLING_SHARE * self.seconds
        return [window for window in self.windows if window.elapsed_seconds >= start]

    @property
    def seconds(self) -> float:
        return float(self.windows[-1].elapsed_seconds)

    @property
    def gflops(self) -> float:
        """The windows hold equal work, so this is all of it over all of their time."""
        return float(statistics.harmonic_mean([window.gflops for window in self.settled]))

    @property
    def burst_gflops(self) -> float:
        return float(self.windows[0].burst_gflops)

    @property
    def kept(self) -> float:
        return self.gflops / self.burst_gflops

    @property
    def change(self) -> Verdict:
        return verdict(self.kept)

    @property
    def sm_mhz(self) -> float | None:
        clocks = readings(self.settled, "sm_mhz")[1]
        return statistics.median(clocks) if clocks else None

    @property
    def celsius(self) -> float | None:
        return max(readings(self.windows, "celsius")[1], default=None)

    @property
    def watts(self) -> float | None:
        """The sensor comes first: over 2 s, one step of the energy counter is already 5%."""
        loaded = [window for window in self.settled if window.elapsed_seconds >= SENSOR_SECONDS]
        sensed = readings(loaded, "watts")[1]
        estimates = [statistics.fmean(sensed)] if sensed else []
        times, joules = readings(self.settled, "joules")
        if times and times[-1] - times[0] >= SENSOR_SECONDS:
            estimates.append((joules[-1] - joules[0]) / (times[-1] - times[0]))
        most = PLAUSIBLE_OVER_LIMIT * (self.card.power_watts or math.inf)
        return next((watts for watts in estimates if 0 < watts <= most), None)

    @property
    def gflop_per_joule(self) -> float | None:
        return self.gflops / watts if (watts := self.watts) else None

    @property
    def reasons(self) -> list[str]:
        return sorted({reason for window in self.settled for reason in reasons_of(window)})

    @property
    def throttled_share(self) -> float:
        return statistics.fmean(bool(reasons_of(window)) for window in self.settled)

    @property
    def is_throttled(self) -> bool:
        return self.throttled_share > 0.5

    @property
    def stale(self) -> bool:
        return bool(self.windows[0].stale)


@dataclass(frozen=True)
class CardUnderLoad:
    card: CardInfo
    runs: list[LongRun]

    @property
    def largest(self) -> list[LongRun]:
        flops = max(run.shape.flops for run in self.runs)
        return [run for run in self.runs if run.shape.flops == flops]

    def over_baseline(self, run: LongRun) -> float | None:
        alike = (r for r in self.runs if (r.kernel, r.shape) == (BASELINE, run.shape))
        return next((run.gflops / baseline.gflops for baseline in alike), None)

    @property
    def slowed(self) -> list[LongRun]:
        return [run for run in self.largest if run.change == "slower"]

    @property
    def thriftiest(self) -> LongRun | None:
        metered = (run for run in self.largest if run.gflop_per_joule)
        return max(metered, key=lambda run: run.gflop_per_joule or 0, default=None)


def findings(results: Results) -> dict[str, Any]:
    return {"cards_under_load": under_load(results)}


@lru_cache(maxsize=2)
def under_load(results: Results) -> list[CardUnderLoad]:
    found = []
    for gpu, by_shape in sound_rows(results, PowerTiming).items():
        card, windows = results.cards[gpu], dict[tuple[str, Shape], list[Any]]()
        for shape, rows in by_shape.items():
            for row in sorted(rows, key=lambda row: row.elapsed_seconds):
                if row.elapsed_seconds > 0 and row.burst_gflops > 0:
                    windows.setdefault((row.kernel, shape), []).append(row)
        order = results.in_order(kernel for kernel, _ in windows)
        keys = sorted(windows, key=lambda key: (order.index(key[0]), key[1].flops))
        if keys:
            found.append(CardUnderLoad(card, [LongRun(card, *key, windows[key]) for key in keys]))
    return found


def readings(windows: list[Any], column: str) -> tuple[list[float], list[float]]:
    """The times and the values, wherever the card reported one."""
    read = [window for window in windows if not math.isnan(getattr(window, column))]
    return [w.elapsed_seconds for w in read], [getattr(w, column) for w in read]


def reasons_of(window: Any) -> list[str]:
    return str(window.throttle_reasons).split()
