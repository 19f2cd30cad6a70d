"""The checks of the vector operations."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gemm_ladder.core.describe.problems import VectorOp
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.check.buffers import Operands
from gemm_ladder.study.check.cases import Values, whole_range
from gemm_ladder.study.check.checker import Checker
from gemm_ladder.study.check.comparison import Comparison, WrongResultError
from gemm_ladder.study.check.integers import INT32, compare_vectors

RAGGED = 4099  # an int4 for each thread of the largest block, and three more
PLANTED_AT_A_SIZE = 16


class VectorCase(NamedTuple):
    name: str
    inputs: tuple[Array, Array]  # a minimum takes the first
    offsets: tuple[int, ...] = (0, 0, 0)


def vector_cases() -> Iterator[VectorCase]:
    rng = np.random.default_rng(0)
    for length in (1, 2, 3, 5, 1023, RAGGED, 100_003):
        x, y = whole_range(rng, 2, length)
        yield VectorCase("integers", (x, y))
        for offsets in ((1, 1, 1), (2, 0, 0), (3, 0, 1)) if length in (2, RAGGED) else ():
            yield VectorCase("unaligned vectors", (x, y), offsets)
    x, y = whole_range(rng, 2, RAGGED)
    yield VectorCase("negative values", (x | INT32.min, y | INT32.min))
    yield VectorCase("positive values", (x & INT32.max | 1, y & INT32.max))
    largest, least = (np.full(RAGGED, end, np.int32) for end in (INT32.max, INT32.min))
    yield VectorCase("the largest value", (largest, least))
    yield VectorCase("the least value", (least, largest))


class VectorChecker(Checker):
    def queue(self, *arrays: Array) -> Array | None:
        return self.compute(*arrays)

    def check_contract(self, planted: Sequence[int] = range(RAGGED)) -> list[str]:
        for name, inputs, offsets in vector_cases():
            operands = Operands.allocate(self.device, self._problem(len(inputs[0])), offsets)
            operands.load(self.device, inputs[: len(operands.inputs)])
            self.check_loaded(operands, name)
        problem = self._problem(RAGGED)
        self._check_planted(Operands.allocate(self.device, problem, (1, 0)), planted)
        return self.check_stream_order(problem)

    def check_shape(self, operands: Operands) -> float:
        length = operands.problem.operations
        places = np.random.default_rng(0).integers(length, size=PLANTED_AT_A_SIZE).tolist()
        self._check_planted(operands, [0, *places, length - 1])
        return super().check_shape(operands)

    def compare(self, operands: Operands, values: Values = "other") -> Comparison:
        return compare_vectors(self.device.xp, self.operation, *operands.arrays)

    def _problem(self, length: int) -> VectorOp:
        return VectorOp(length, operation=self.operation, dtype=self.precision.dtype)

    def _check_planted(self, operands: Operands, places: Sequence[int]) -> None:
        """A minimum shows only that its own place was read. So each place gets a new least."""
        if self.operation != "minimum":
            return
        x, result = operands.arrays
        operands.fill(self.device)
        x >>= 1  # to leave room below
        wanted = INT32.min // 2 - 1 - np.arange(len(places))
        found = self.device.xp.zeros(len(places), np.int32)
        for turn, place in enumerate(places):
            x[place] = wanted[turn]
            returned = self.queue(x, result)
            found[turn] = result if returned is None else returned
        self.device.wait()
        with self.blaming("a planted minimum", operands.problem):
            for place, got, least in zip(places, self.device.to_host(found), wanted, strict=True):
                if got != least:
                    raise WrongResultError(f"the minimum is {got}, but x[{place}] is {least}")
        self.log(f"passed: a minimum planted at {len(places)} places in turn")
