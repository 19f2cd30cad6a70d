"""A kernel's inputs and result, laid out so that a stray access shows."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from gemm_ladder.core.describe.precisions import Precision
from gemm_ladder.core.describe.problems import Gemm, Problem
from gemm_ladder.core.gpu.interface import Array, Compute
from gemm_ladder.study.check.accuracy import SLICE_ELEMENTS, slices
from gemm_ladder.study.check.comparison import WrongResultError, count
from gemm_ladder.study.gpu.interface import Device

Fill = Literal["normal", "integers", "sincos"]

GUARD_ELEMENTS = 4096


class Guarded:
    """An array full of poison, with a band of it before and after."""

    def __init__(self, xp: Any, shape: tuple[int, ...], precision: Precision, offset: int) -> None:
        self.poison = np.dtype(f"i{precision.element_bytes}").type(precision.poison)
        start = GUARD_ELEMENTS + offset
        length = start + math.prod(shape) + GUARD_ELEMENTS
        self.bits = xp.full(length + -length % 4, self.poison, self.poison.dtype)
        self.bands = (self.bits[:start], self.bits[length - GUARD_ELEMENTS :])
        self.flat = self.bits[start : length - GUARD_ELEMENTS].view(precision.dtype)
        self.array = self.flat.reshape(shape)

    def spoil(self) -> None:
        self.bits.fill(self.poison)

    def broken_bands(self) -> list[str]:
        places = zip(("before its start", "past its end"), self.bands, strict=True)
        return [place for place, band in places if count(band != self.poison)]

    def checksum(self) -> int:
        return int(self.bits.view(np.int64).sum())  # CuPy sums fast only within one type


class Operands(NamedTuple):
    problem: Problem
    inputs: tuple[Guarded, ...]
    result: Guarded
    arrays: tuple[Array, ...]  # as a kernel is given them

    @classmethod
    def allocate(
        cls, device: Device, problem: Problem, offsets: Sequence[int] = (0, 0, 0)
    ) -> "Operands":
        """`offsets` are the elements by which each array misses 16-byte alignment."""
        sized = zip(problem.array_shapes, offsets, strict=False)
        *inputs, result = (Guarded(device.xp, size, problem.precision, by) for size, by in sized)
        if isinstance(problem, Gemm):
            for each, letter in zip(inputs, problem.layout, strict=True):
                if letter == "t":
                    *stack, rows, cols = each.array.shape
                    each.array = each.flat.reshape(*stack, cols, rows).swapaxes(-1, -2)
        arrays = [each.array for each in (*inputs, result)]
        if isinstance(problem, Gemm) and problem.symmetric:
            inputs, arrays[1] = inputs[:1], arrays[0].swapaxes(-1, -2)
        return cls(problem, tuple(inputs), result, tuple(arrays))

    def fill(self, device: Device, fill: Fill = "normal") -> None:
        """Seeded, and in slices so as to need no second copy. int32 gets its whole range."""
        xp, precision = device.xp, self.problem.precision.real
        rng = xp.random.default_rng(0)
        for operand, wave in zip(self.inputs, (xp.sin, xp.cos), strict=False):
            flat = operand.flat.view(precision.dtype)
            for part in slices(flat.size, SLICE_ELEMENTS):
                size = part.stop - part.start
                if not precision.bound:
                    values = rng.integers(0, 2**32, size, np.int64).astype(np.int32)
                elif fill == "integers":
                    values = rng.integers(0, 17, size, np.int32) - 8
                elif fill == "sincos":
                    values = wave(xp.arange(part.start, part.stop, dtype=np.float64))
                else:
                    values = rng.standard_normal(size, np.dtype(precision.sum_dtype))
                flat[part] = values

    def load(self, device: Device, values: Sequence[Array | None]) -> None:
        for array, content in zip(self.arrays, values, strict=False):
            if content is not None:
                array[...] = device.xp.asarray(content)

    def run(self, device: Device, compute: Compute) -> None:
        before = [each.checksum() for each in self.inputs]
        returned = compute(*self.arrays)
        if returned is not None:
            self.result.array[...] = returned
        device.wait()
        is_gemm = isinstance(self.problem, Gemm)
        inputs, result = ("A or B", "C") if is_gemm else ("its input", "its result")
        if places := self.result.broken_bands():
            raise WrongResultError(f"it wrote outside {result}, {' and '.join(places)}")
        if [each.checksum() for each in self.inputs] != before:
            raise WrongResultError(f"it changed {inputs}")
