"""Runs a kernel where it cannot cheat, and has the result judged."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from gemm_ladder.core.describe.precisions import FP32, Precision
from gemm_ladder.core.describe.problems import Gemm, Operation, Problem
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.gpu.interface import Array, Compute
from gemm_ladder.study.check.accuracy import (
    HOST,
    TF32_SLACK,
    Product,
    compare_floats,
    judge_normal,
)
from gemm_ladder.study.check.buffers import Operands
from gemm_ladder.study.check.cases import ALIGNED_ROWS, ANY_SIZE, Case, Values, contract_cases
from gemm_ladder.study.check.comparison import Attempt, Comparison, WrongResultError
from gemm_ladder.study.check.integers import compare_product
from gemm_ladder.study.gpu.interface import Arrays, Device

OTHER_STREAM = "a stream of the caller's (it works on another)"


@dataclass(frozen=True)
class Checker:
    """Each check returns if the kernel passes, and raises WrongResultError if not."""

    device: Device
    compute: Compute
    inexact: bool = False  # it is held to a wider bound, and always shown with its error
    log: Callable[..., None] = lambda line="": None
    multiples: Shape = ANY_SIZE
    precision: Precision = FP32
    operation: Operation = "matmul"
    any_stream: bool = False  # it may work on another stream than its caller's
    zeroes_c: bool = False  # it may read the old C, or even add to it

    def queue(self, *arrays: Array) -> Array | None:
        """The call that is timed."""
        return self.compute(*arrays, 1.0, 0.0)

    def clear(self, operands: Operands) -> None:
        """Leaves the result as a kernel that does nothing would."""
        operands.result.spoil()
        if self.zeroes_c:
            operands.result.array.fill(0)

    def check_contract(self) -> list[str]:
        """Returns the cases that it fails, of those that it may."""
        for case in contract_cases(self.multiples, self.precision):
            if case.values != "other" or not self.inexact:
                self.check_case(case)
        return self.check_stream_order(self._gemm(ALIGNED_ROWS))

    def check_case(self, case: Case) -> None:
        product, problem = case.product, self._gemm(case.product.shape)
        operands = Operands.allocate(self.device, problem, [case.offset] * 3)
        self.clear(operands)
        operands.load(self.device, product[:3])

        def multiply(*matrices: Array) -> Array | None:
            return self.compute(*matrices, product.alpha, product.beta)

        with self.blaming(case.name, problem):
            operands.run(self.device, multiply)
            c = self.device.to_host(operands.result.array)
            comparison = self._compare(HOST, product, c, case.values)
            self.judge(case.name, problem, comparison, case.values)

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
            if comparison.wrong and self.any_stream:
                return [OTHER_STREAM]
            self.judge(name, problem, comparison, "integers")
        return []

    def check_shape(self, operands: Operands) -> float:
        """At the size to be timed. Leaves the values to be timed there; returns their error."""
        bound = self.precision.bound
        # With a long K the rounding bound is wider than a product, so only integers show one lost.
        if not bound or operands.problem.mnk.k <= bound.longest_exact_k:
            operands.fill(self.device, "integers")
            self.check_loaded(operands, "integers", "integers")
        if not bound:
            return 0.0
        operands.fill(self.device)
        return self.check_loaded(operands, "normal values", "normal")

    def check_loaded(self, operands: Operands, name: str, values: Values = "other") -> float:
        self.clear(operands)
        with self.blaming(name, operands.problem):
            operands.run(self.device, self.queue)
            return self.judge_result(name, operands, self.compare(operands, values), values)

    def compare(self, operands: Operands, values: Values = "other") -> Comparison:
        """What the result holds now, against what the inputs give."""
        a, b, c = operands.arrays
        return self._compare(self.device, Product(a, b), c, values)

    def judge_result(
        self, name: str, operands: Operands, comparison: Comparison, values: Values
    ) -> float:
        return self.judge(name, operands.problem, comparison, values)

    def judge(self, name: str, problem: Problem, comparison: Comparison, values: Values) -> float:
        rel_error = comparison.require_right()
        if values == "normal" and self.precision.bound:
            judge_normal(rel_error, problem.mnk, problem.dtype, self._slack(problem.mnk.k))
        self.log(f"passed: {name} at {problem}, relative error {rel_error:.2g}")
        return rel_error

    def _gemm(self, shape: Shape) -> Gemm:
        return Gemm(shape.rounded_up(self.multiples), dtype=self.precision.dtype)

    def _slack(self, k: int) -> float:
        """An inexact kernel may round its factors to TF32, or in a half type each of its sums."""
        if not (self.inexact and self.precision.bound):
            return 0.0
        each_sum = self.precision.bound.last_rounding * (2 + math.sqrt(k))
        return each_sum if self.precision.half else TF32_SLACK

    def _compare(self, arrays: Arrays, product: Product, c: Array, values: Values) -> Comparison:
        if not self.precision.bound:
            return compare_product(arrays.xp, product, c, self.log)
        exact = values == "integers" and not (self.inexact and self.precision.half)
        return compare_floats(arrays, product, c, exact, self._slack(product.shape.k), self.log)

    @contextmanager
    def blaming(self, name: str, problem: Problem) -> Iterator[None]:
        attempt = Attempt(f"on {name} at {problem}")
        self.log(attempt)
        try:
            yield
        except WrongResultError as error:
            raise WrongResultError(f"{attempt}: {error}") from None
        self.log(Attempt())
