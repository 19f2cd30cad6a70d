"""Runs a kernel of any operation where it cannot cheat. A subclass has the reference and bound."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from gemm_ladder.core.describe.precisions import FP32, Precision
from gemm_ladder.core.describe.problems import Problem
from gemm_ladder.core.gpu.interface import Array, Compute
from gemm_ladder.study.check.buffers import Operands
from gemm_ladder.study.check.comparison import Attempt, Comparison, Values, WrongResultError
from gemm_ladder.study.gpu.interface import Device

OTHER_STREAM = "a stream of the caller's (it works on another)"


@dataclass(frozen=True)
class OperationChecker(ABC):
    """Each check returns if the kernel passes, and raises WrongResultError if not."""

    device: Device
    compute: Compute
    log: Callable[..., None] = lambda line="": None
    precision: Precision = FP32
    may_fail: tuple[str, ...] = ()  # cases that cost it no time, and are named in its rows
    zeroes_c: bool = False  # it may read the old result, or even add to it
    # From the arrays of a wrong result and its relative error, the end of the message.
    cause: Callable[..., str] = lambda *_: ""

    @abstractmethod
    def check_contract(self) -> list[str]:
        """The checks that need no size. Returns those that it fails, of those that it may."""

    @abstractmethod
    def check_shape(self, operands: Operands) -> float:
        """At the size to be timed. Leaves the values to be timed there; returns their error."""

    @abstractmethod
    def compare(self, operands: Operands, values: Values = "other") -> Comparison:
        """What the result holds now, against what the inputs give."""

    def queue(self, *arrays: Array) -> Array | None:
        """The call that is timed."""
        return self.compute(*arrays)

    def clear(self, operands: Operands) -> None:
        """Leaves the result as a kernel that does nothing would."""
        operands.result.spoil()
        if self.zeroes_c:
            operands.result.array.fill(0)

    def check_stream_order(self, problem: Problem) -> list[str]:
        """Work on another stream than the caller's meets inputs that are not yet written."""
        device, name = self.device, "a stream that has work queued"
        source, operands = (Operands.allocate(device, problem) for _ in range(2))
        source.fill(device, "integers")

        def queue() -> None:
            operands.load(device, source.arrays[:-1])
            self.queue(*operands.arrays)
            source.result.array[...] = operands.result.array

        with self.blaming(name, problem):
            queue()  # loading code and growing the pool may wait for the GPU, so they come first
            device.wait()
            for each in (*operands.inputs, operands.result):
                each.spoil()
            device.wait()
            with device.held():
                queue()
                time.sleep(0.01)
            device.wait()
            comparison = self.compare(source, "integers")
            if comparison.wrong and OTHER_STREAM in self.may_fail:
                return [OTHER_STREAM]
            self.judge(name, source, comparison)
        return []

    def check_loaded(self, operands: Operands, name: str, values: Values = "other") -> float:
        self.clear(operands)
        with self.blaming(name, operands.problem):
            operands.run(self.device, self.queue)
            return self.judge(name, operands, self.compare(operands, values))

    def judge(self, name: str, operands: Operands, comparison: Comparison) -> float:
        try:
            rel_error = comparison.require_right()
        except WrongResultError as error:
            cause = self.cause(*operands.arrays, comparison.rel_error)
            raise WrongResultError(f"{error}{cause}") from None
        self.log(f"passed: {name} at {operands.problem}, relative error {rel_error:.2g}")
        return rel_error

    @contextmanager
    def blaming(self, name: str, problem: Problem) -> Iterator[None]:
        attempt = Attempt(f"on {name} at {problem}")
        self.log(attempt)
        try:
            yield
        except WrongResultError as error:
            raise WrongResultError(f"{attempt}: {error}") from None
        self.log(Attempt())
