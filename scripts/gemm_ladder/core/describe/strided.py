"""A product as it lies in memory, and a launcher's plan for it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from gemm_ladder.core.describe.shapes import Layout, Shape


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

    def for_matrix(self, rows: int, cols: int) -> "Strides | None":
        """The one way in which a launcher is told of them, or None if the matrix needs a copy.

        The stride along a side of 1 means nothing, so a vector is row-major wherever it can be.
        """
        if not rows * cols:
            return Strides(0, cols, 1)
        batch, row, col = self
        col = col if cols > 1 else 1
        row = row if rows > 1 else cols if col == 1 else 1
        is_blas = (col == 1 and row >= cols) or (row == 1 and col >= rows)
        return Strides(batch, row, col) if is_blas and batch >= 0 else None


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
    symmetric: bool = False  # B is A's own memory, transposed

    @classmethod
    def without_gaps(cls, shape: Shape, batch: int = 1, layout: Layout = "nn") -> "StridedGemm":
        def strides(rows: int, cols: int, letter: str) -> Strides:
            row_major = letter == "n" or min(rows, cols) <= 1
            return Strides(rows * cols * (batch > 1), *((cols, 1) if row_major else (1, rows)))

        m, n, k = shape
        c = strides(m, n, "n")
        return cls(m, n, k, batch, strides(m, k, layout[0]), strides(k, n, layout[1]), c, c)

    @property
    def shape(self) -> Shape:
        return Shape(self.m, self.n, self.k)

    @property
    def is_plain(self) -> bool:
        """One row-major product without gaps, wherever it starts."""
        return self[:-2] == self.without_gaps(self.shape)[:-2]

    def folded(self) -> "StridedGemm":
        """A stack times one matrix is one tall product, if each stack's rows are evenly spaced."""
        if self.batch == 1 or self.b.batch:
            return self
        rows = self.batch * self.m

        def tall(strides: Strides, cols: int) -> Strides | None:
            row = strides.row if self.m > 1 else strides.batch
            is_even = strides.batch == self.m * row or not cols
            return Strides(0, row, strides.col).for_matrix(rows, cols) if is_even else None

        a, c = tall(self.a, self.k), tall(self.c, self.n)
        c0 = self.c0 if self.c0[:2] == (0, 0) else tall(self.c0, self.n)
        if not (a and c and c0) or c.col != self.c.col:
            return self
        return self._replace(m=rows, batch=1, a=a, c=c, c0=c0, symmetric=False)


class Plan(NamedTuple):
    workspace_bytes: int
    # start(stream, a, b, c, c0, workspace, alpha, beta) queues the call. The first six are plain
    # addresses, and the workspace is aligned to 256 bytes. With beta = 0, C0 is not read.
    # A `Launches` is such a function as data.
    start: Callable[[int, int, int, int, int, int, Any, Any], None]
