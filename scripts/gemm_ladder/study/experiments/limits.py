"""What holds a card back: its bandwidth, its number of SMs, and its power."""

import math
from dataclasses import replace

from pydantic import PositiveInt

from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.problems import Problem
from gemm_ladder.core.describe.shapes import HEADLINE, Shape
from gemm_ladder.study.describe.settings import Settings
from gemm_ladder.study.experiments.experiment import TWO_CUBES, Experiment, Point, at
from gemm_ladder.study.experiments.sizes import ColdTiming
from gemm_ladder.study.measure.audit import audit
from gemm_ladder.study.measure.benchmark import Benchmark, Columns
from gemm_ladder.study.measure.timer import Samples, time_sustained
from gemm_ladder.study.results.rows import Figure, Rate, Timing

# B is larger than any L2 and is used only 8 times, so a good kernel has to wait for DRAM.
BOUND_BY_DRAM = Shape(8, 8192, 8192)
WINDOW_SECONDS = 0.2


class BandwidthTiming(Experiment):
    table = "bandwidth"
    points = at([BOUND_BY_DRAM, TWO_CUBES[0]])
    measure = ColdTiming.measure


class ShareTiming(Experiment):
    table = "sm_shares"
    key_columns = (*Timing.key_columns, "sm_share")

    sm_share: Rate  # that was asked for
    sms: PositiveInt | None = None  # that were given

    @staticmethod
    def points(settings: Settings, kernel: Kernel) -> list[Point]:
        cubes = map(kernel.problem, TWO_CUBES)
        return [(cube, {"sm_share": share}) for cube in cubes for share in settings.sm_shares]

    @staticmethod
    def measure(benchmark: Benchmark, problem: Problem, sm_share: float) -> Columns:
        with benchmark.device.confined(sm_share) as sms:
            untuned = replace(benchmark.kernel, winners={})  # those were found on the whole card
            (columns,) = benchmark.race(problem, [untuned])
        return columns | {"sms": sms, "choice": ""}  # the whole card's would be a false name


class SustainedTiming(Experiment):
    table = "sustained"
    points = at([HEADLINE])

    @staticmethod
    def measure(benchmark: Benchmark, problem: Problem) -> Columns:
        """Each contender has the card to itself for long enough to meet its power limit."""
        operands, rel_error = benchmark.checked(problem)
        calls = benchmark.calls([operands.arrays], benchmark.contenders)
        timed = [time_sustained(benchmark.device, call, benchmark.log) for call in calls]
        audit(benchmark.contenders[0], operands, "normal", timed[0])
        return benchmark.columns(problem, timed, rel_error)


class PowerTiming(Experiment):
    """One window of a long run."""

    table = "power"
    points = at(TWO_CUBES)
    one_row_a_key = False

    burst_gflops: Rate | None = None
    elapsed_seconds: Figure | None = None
    joules: Figure | None = None  # since the first window's reading
    watts: Figure | None = None
    celsius: int | None = None

    @staticmethod
    def measure(benchmark: Benchmark, problem: Problem) -> list[Columns]:
        """A row for each window of a long run. All are against the baseline's time in bursts."""
        operands, rel_error = benchmark.checked(problem)
        burst = benchmark.bursts(operands, rel_error, "normal")
        (call,) = benchmark.calls([operands.arrays], benchmark.contenders[:1])
        count = math.ceil(WINDOW_SECONDS / burst["seconds"])
        shared = {column: burst[column] for column in ("rel_error", "baseline_seconds")}
        shared |= {"calls_per_sample": count, "burst_gflops": burst["gflops"]}
        rows, first = [], None
        windows = benchmark.device.under_load(call, count, benchmark.method.power_seconds)
        for batch, reading in windows:
            seconds, joules, first = batch.seconds / count, reading["joules"], first or reading
            columns = {
                "seconds": seconds,
                "vs_baseline": burst["baseline_seconds"] / seconds,
                "joules": max(joules - first["joules"], 0) if joules and first["joules"] else None,
            }
            columns |= Samples(clocks=[batch.clocks] if batch.clocks else []).clock_columns()
            rows.append(shared | reading | columns | problem.rate_columns(seconds))
            benchmark.log()
        return rows
