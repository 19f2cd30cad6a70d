"""From the shapes and strides of a call's arrays to one strided GEMM, with no array in hand."""

import math
from itertools import zip_longest
from typing import NamedTuple

from gemm_ladder.core.describe.strided import StridedGemm, Strides

Sizes = tuple[int, ...]
Layout = tuple[Sizes, Sizes]  # an array's shape and strides


class Layouts(NamedTuple):
    """All that decides how a call is run."""

    a: Layout
    b: Layout
    c: Layout | None  # None if the call is to make it
    c0: Layout | None  # None if it is C
    aligned: bool  # each starts on 16 bytes
    same_address: bool  # of A and B


class Described(NamedTuple):
    shape: Sizes  # the result's
    gemm: StridedGemm
    swapped: bool  # it is C' = B' A', so the launcher's A is the caller's B
    # The arrays that the GEMM takes as row-major copies, by name, with the shape of each copy.
    # That of "c0" is made in C.
    copies: dict[str, Sizes]


def product_shape(a: Sizes, b: Sizes, out: Sizes | None = None) -> Sizes:
    """By NumPy's rules: stacks broadcast, and a vector is a row on the left, or a column."""
    if not (a and b):
        raise ValueError(f"a is {a} and b is {b}: matmul takes vectors and matrices, not scalars")
    if a[-1] != b[-min(len(b), 2)]:
        raise ValueError(f"a is {a} and b is {b}: a's columns must match b's rows")
    if (stack := _broadcast(a[:-2], b[:-2])) is None:
        raise ValueError(f"a is {a} and b is {b}: the stacks do not broadcast")
    shape = (*stack, *a[-2:-1], *b[1:][-1:])
    if out not in (None, shape):
        raise ValueError(f"out is {out}, and the product is {shape}")
    return shape


def describe(layouts: Layouts, unit: int, plain: bool = False) -> Described:
    """An element has `unit` bytes, and the result is not empty.

    With `plain`, whatever is not row-major without gaps is copied, and nothing is rearranged.
    """
    (a_shape, _), (b_shape, _), of_c, of_c0, aligned, same_address = layouts
    shape = product_shape(a_shape, b_shape, of_c and of_c[0])
    if of_c0 and _broadcast(of_c0[0], shape) != shape:
        raise ValueError(f"the addend is {of_c0[0]}, and the product is {shape}")
    has_m, has_n = len(a_shape) > 1, len(b_shape) > 1
    stack = shape[: len(shape) - has_m - has_n]
    m, n, k = a_shape[-2] if has_m else 1, b_shape[-1] if has_n else 1, a_shape[-1]
    batch = math.prod(stack)
    row_major = Strides(m * n * (batch > 1), n, 1)
    copies: dict[str, Sizes] = {}

    def operand(name: str, own: Sizes, steps: list[int], rows: int, cols: int) -> Strides:
        """The copy of a stack is spread to C's, so that one stride goes through it."""
        is_stack = math.prod(own[:-2]) > 1
        copied = Strides(rows * cols * is_stack, cols, 1)
        found = _strides(steps, stack, unit) if k else copied
        if (found := found and found.for_matrix(rows, cols)) and (found == copied or not plain):
            return found
        copies[name] = (*stack, rows, cols) if is_stack else own
        return copied

    a_steps, b_steps = _steps(layouts.a, stack, has_m, True), _steps(layouts.b, stack, True, has_n)
    mirrored = b_steps == [*a_steps[:-2], a_steps[-1], a_steps[-2]]
    symmetric = same_address and mirrored and m == n and k > 0 and not plain
    a = operand("a", a_shape, a_steps, m, k)
    b = _transposed(a, m, k) if symmetric else operand("b", b_shape, b_steps, k, n)

    c = _strides(_steps(of_c, stack, has_m, has_n), stack, unit) if of_c else row_major
    c = c and c.for_matrix(m, n)
    if not c or (batch > 1 and not c.batch) or (plain and c != row_major):
        c, copies["c"] = row_major, shape
    c0 = _strides(_steps(of_c0, stack, has_m, has_n), stack, unit) if of_c0 else c
    if of_c0 and (plain or c.is_transposed or not c0 or (c0.col != 1 and n > 1)):
        of_c0, copies["c0"] = None, shape
    c0 = Strides(c0.batch, c0.row, 1) if of_c0 and c0 else c

    direct = StridedGemm(m, n, k, batch, a, b, c, c0, aligned, symmetric)
    if plain or not (batch > 1 or c.is_transposed):
        return Described(shape, direct, False, copies)
    a, b, c = _transposed(a, m, k), _transposed(b, k, n), _transposed(c, m, n)
    direct, turned = direct.folded(), direct._replace(m=n, n=m, a=b, b=a, c=c, c0=c).folded()
    # One matrix times a stack of columns folds only when it is turned.
    folds_turned = turned.batch < direct.batch and not (turned.c.is_transposed or of_c0)
    swapped = direct.c.is_transposed or folds_turned
    return Described(shape, turned if swapped else direct, swapped, copies)


def reach(layout: Layout, unit: int) -> tuple[int, int]:
    """In bytes: from an array's address to its lowest byte, and past its last."""
    if 0 in layout[0]:
        return 0, 0
    reaches = [(size - 1) * stride for size, stride in zip(*layout, strict=True)]
    return sum(r for r in reaches if r < 0), sum(r for r in reaches if r > 0) + unit


def _broadcast(first: Sizes, second: Sizes) -> Sizes | None:
    shape: Sizes = ()
    for x, y in zip_longest(first[::-1], second[::-1], fillvalue=1):
        if x != y and 1 not in (x, y):
            return None
        shape = (y if x == 1 else x, *shape)
    return shape


def _steps(layout: Layout, stack: Sizes, has_rows: bool, has_cols: bool) -> list[int]:
    """Along each axis of the stack, the rows and the columns: 0 where it has one element."""
    steps = [stride if size > 1 else 0 for size, stride in zip(*layout, strict=True)]
    if not has_cols:
        steps.append(0)
    if not has_rows:
        steps.insert(-1, 0)
    return [0] * (len(stack) + 2 - len(steps)) + steps


def _strides(steps: list[int], stack: Sizes, unit: int) -> Strides | None:
    """None unless they are whole elements, and one stride goes through the stack."""
    if math.gcd(*steps) % unit:
        return None
    batch, matrices = 0, 1
    for size, step in zip(stack[::-1], steps[-3::-1], strict=True):
        batch = batch if matrices > 1 else step
        if size > 1 and step != batch * matrices:
            return None
        matrices *= size
    return Strides(batch // unit, steps[-2] // unit, steps[-1] // unit)


def _transposed(strides: Strides, rows: int, cols: int) -> Strides:
    turned = Strides(strides.batch, strides.col, strides.row).for_matrix(cols, rows)
    assert turned
    return turned
