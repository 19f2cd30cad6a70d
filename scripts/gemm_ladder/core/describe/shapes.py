"""The shape of a product: A is m x k, B is k x n."""

from typing import Literal, NamedTuple


class Shape(NamedTuple):
    m: int
    n: int
    k: int

    @property
    def flops(self) -> int:
        return 2 * self.m * self.n * self.k

    @property
    def float32_bytes(self) -> int:
        return 4 * (self.m * self.k + self.k * self.n + self.m * self.n)

    @property
    def is_cube(self) -> bool:
        return self.m == self.n == self.k

    def rounded_up(self, units: "Shape") -> "Shape":
        return Shape(*(size + -size % unit for size, unit in zip(self, units, strict=True)))

    def __str__(self) -> str:
        return str(self.m) if self.is_cube else f"{self.m}x{self.n}x{self.k}"


Operation = Literal["matmul", "add", "subtract", "minimum"]
Layout = Literal["nn", "nt", "tn", "tt"]  # of A and of B: row-major, or transposed
Size = Shape | int  # of a GEMM, or a vector's length

# The size that tables lead with, because the published study's table is for it.
HEADLINE = Shape(4096, 4096, 4096)
