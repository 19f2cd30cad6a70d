"""The power experiment: seconds of unbroken work, window by window."""

import math
import statistics
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gemm_ladder.describe.shapes import Shape
from gemm_ladder.report.comparisons import sound_rows
from gemm_ladder.report.figures import Bar, bar_panels, kernel_legend
from gemm_ladder.report.record import Card, Record
from gemm_ladder.report.speed import Verdict, verdict
from gemm_ladder.report.style import INK, Look, panels
from gemm_ladder.results.rows import PowerTiming

SETTLING_SHARE = 1 / 3  # of a run, in which the clock is still finding its level
SENSOR_SECONDS = 1.0  # that the power sensor averages over, and that the energy counter needs
PLAUSIBLE_OVER_LIMIT = 1.5  # some cards' sensors are far off
SENSORS = {"sm_mhz": "SM clock, MHz", "watts": "Power, W", "celsius": "Temperature, °C"}


@dataclass(frozen=True)
class LongRun:
    card: Card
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
        clocks = _readings(self.settled, "sm_mhz")[1]
        return statistics.median(clocks) if clocks else None

    @property
    def celsius(self) -> float | None:
        return max(_readings(self.windows, "celsius")[1], default=None)

    @property
    def watts(self) -> float | None:
        """The sensor comes first: over 2 s, one step of the energy counter is already 5%."""
        loaded = [window for window in self.settled if window.elapsed_seconds >= SENSOR_SECONDS]
        sensed = _readings(loaded, "watts")[1]
        estimates = [statistics.fmean(sensed)] if sensed else []
        times, joules = _readings(self.settled, "joules")
        if times and times[-1] - times[0] >= SENSOR_SECONDS:
            estimates.append((joules[-1] - joules[0]) / (times[-1] - times[0]))
        most = PLAUSIBLE_OVER_LIMIT * (self.card.power_watts or math.inf)
        return next((watts for watts in estimates if 0 < watts <= most), None)

    @property
    def gflop_per_joule(self) -> float | None:
        return self.gflops / watts if (watts := self.watts) else None

    @property
    def reasons(self) -> list[str]:
        return sorted({reason for window in self.settled for reason in _reasons(window)})

    @property
    def throttled_share(self) -> float:
        return statistics.fmean(bool(_reasons(window)) for window in self.settled)

    @property
    def is_throttled(self) -> bool:
        return self.throttled_share > 0.5

    @property
    def stale(self) -> bool:
        return bool(self.windows[0].stale)


@dataclass(frozen=True)
class CardUnderLoad:
    card: Card
    runs: list[LongRun]

    @property
    def largest(self) -> list[LongRun]:
        flops = max(run.shape.flops for run in self.runs)
        return [run for run in self.runs if run.shape.flops == flops]

    @property
    def slowed(self) -> list[LongRun]:
        return [run for run in self.largest if run.change == "slower"]

    @property
    def thriftiest(self) -> LongRun | None:
        metered = (run for run in self.largest if run.gflop_per_joule)
        return max(metered, key=lambda run: run.gflop_per_joule or 0, default=None)


def findings(record: Record) -> dict[str, Any]:
    return {"cards_under_load": under_load(record)}


def plot_power(record: Record, look: Look) -> Figure:
    loads, across = under_load(record), len(SENSORS) + 1
    titles = [f"{load.card.title} at {load.largest[0].shape}" for load in loads]
    figure, grid = panels([t for title in titles for t in (title, *[""] * len(SENSORS))], 3, across)
    for place, load in enumerate(loads):
        row = dict(zip([*SENSORS, "throttling"], grid[place * across :], strict=False))
        for column in SENSORS:
            _draw_sensor(row[column], load.largest, column, look)
        if limit := load.card.power_watts:
            row["watts"].axhline(limit, color=INK, linewidth=0.8, linestyle="--")
            row["watts"].set_ylabel("Power, W (dashed: limit)")
        for column in SENSORS:  # from 0, or a step of 1% would fill the panel
            row[column].set_ylim(0, 1.1 * max(1, row[column].dataLim.y1))
        _draw_throttling(row["throttling"], load.largest, look)
        for axes in row.values():
            axes.set(xlabel="Time, s", xlim=(0, 1.04 * max(run.seconds for run in load.largest)))
    kernel_legend(figure, {run.kernel for load in loads for run in load.largest}, look)
    return figure


def plot_energy(record: Record, look: Look) -> Figure:
    bars = {
        f"{load.card.title} at {load.largest[0].shape}": [
            Bar(run.kernel, thrift, f"{thrift:.0f} at {run.watts:.0f} W", run.stale)
            for run in load.largest
            if (thrift := run.gflop_per_joule)
        ]
        for load in under_load(record)
    }
    return bar_panels(bars, look, "GFLOP per joule")


@lru_cache(maxsize=2)
def under_load(record: Record) -> list[CardUnderLoad]:
    found = []
    for gpu, by_shape in sound_rows(record, PowerTiming).items():
        card, windows = record.cards[gpu], dict[tuple[str, Shape], list[Any]]()
        for shape, rows in by_shape.items():
            for row in sorted(rows, key=lambda row: row.elapsed_seconds):
                if row.elapsed_seconds > 0 and row.burst_gflops > 0:
                    windows.setdefault((row.kernel, shape), []).append(row)
        order = record.in_order(kernel for kernel, _ in windows)
        keys = sorted(windows, key=lambda key: (order.index(key[0]), key[1].flops))
        if keys:
            found.append(CardUnderLoad(card, [LongRun(card, *key, windows[key]) for key in keys]))
    return found


def _readings(windows: list[Any], column: str) -> tuple[list[float], list[float]]:
    """The times and the values, wherever the card reported one."""
    read = [window for window in windows if not math.isnan(getattr(window, column))]
    return [w.elapsed_seconds for w in read], [getattr(w, column) for w in read]


def _reasons(window: Any) -> list[str]:
    return str(window.throttle_reasons).split()


def _draw_sensor(axes: Axes, runs: list[LongRun], column: str, look: Look) -> None:
    for run in runs:
        axes.plot(*_readings(run.windows, column), markersize=4, **look.line(run.kernel))
    axes.set_ylabel(SENSORS[column])
    if not any(_readings(run.windows, column)[0] for run in runs):
        _say(axes, "not reported")


def _draw_throttling(axes: Axes, runs: list[LongRun], look: Look) -> None:
    """A band for each reason, and in it a line of marks for each kernel."""
    reasons = sorted({reason for run in runs for w in run.windows for reason in _reasons(w)})
    for band, reason in enumerate(reasons):
        for place, run in enumerate(runs, start=1):
            times = [w.elapsed_seconds for w in run.windows if reason in _reasons(w)]
            height = band - 0.4 + 0.8 * place / (len(runs) + 1)
            axes.plot(times, [height] * len(times), ls="", markersize=5, **look.line(run.kernel))
    axes.set_yticks(range(len(reasons)), reasons, rotation=90, va="center")
    axes.set(ylabel="Throttled by", ylim=(max(len(reasons), 1) - 0.5, -0.5))
    axes.grid(visible=False, axis="y")
    if not reasons:
        _say(axes, "none reported")


def _say(axes: Axes, text: str) -> None:
    axes.set_yticks([])
    axes.text(0.5, 0.5, text, ha="center", va="center", transform=axes.transAxes)
