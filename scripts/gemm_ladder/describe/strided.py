"""A product as it lies in memory, and a launcher's plan for it."""

from collections.abc import Callable
from typing import NamedTuple

from gemm_ladder.describe.problems import Layout
from gemm_ladder.describe.shapes import Shape


class Strides(NamedTuple):
    """In elements: to the next matrix of a stack, to the next row, and to the next column."""

    batch: int
    row: int
    col: int

    @property
    def is_transposed(self) -> bool:
        return self.col != 1

    @property
    def leading(self) -> int:
        """BLAS's leading dimension."""
        return self.col if self.is_transposed else self.row


class StridedGemm(NamedTuple):
    """C = alpha A B + beta C0, for each matrix of a stack. Only K may be 0.

    No stride is negative. In A and B, `row` or `col` is 1; in C and C0, `col` is. A `batch` stride
    of 0 broadcasts a matrix, and in C0 a `row` stride of 0 makes it a bias. C overlaps nothing,
    unless it is C0 itself.
    """

    m: int
    n: int
    k: int
    batch: int
    a: Strides
    b: Strides
    c: Strides
    c0: Strides
    aligned: bool = True  # all four start on a multiple of 16 bytes

    @classmethod
    def without_gaps(cls, shape: Shape, batch: int = 1, layout: Layout = "nn") -> "StridedGemm":
        def strides(rows: int, cols: int, letter: str) -> Strides:
            return Strides(rows * cols * (batch > 1), *((cols, 1) if letter == "n" else (1, rows)))

        m, n, k = shape
        c = strides(m, n, "n")
        return cls(m, n, k, batch, strides(m, k, layout[0]), strides(k, n, layout[1]), c, c)

    @property
    def shape(self) -> Shape:
        return Shape(self.m, self.n, self.k)


class Plan(NamedTuple):
    workspace_bytes: int
    # start(stream, a, b, c, c0, workspace, alpha, beta) queues the call. The first six are plain
    # addresses, and the workspace is aligned to 256 bytes. With beta = 0, C0 is not read.
    start: Callable[[int, int, int, int, int, int, float, float], None]
