"""The checks of the vector operations, which are in int32 and so must be exact."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gemm_ladder.core.describe.problems import Operation, VectorOp
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.check.accuracy import SLICE_ELEMENTS, slices
from gemm_ladder.study.check.buffers import Operands
from gemm_ladder.study.check.cases import whole_range
from gemm_ladder.study.check.comparison import Comparison, Values, WrongResultError
from gemm_ladder.study.check.operation import OperationChecker

INT32 = np.iinfo(np.int32)
ALIGNED = (0, 0, 0)
RAGGED = 4099  # an int4 for each thread of the largest block, and three more
PLANTED_AT_A_SIZE = 16


def vector_cases() -> Iterator[tuple[str, Sequence[Array], Sequence[int]]]:
    """A name, two inputs of which a minimum takes the first, and the arrays' offsets."""
    rng = np.random.default_rng(0)
    for length in (1, 2, 3, 5, 1023, RAGGED, 100_003):
        x, y = whole_range(rng, 2, length)
        yield "integers", (x, y), ALIGNED
        for offsets in ((1, 1, 1), (2, 0, 0), (3, 0, 1)) if length in (2, RAGGED) else ():
            yield "unaligned vectors", (x, y), offsets
    x, y = whole_range(rng, 2, RAGGED)
    yield "negative values", (x | INT32.min, y | INT32.min), ALIGNED
    yield "positive values", (x & INT32.max | 1, y & INT32.max), ALIGNED
    largest, least = (np.full(RAGGED, end, np.int32) for end in (INT32.max, INT32.min))
    yield "the largest value", (largest, least), ALIGNED
    yield "the least value", (least, largest), ALIGNED


@dataclass(frozen=True, kw_only=True)
class VectorChecker(OperationChecker):
    operation: Operation

    def check_contract(self, planted: Sequence[int] = range(RAGGED)) -> list[str]:
        for name, inputs, offsets in vector_cases():
            operands = Operands.allocate(self.device, self._problem(len(inputs[0])), offsets)
            operands.load(self.device, inputs[: len(operands.inputs)])
            self.check_loaded(operands, name)
        problem = self._problem(RAGGED)
        self._check_planted(Operands.allocate(self.device, problem, (1, 0)), planted)
        return self.check_stream_order(problem)

    def check_shape(self, operands: Operands) -> float:
        length = operands.arrays[0].size
        places = np.random.default_rng(0).integers(length, size=PLANTED_AT_A_SIZE).tolist()
        self._check_planted(operands, [0, *places, length - 1])
        operands.fill(self.device)
        return self.check_loaded(operands, "integers")

    def compare(self, operands: Operands, values: Values = "other") -> Comparison:
        """Not by the baseline's own call, which is judged here too."""
        x, *others, result = operands.arrays
        parts = slices(x.size, 4 * SLICE_ELEMENTS)
        if self.operation == "minimum":
            least = self.device.xp.stack([x[part].astype(np.float64).min() for part in parts]).min()
            return Comparison("the minimum", ()).add_exact((), result, least)
        comparison, sign = Comparison("z", x.shape), 1 if self.operation == "add" else -1
        for part in parts:
            unwrapped = x[part].astype(np.int64) + sign * others[0][part].astype(np.int64)
            comparison.add_exact([range(x.size)[part]], result[part], unwrapped.astype(np.int32))
        return comparison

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
