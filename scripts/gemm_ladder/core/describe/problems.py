"""What one call computes: a GEMM, or an operation on vectors.

An operation's problem has its arrays, its size and its cells in a row. study/check has its checker.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gemm_ladder.core.describe.precisions import FP32, PRECISIONS, Precision
from gemm_ladder.core.describe.shapes import Layout as Layout
from gemm_ladder.core.describe.shapes import Operation as Operation
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.shapes import Size as Size
from gemm_ladder.core.describe.strided import StridedGemm


@dataclass(unsafe_hash=True, kw_only=True)
class Problem:
    operation: Operation = "matmul"
    dtype: str = FP32.dtype

    def __post_init__(self) -> None:
        """What follows from the fields. Each operation adds those without a value here."""
        self.size: Size
        self.array_shapes: tuple[tuple[int, ...], ...]  # the inputs', and then the result's
        self.operations: int
        self.rated_by: tuple[int, str]  # how much it has of what its speed is told in, and the unit
        self.columns: dict[str, Any]  # its cells in a row's key, which `problem_of` reads back
        # Whether a kernel must give the exact result on small ones.
        self.is_exact_on_integers = not self.precision.bound

    @property
    def precision(self) -> Precision:
        return PRECISIONS[self.dtype]

    @property
    def bytes(self) -> int:
        """With each input read once, and the result written once."""
        return self.precision.element_bytes * sum(map(math.prod, self.array_shapes))

    def rate_columns(self, seconds: float) -> dict[str, float]:
        return {"gflops": self.operations / seconds / 1e9}

    def rate_text(self, seconds: float) -> str:
        amount, unit = self.rated_by
        rate = amount / seconds / 1e9
        return f"{rate:{',.0f' if rate >= 100 else '.3g'}} {unit}"


@dataclass(unsafe_hash=True)
class Gemm(Problem):
    shape: Shape
    batch: int = 1
    layout: Layout = "nn"
    symmetric: bool = False  # B is A's own memory, transposed

    def __post_init__(self) -> None:
        super().__post_init__()
        (m, n, k), stack, bound = self.shape, (self.batch,) * (self.batch > 1), self.precision.bound
        self.size, self.array_shapes = self.shape, ((*stack, m, k), (*stack, k, n), (*stack, m, n))
        self.operations = self.batch * self.shape.flops * (4 if self.precision.is_complex else 1)
        self.rated_by = self.operations, "GFLOP/s" if bound else "GOP/s"
        sides = self.shape._asdict()
        self.columns = {"dtype": self.dtype, **sides, "batch": self.batch, "layout": self.layout}
        self.is_exact_on_integers = not bound or k <= bound.longest_exact_k

    @property
    def strided(self) -> StridedGemm:
        """As the benchmark lays it out."""
        gemm = StridedGemm.without_gaps(self.shape, self.batch, self.layout)
        return gemm._replace(symmetric=self.symmetric)

    def __str__(self) -> str:
        stack = f"{self.batch} of " * (self.batch > 1)
        return f"{stack}{self.shape}" + f" {self.layout}" * (self.layout != "nn")


@dataclass(unsafe_hash=True)
class VectorOp(Problem):
    length: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self.size = self.operations = self.length
        vector = (self.length,)
        self.array_shapes = (vector, ()) if self.operation == "minimum" else (vector,) * 3
        self.rated_by = self.bytes, "GB/s"
        self.columns = {"dtype": self.dtype, "m": self.length, "n": 1, "k": 1}  # a row has 3 sides

    def rate_columns(self, seconds: float) -> dict[str, float]:
        return super().rate_columns(seconds) | {"gbps": self.bytes / seconds / 1e9}

    def __str__(self) -> str:
        is_long_power = self.length > 1000 and self.length.bit_count() == 1
        return f"2^{self.length.bit_length() - 1}" if is_long_power else str(self.length)


def problem_of(cells: Mapping[str, Any]) -> Problem:
    """A timed row's, as far as it tells: only its kernel knows which vector operation it is."""
    if cells.get("gbps"):
        return VectorOp(cells["m"], dtype=cells["dtype"])
    shape = Shape(cells["m"], cells["n"], cells["k"])
    return Gemm(shape, cells.get("batch", 1), cells.get("layout", "nn"), dtype=cells["dtype"])
