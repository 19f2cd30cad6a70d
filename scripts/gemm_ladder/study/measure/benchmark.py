"""Checks and times one kernel on an open card. The experiments are made of these steps."""

import itertools
import math
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from gemm_ladder.core.describe.kernels import Kernel, unsupported_reason
from gemm_ladder.core.describe.learned import card_in
from gemm_ladder.core.describe.problems import Gemm, Problem
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.folders import find_study
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.check.buffers import Operands
from gemm_ladder.study.check.checker import checker_for, strict_checker
from gemm_ladder.study.check.comparison import Attempt, Values
from gemm_ladder.study.check.operation import OperationChecker
from gemm_ladder.study.describe.settings import Method
from gemm_ladder.study.gpu.interface import WATCHDOG_SECONDS, Clocks, Device
from gemm_ladder.study.measure.audit import audit, require_possible
from gemm_ladder.study.measure.isolate import NoTimeError, Send, explain
from gemm_ladder.study.measure.timer import WARM_UP_SECONDS, Samples, time_against_baseline
from gemm_ladder.study.results.rows import PASSING_TROUBLES, Status

PILOT = Shape(1024, 1024, 1024)  # large enough to tell a slow kernel from a fast one
VECTOR_PILOT = 2**22
SIZING_SECONDS, STAYS_WARM_SECONDS = 0.01, 0.25
# From here on, a check can take the card to its power limit, and the warm-up is also its recovery.
HEATING_OPERATIONS = 2**36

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
        log: Send,
        whole_contract: bool = True,
    ) -> None:
        """Passes the checks that do not depend on the size."""
        require_card(kernel, device)
        self.device, self.method, self.log = device, method, log
        self.kernel, self.card = kernel, card_in(find_study(), device.facts)
        ours = self.checker(kernel)
        self.failed_cases = ours.check_contract() if whole_contract else []

        pilot_size = VECTOR_PILOT if kernel.on_vectors else PILOT.rounded_up(kernel.multiples)
        pilot = Operands.allocate(device, kernel.problem(pilot_size))
        self.contenders = [ours]
        if baseline.name != kernel.name or kernel.description.as_written:
            self.contenders.append(self._checked_baseline(baseline, pilot))
        self._warm_until = 0.0
        self.best_rate = 0.0  # not known
        if not kernel.description.as_written:  # which need only work at the sizes asked for
            pilot.fill(device)
            with ours.blaming("normal values", pilot.problem):
                pilot.run(device, ours.queue)
                seconds = device.time_batch(lambda: ours.queue(*pilot.arrays), 1).seconds
            self.best_rate = pilot.problem.operations / seconds

    def checker(self, kernel: Kernel) -> OperationChecker:
        return checker_for(self.device, kernel, self.log)

    def checked(self, problem: Problem) -> tuple[Operands, float]:
        """Operands on which the kernel has just passed, and its relative error there."""
        operands = self.allocate(problem)
        return operands, self.contenders[0].check_shape(operands)

    def in_bursts(self, problem: Problem, **_: Any) -> Columns:
        return self.bursts(*self.checked(problem), "normal")

    def race(self, problem: Problem, builds: list[Kernel], quick: bool = False) -> list[Columns]:
        """Other builds of the kernel, in turns with the baseline. `quick` barely samples."""
        rivals, operands = list(map(self.checker, builds)), self.allocate(problem)
        errors = [checker.check_shape(operands) for checker in rivals]
        calls = self.calls([operands.arrays], [*rivals, self.contenders[-1]])
        sample, warm_up = (0.0, 0.0) if quick else (self.method.sample_seconds, WARM_UP_SECONDS)
        with rivals[0].blaming("the timed calls", problem):
            *timed, baseline = time_against_baseline(self.device, calls, sample, self.log, warm_up)
        for checker, samples in zip(rivals, timed, strict=True):
            audit(checker, operands, "normal", samples)
        pairs = zip(timed, errors, strict=True)
        return [self.columns(problem, [samples, baseline], error) for samples, error in pairs]

    def bursts(
        self, operands: Operands, rel_error: float, values: Values = "other", copies: Buffers = ()
    ) -> Columns:
        """On the operands, or on `copies` of them in turn."""
        ours, calls = self.contenders[0], self.calls(copies or [operands.arrays], self.contenders)
        with ours.blaming("the timed calls", operands.problem):
            sample, warm_up = self.method.sample_seconds, self._warm_up(operands.problem)
            timed = time_against_baseline(self.device, calls, sample, self.log, warm_up)
        top = Clocks(self.device.setup.max_sm_mhz or 0, frozenset())
        if {clocks for samples in timed for clocks in samples.clocks} == {top}:
            self._warm_until = time.monotonic() + STAYS_WARM_SECONDS
        audit(ours, operands, values, timed[0])
        return self.columns(operands.problem, timed, rel_error)

    def _warm_up(self, problem: Problem) -> float:
        """A card that has just run at its top clock needs none, but for sizing the batches."""
        is_warm = time.monotonic() < self._warm_until and problem.operations < HEATING_OPERATIONS
        return SIZING_SECONDS if is_warm else WARM_UP_SECONDS

    def calls(self, buffers: Buffers, whose: list[OperationChecker]) -> list[Callable[[], Any]]:
        turns = itertools.cycle(buffers)

        def caller(checker: OperationChecker) -> Callable[[], Any]:
            return lambda: checker.queue(*next(turns))

        calls = list(map(caller, whose))
        calls[-1]()  # cuBLAS loads its code for a shape at the first call
        self.device.wait()
        return calls

    def columns(self, problem: Problem, timed: list[Samples], rel_error: float) -> Columns:
        for whose, samples in zip(("kernel", "baseline"), timed, strict=False):
            self.log(f"  {whose}, {samples}")
        ours, baseline = timed[0], timed[-1]
        require_possible(problem, ours.median, self.card, self.kernel.description.inexact)
        rate = problem.operations / ours.median
        if self.best_rate or problem.operations >= PILOT.flops:
            self.best_rate = max(self.best_rate, rate)
        return {
            **problem.rate_columns(ours.median),
            "vs_baseline": baseline.median / ours.median,
            "rel_error": rel_error,
            "baseline_seconds": baseline.median,
        } | ours.columns()

    def _checked_baseline(self, baseline: Kernel, pilot: Operands) -> OperationChecker:
        """A baseline that had slipped into TF32 would make every ratio false."""

        def log(line: str = "") -> None:
            self.log(line if isinstance(line, Attempt) else line and f"the baseline {line}")

        device, precision = self.device, self.kernel.precision
        try:
            compute = (
                device.multiplier(baseline.in_type(precision.dtype))
                if precision.baseline
                else device.library(self.kernel.operation)
            )
            checker = strict_checker(device, self.kernel, compute, log)
            checker.check_shape(pilot)
        except Exception as error:
            reason = explain(error)
            if reason.status in PASSING_TROUBLES:
                raise
            raise NoTimeError(
                Status.NO_BASELINE, f"{precision.baseline_title}: {reason.detail}"
            ) from None
        return checker

    def allocate(self, problem: Problem) -> Operands:
        if refusal := self.kernel.refusal(problem.size):
            raise NoTimeError(Status.UNSUPPORTED, refusal)
        if isinstance(problem, Gemm) and problem.batch > 1 and not self.kernel.takes_any_strides:
            # A launch for each matrix would not fit in the driver's queue behind the timer's gate.
            raise NoTimeError(Status.UNSUPPORTED, "takes one matrix at a time")
        needed, memory = problem.bytes, self.device.facts.memory_bytes
        if needed > memory:
            raise NoTimeError(
                Status.OUT_OF_MEMORY,
                f"the arrays take {needed / 1e9:.3g} GB, and the card has {memory / 1e9:.3g}",
            )
        seconds = problem.operations / (self.best_rate or math.inf)
        takes, limit = f"a call would take about {seconds:.2g} s", self.method.max_call_seconds
        if seconds > limit:
            raise NoTimeError(Status.OVER_BUDGET, f"{takes}, and max_call_seconds is {limit:g}")
        if self.device.facts.has_watchdog and seconds > WATCHDOG_SECONDS:
            raise NoTimeError(
                Status.OVER_BUDGET, f"{takes}, and the display's watchdog would end it"
            )
        self.device.release_memory()
        return Operands.allocate(self.device, problem)


def require_card(kernel: Kernel, device: Device) -> None:
    if not kernel.runs_on(device.facts.sm):
        raise NoTimeError(Status.UNSUPPORTED, unsupported_reason(kernel))


def profile_once(device: Device, kernel: Kernel, problem: Problem) -> None:
    """Shows ncu a warm call."""
    checker = checker_for(device, kernel, lambda line="": None)
    operands = Operands.allocate(device, problem)
    operands.fill(device)
    checker.clear(operands)
    operands.run(device, checker.queue)
    with device.profiled():
        checker.queue(*operands.arrays)
        device.wait()  # it may work on another stream than the launch that marks its end
