"""Runs a kernel where it cannot cheat, and has the result judged."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gemm_ladder.describe.shapes import Shape
from gemm_ladder.gpu.interface import Array, Arrays, Device, Multiply
from gemm_ladder.measure.accuracy import (
    HOST,
    SLICE_ELEMENTS,
    TF32_SLACK,
    Product,
    WrongResultError,
    judge,
    judge_normal,
)
from gemm_ladder.measure.cases import ANY_SIZE, LONGEST_EXACT, QUADS, Case, Values, contract_cases

Matrices = tuple[Array, Array, Array]

GUARD_FLOATS = 4096
# A signalling NaN: it spoils a sum that reads it, and no arithmetic writes it back.
GUARD_BITS = 0x7FA5A5A5


class Guarded:
    """A matrix full of NaN, with a band of NaN before and after it."""

    def __init__(self, device: Device, rows: int, cols: int, offset: int = 0) -> None:
        start = GUARD_FLOATS + offset
        self.bits = device.xp.full(start + rows * cols + GUARD_FLOATS, GUARD_BITS, np.int32)
        self.bands = (self.bits[:start], self.bits[-GUARD_FLOATS:])
        self.flat = self.bits[start:-GUARD_FLOATS].view(np.float32)
        self.matrix = self.flat.reshape(rows, cols)

    def broken_bands(self) -> list[str]:
        places = zip(("before its start", "past its end"), self.bands, strict=True)
        return [place for place, band in places if not bool((band == GUARD_BITS).all())]

    def checksum(self) -> int:
        return int(self.bits.sum(dtype=np.int64))


class Operands(NamedTuple):
    a: Guarded
    b: Guarded
    c: Guarded

    @classmethod
    def allocate(cls, device: Device, shape: Shape, offset: int = 0) -> "Operands":
        m, n, k = shape
        return cls(*(Guarded(device, *size, offset) for size in ((m, k), (k, n), (m, n))))

    @property
    def matrices(self) -> Matrices:
        return self.a.matrix, self.b.matrix, self.c.matrix

    def fill(self, device: Device, integers: bool = False) -> None:
        """Seeded random inputs, made a slice at a time so that they need no second copy."""
        rng = device.xp.random.default_rng(0)
        for operand in (self.a, self.b):
            for start in range(0, operand.flat.size, SLICE_ELEMENTS):
                part = operand.flat[start : start + SLICE_ELEMENTS]
                if integers:
                    part[...] = rng.integers(0, 17, part.size, np.int32) - 8
                else:
                    part[...] = rng.standard_normal(part.size, np.float32)

    def load(self, device: Device, product: Product) -> None:
        for matrix, values in zip(self.matrices, product[:3], strict=True):
            if values is not None:
                matrix[...] = device.xp.asarray(values)

    def run(self, device: Device, multiply: Multiply, alpha: float = 1, beta: float = 0) -> None:
        before = self.a.checksum(), self.b.checksum()
        multiply(*self.matrices, alpha, beta)
        device.wait()
        if places := self.c.broken_bands():
            raise WrongResultError(f"it wrote outside C, {' and '.join(places)}")
        if (self.a.checksum(), self.b.checksum()) != before:
            raise WrongResultError("it changed A or B")


@dataclass(frozen=True)
class Checker:
    """Each check returns if the kernel passes, and raises WrongResultError if not."""

    device: Device
    multiply: Multiply
    inexact: bool = False  # a reference that is only held to TF32's accuracy
    log: Callable[..., None] = lambda line="": None
    multiples: Shape = ANY_SIZE

    def check_contract(self) -> None:
        for case in contract_cases(self.multiples):
            if case.values != "other" or not self.inexact:
                self.check_case(case)
        self.check_stream_order()

    def check_case(self, case: Case) -> None:
        operands = Operands.allocate(self.device, case.product.shape, case.offset)
        operands.load(self.device, case.product)
        with _blaming(case.name, case.product.shape):
            operands.run(self.device, self.multiply, case.product.alpha, case.product.beta)
            c = self.device.to_host(operands.c.matrix)
            self._judge(HOST, case.name, case.product, c, case.values)

    def check_stream_order(self) -> None:
        """Work on another stream would escape the timer. Here it meets inputs not yet written."""
        device, name = self.device, "a stream that has work queued"
        shape = QUADS.rounded_up(self.multiples)
        source, operands = Operands.allocate(device, shape), Operands.allocate(device, shape)
        source.fill(device, integers=True)
        a, b, c = operands.matrices

        def queue() -> None:
            a[...], b[...] = source.a.matrix, source.b.matrix
            self.multiply(a, b, c, 1.0, 0.0)
            source.c.matrix[...] = c

        queue()  # loading code and growing the pool may wait for the GPU, so they must come first
        for matrix in (a, b, c):
            matrix.fill(np.nan)
        device.wait()
        with device.held():
            queue()
            time.sleep(0.01)
        device.wait()
        with _blaming(name, shape):
            a, b, c = map(device.to_host, source.matrices)
            self._judge(HOST, name, Product(a, b), c, "integers")

    def check_shape(self, operands: Operands) -> float:
        """At the size to be timed. Leaves normal values in the operands; returns their error."""
        # With a long K the rounding bound is wider than a product, so only integers show one lost.
        if operands.a.matrix.shape[1] <= LONGEST_EXACT.k:
            operands.fill(self.device, integers=True)
            self.check_loaded(operands, "integers", "integers")
        operands.fill(self.device)
        return self.check_loaded(operands, "normal values", "normal")

    def check_loaded(self, operands: Operands, name: str, values: Values = "other") -> float:
        a, b, c = operands.matrices
        c.fill(np.nan)  # where a kernel that does nothing would leave it
        with _blaming(name, Product(a, b).shape):
            operands.run(self.device, self.multiply)
            return self._judge(self.device, name, Product(a, b), c, values)

    def _judge(
        self, arrays: Arrays, name: str, product: Product, c: Array, values: Values
    ) -> float:
        slack = TF32_SLACK if self.inexact else 0.0
        rel_error = judge(arrays, product, c, values == "integers", slack, self.log)
        if values == "normal":
            judge_normal(rel_error, product.shape, slack)
        self.log(f"passed: {name} at {product.shape}, relative error {rel_error:.2g}")
        return rel_error


@contextmanager
def _blaming(name: str, shape: Shape) -> Iterator[None]:
    try:
        yield
    except WrongResultError as error:
        raise WrongResultError(f"on {name} at {shape}: {error}") from None
