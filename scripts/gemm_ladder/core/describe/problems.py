"""What one call computes: a GEMM, or an operation on vectors.

An operation's problem has its arrays, its size and its cells in a row. study/check has its checker.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gemm_ladder.core.describe.precisions import COMPLEX64, FP32, PRECISIONS, Precision
from gemm_ladder.core.describe.shapes import Layout as Layout
from gemm_ladder.core.describe.shapes import Operation as Operation
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.shapes import Size as Size
from gemm_ladder.core.describe.strided import StridedGemm


@dataclass(frozen=True, kw_only=True)
class Problem(ABC):
    operation: Operation = "matmul"
    dtype: str = FP32.dtype

    @property
    def precision(self) -> Precision:
        return PRECISIONS[self.dtype]

    @property
    def bytes(self) -> int:
        """With each input read once, and the result written once."""
        return self.precision.element_bytes * sum(map(math.prod, self.array_shapes))

    @property
    def is_exact_on_integers(self) -> bool:
        """Whether a kernel must give the exact result on small ones."""
        return not self.precision.bound

    @property
    def rated_by(self) -> tuple[int, str]:
        """What its speed is told in: how many of those it has, and their unit a second."""
        return self.operations, "GFLOP/s" if self.precision.bound else "GOP/s"

    def rate_columns(self, seconds: float) -> dict[str, float]:
        return {"gflops": self.operations / seconds / 1e9}

    def rate_text(self, seconds: float) -> str:
        amount, unit = self.rated_by
        rate = amount / seconds / 1e9
        return f"{rate:{',.0f' if rate >= 100 else '.3g'}} {unit}"

    @property
    @abstractmethod
    def size(self) -> Size: ...

    @property
    @abstractmethod
    def array_shapes(self) -> tuple[tuple[int, ...], ...]:
        """Those of the inputs, and then the result's."""

    @property
    @abstractmethod
    def operations(self) -> int: ...

    @property
    @abstractmethod
    def columns(self) -> dict[str, Any]:
        """Its cells in a row's key. `problem_of` reads them back."""


@dataclass(frozen=True)
class Gemm(Problem):
    shape: Shape
    batch: int = 1
    layout: Layout = "nn"
    symmetric: bool = False  # B is A's own memory, transposed

    @property
    def strided(self) -> StridedGemm:
        """As the benchmark lays it out."""
        gemm = StridedGemm.without_gaps(self.shape, self.batch, self.layout)
        return gemm._replace(symmetric=self.symmetric)

    @property
    def size(self) -> Shape:
        return self.shape

    @property
    def is_exact_on_integers(self) -> bool:
        return not (bound := self.precision.bound) or self.shape.k <= bound.longest_exact_k

    @property
    def array_shapes(self) -> tuple[tuple[int, ...], ...]:
        (m, n, k), stack = self.shape, (self.batch,) * (self.batch > 1)
        return (*stack, m, k), (*stack, k, n), (*stack, m, n)

    @property
    def operations(self) -> int:
        return self.batch * self.shape.flops * (4 if self.dtype == COMPLEX64.dtype else 1)

    @property
    def columns(self) -> dict[str, Any]:
        sides = self.shape._asdict()
        return {"dtype": self.dtype, **sides, "batch": self.batch, "layout": self.layout}

    def __str__(self) -> str:
        stack = f"{self.batch} of " * (self.batch > 1)
        return f"{stack}{self.shape}" + f" {self.layout}" * (self.layout != "nn")


@dataclass(frozen=True)
class VectorOp(Problem):
    length: int

    @property
    def size(self) -> int:
        return self.length

    def rate_columns(self, seconds: float) -> dict[str, float]:
        return super().rate_columns(seconds) | {"gbps": self.bytes / seconds / 1e9}

    @property
    def array_shapes(self) -> tuple[tuple[int, ...], ...]:
        vector = (self.length,)
        return (vector, ()) if self.operation == "minimum" else (vector,) * 3

    @property
    def operations(self) -> int:
        return self.length

    @property
    def rated_by(self) -> tuple[int, str]:
        return self.bytes, "GB/s"

    @property
    def columns(self) -> dict[str, Any]:
        """The stored tables give every row three sides."""
        return {"dtype": self.dtype, "m": self.length, "n": 1, "k": 1}

    def __str__(self) -> str:
        is_long_power = self.length > 1000 and self.length.bit_count() == 1
        return f"2^{self.length.bit_length() - 1}" if is_long_power else str(self.length)


def problem_at(size: Size, operation: Operation, dtype: str) -> Problem:
    """Of a vector's length, or of a shape as a row has it."""
    if operation != "matmul":
        length = size if isinstance(size, int) else size.m
        return VectorOp(length, operation=operation, dtype=dtype)
    assert isinstance(size, Shape)
    return Gemm(size, dtype=dtype)


def problem_of(cells: Mapping[str, Any]) -> Problem:
    """A timed row's, as far as it tells: only its kernel knows which vector operation it is."""
    if cells.get("gbps"):
        return VectorOp(cells["m"], dtype=cells["dtype"])
    shape = Shape(cells["m"], cells["n"], cells["k"])
    return Gemm(shape, cells.get("batch", 1), cells.get("layout", "nn"), dtype=cells["dtype"])
