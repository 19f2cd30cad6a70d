"""What a kernel computes: an operation, on elements of one type."""

import math
from typing import Literal, NamedTuple

from gemm_ladder.describe.shapes import Shape

Operation = Literal["matmul", "add", "subtract", "minimum"]
DType = Literal["float32", "float64", "int32"]

ELEMENT_BYTES = {"float32": 4, "float64": 8, "int32": 4}


class Task(NamedTuple):
    """A vector operation's shape is its length x 1 x 1."""

    operation: Operation = "matmul"
    dtype: DType = "float32"

    @property
    def on_vectors(self) -> bool:
        return self.operation != "matmul"

    @property
    def baseline(self) -> str:
        """Whose code the kernel is timed against."""
        return "cuBLAS" if self == SGEMM else "CuPy"

    @property
    def rate_unit(self) -> str:
        return "GB/s" if self.on_vectors else "GOP/s" if self.dtype == "int32" else "GFLOP/s"

    def array_shapes(self, shape: Shape) -> tuple[tuple[int, ...], ...]:
        """Those of the inputs, and then the result's."""
        m, n, k = shape
        if self.operation == "matmul":
            return (m, k), (k, n), (m, n)
        return ((m,), ()) if self.operation == "minimum" else ((m,), (m,), (m,))

    def operations(self, shape: Shape) -> int:
        return shape.m if self.on_vectors else shape.flops

    def bytes(self, shape: Shape) -> int:
        """With each input read once, and the result written once."""
        return ELEMENT_BYTES[self.dtype] * sum(map(math.prod, self.array_shapes(shape)))

    def rate_text(self, gflops: float | None, gbps: float | None) -> str:
        rate = (gbps if self.on_vectors else gflops) or 0.0
        return f"{rate:{',.0f' if rate >= 100 else '.3g'}} {self.rate_unit}"

    def size_text(self, shape: Shape) -> str:
        if not self.on_vectors:
            return str(shape)
        is_long_power = shape.m > 1000 and shape.m.bit_count() == 1
        return f"2^{shape.m.bit_length() - 1}" if is_long_power else str(shape.m)


SGEMM = Task()
