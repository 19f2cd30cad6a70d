"""Checks and times one kernel on an open card, in each of the ways that an experiment may ask."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from gemm_ladder.compile.resources import unsupported_reason
from gemm_ladder.describe.kernels import Kernel, cdiv
from gemm_ladder.describe.settings import Method
from gemm_ladder.describe.shapes import Shape
from gemm_ladder.describe.tasks import SGEMM
from gemm_ladder.gpu.interface import Array, Compute, Device, Window
from gemm_ladder.measure.buffers import Operands
from gemm_ladder.measure.check import Checker
from gemm_ladder.measure.check_vectors import VectorChecker
from gemm_ladder.measure.families import family_product
from gemm_ladder.measure.isolate import NoTimeError, explain
from gemm_ladder.measure.timer import (
    WARM_UP_SECONDS,
    Samples,
    median_interval,
    time_interleaved,
    time_sustained,
)
from gemm_ladder.results.rows import PASSING_TROUBLES, Status

PILOT = Shape(1024, 1024, 1024)  # large enough to tell a slow kernel from a fast one
VECTOR_PILOT = Shape(2**22, 1, 1)
WINDOW_SECONDS = 0.2
MOST_COLD_COPIES = 4096

Columns = dict[str, Any]
Buffers = Iterable[Sequence[Array]]  # the arrays of a call, in turn


class Benchmark:
    """Each way of timing returns the columns of a row, or raises why there are none."""

    def __init__(
        self,
        device: Device,
        kernel: Kernel,
        baseline: Kernel,
        method: Method,
        log: Callable[..., None],
        whole_contract: bool = True,
    ) -> None:
        """Passes the checks that do not depend on the size. `baseline` serves float32 products.

        `log(text)` writes a line of the kernel's log, and `log()` only shows a sign of life.
        """
        if not kernel.runs_on(device.facts.sm):
            raise NoTimeError(Status.UNSUPPORTED, unsupported_reason(kernel))
        self.device, self.method, self.log = device, method, log
        self.kernel, self.task = kernel, kernel.task
        ours = self.checker(kernel)
        if whole_contract:
            ours.check_contract()

        pilot_shape = VECTOR_PILOT if self.task.on_vectors else PILOT.rounded_up(kernel.multiples)
        pilot = Operands.allocate(device, pilot_shape, self.task)
        self.contenders = [ours]
        if baseline is not kernel:
            self.contenders.append(self._checked_baseline(baseline, pilot))
        pilot.fill(device)
        pilot.run(device, ours.queue)
        seconds = device.time_batch(lambda: ours.queue(*pilot.arrays), 1).seconds
        self.best_rate = self.task.operations(pilot_shape) / seconds

    def checker(self, kernel: Kernel) -> Checker:
        checker = self._checker(self.device.multiplier(kernel), self.log)
        return replace(checker, inexact=kernel.description.inexact, multiples=kernel.multiples)

    def checked(self, shape: Shape) -> tuple[Operands, float]:
        """Operands on which the kernel has just passed, and its relative error there."""
        operands = self.allocate(shape)
        return operands, self.contenders[0].check_shape(operands)

    def in_bursts(self, shape: Shape) -> Columns:
        operands, rel_error = self.checked(shape)
        return self.bursts(shape, [operands.arrays], rel_error)

    def with_cold_l2(self, shape: Shape) -> Columns:
        """Rotates through so many copies that each has left the cache before its next turn."""
        copies = cdiv(2 * self.device.facts.l2_bytes, self.task.bytes(shape))
        if copies > MOST_COLD_COPIES:
            raise NoTimeError(Status.UNSUPPORTED, "too small to keep out of L2 by rotation")
        operands, rel_error = self.checked(shape)
        buffers = [[array.copy() for array in operands.arrays] for _ in range(copies)]
        return self.bursts(shape, buffers, rel_error)

    def on_family(self, shape: Shape, family: str) -> Columns:
        operands, product = self.allocate(shape), family_product(family, shape)
        operands.load(self.device, product[:2])
        errors = [checker.check_loaded(operands, family) for checker in self.contenders]
        columns = self.bursts(shape, [operands.arrays], errors[0])
        return columns | {"baseline_rel_error": errors[-1]}

    def sustained(self, shape: Shape) -> Columns:
        """Each contender has the card to itself for long enough to meet its power limit."""
        operands, rel_error = self.checked(shape)
        calls = self._calls([operands.arrays], self.contenders)
        timed = [time_sustained(self.device, call, self.log) for call in calls]
        return self._columns(shape, timed, rel_error)

    def on_some_sms(self, shape: Shape, sm_share: float) -> Columns:
        with self.device.confined(sm_share) as sms:
            # The winners of a family were found on the whole card.
            (columns,) = self.race(shape, [self.checker(replace(self.kernel, winners={}))])
        return columns | {"sms": sms, "choice": ""}  # the whole card's would be a false name

    def over_time(self, shape: Shape) -> list[Columns]:
        """A row for each window of a long run. All are against the baseline's time in bursts."""
        operands, rel_error = self.checked(shape)
        burst = self.bursts(shape, [operands.arrays], rel_error)
        (call,) = self._calls([operands.arrays], self.contenders[:1])
        count = math.ceil(WINDOW_SECONDS / burst["seconds"])
        windows = []
        for window in self.device.under_load(call, count, self.method.power_seconds):
            windows.append(window)
            self.log()
        return [_window_columns(shape, burst, count, window, windows[0]) for window in windows]

    def host_cost(self, shape: Shape) -> Columns:
        operands, rel_error = self.checked(shape)
        ours, cupys = self.device.host_seconds(self.kernel.full_name, *operands.arrays[:2])
        columns = self.bursts(shape, [operands.arrays], rel_error)
        return columns | {"host_seconds": ours, "cupy_host_seconds": cupys}

    def race(self, shape: Shape, rivals: list[Checker], quick: bool = False) -> list[Columns]:
        """Other builds of the kernel, in turns with the baseline. `quick` barely samples."""
        operands = self.allocate(shape)
        errors = [checker.check_shape(operands) for checker in rivals]
        calls = self._calls([operands.arrays], [*rivals, self.contenders[-1]])
        sample, warm_up = (0.0, 0.0) if quick else (self.method.sample_seconds, WARM_UP_SECONDS)
        *timed, baseline = time_interleaved(self.device, calls, sample, self.log, warm_up)
        pairs = zip(timed, errors, strict=True)
        return [self._columns(shape, [samples, baseline], error) for samples, error in pairs]

    def bursts(self, shape: Shape, buffers: Buffers, rel_error: float) -> Columns:
        calls = self._calls(buffers, self.contenders)
        timed = time_interleaved(self.device, calls, self.method.sample_seconds, self.log)
        return self._columns(shape, timed, rel_error)

    def _calls(self, buffers: Buffers, whose: list[Checker]) -> list[Callable[[], Any]]:
        turns = itertools.cycle(buffers)

        def caller(checker: Checker) -> Callable[[], Any]:
            return lambda: checker.queue(*next(turns))

        calls = list(map(caller, whose))
        calls[-1]()  # cuBLAS loads its code for a shape at the first call
        return calls

    def _columns(self, shape: Shape, timed: list[Samples], rel_error: float) -> Columns:
        for whose, samples in zip(("kernel", "baseline"), timed, strict=False):
            times = " ".join(f"{seconds * 1e6:.5g}" for seconds in samples.seconds)
            self.log(f"  {whose}, us a call in batches of {samples.calls_per_batch}: {times}")
        ours, baseline = timed[0], timed[-1]
        rate = self.task.operations(shape) / ours.median
        self.best_rate = max(self.best_rate, rate)
        low, high = median_interval(ours.seconds)
        return {
            "seconds": ours.median,
            "gflops": rate / 1e9,
            "gbps": self.task.bytes(shape) / ours.median / 1e9 if self.task.on_vectors else None,
            "vs_baseline": baseline.median / ours.median,
            "rel_error": rel_error,
            "seconds_low": low,
            "seconds_high": high,
            "baseline_seconds": baseline.median,
            "samples": len(ours.seconds),
            "calls_per_sample": ours.calls_per_batch,
        } | ours.clock_columns()

    def _checker(self, compute: Compute, log: Callable[..., None]) -> Checker:
        kind = VectorChecker if self.task.on_vectors else Checker
        return kind(self.device, compute, log=log, task=self.task)

    def _checked_baseline(self, baseline: Kernel, pilot: Operands) -> Checker:
        """A baseline that had slipped into TF32 would make every ratio false."""

        def log(line: str = "") -> None:
            self.log(line and f"the baseline {line}")

        device, task = self.device, self.task
        try:
            compute = device.multiplier(baseline) if task == SGEMM else device.library(task)
            checker = self._checker(compute, log)
            checker.check_shape(pilot)
        except Exception as error:
            reason = explain(error)
            if reason.status in PASSING_TROUBLES:
                raise
            raise NoTimeError(Status.NO_BASELINE, f"{task.baseline}: {reason.detail}") from None
        return checker

    def allocate(self, shape: Shape) -> Operands:
        if refusal := self.kernel.refusal(shape):
            raise NoTimeError(Status.UNSUPPORTED, refusal)
        needed, memory = self.task.bytes(shape), self.device.facts.memory_bytes
        if needed > memory:
            raise NoTimeError(
                Status.OUT_OF_MEMORY,
                f"the arrays take {needed / 1e9:.3g} GB, and the card has {memory / 1e9:.3g}",
            )
        seconds = self.task.operations(shape) / self.best_rate
        limit = self.method.max_call_seconds
        if seconds > limit:
            raise NoTimeError(
                Status.OVER_BUDGET,
                f"a call would take about {seconds:.2g} s, and max_call_seconds is {limit:g}",
            )
        self.device.release_memory()
        return Operands.allocate(self.device, shape, self.task)


def _window_columns(
    shape: Shape, burst: Columns, count: int, window: Window, first: Window
) -> Columns:
    seconds, (clocks, joules, watts, celsius) = window.seconds / count, window.reading
    samples, start = Samples(count, [seconds], [clocks] if clocks else []), first.reading.joules
    return {
        "seconds": seconds,
        "gflops": shape.flops / seconds / 1e9,
        "vs_baseline": burst["baseline_seconds"] / seconds,
        "rel_error": burst["rel_error"],
        "baseline_seconds": burst["baseline_seconds"],
        "calls_per_sample": count,
        "burst_gflops": burst["gflops"],
        "elapsed_seconds": window.elapsed_seconds,
        "joules": max(joules - start, 0.0) if joules and start else None,
        "watts": watts,
        "celsius": celsius,
    } | samples.clock_columns()
