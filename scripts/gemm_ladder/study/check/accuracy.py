"""A GEMM's reference, and its accuracy contract (docs/method.md). Serves CuPy and NumPy alike."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gemm_ladder.core.describe.kernels import cdiv
from gemm_ladder.core.describe.precisions import PRECISIONS, Bound
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.check.comparison import Comparison, Values, count
from gemm_ladder.study.gpu.interface import Device

NORMAL_OUTPUTS = 1024  # enough for their relative error to be steady
TF32_SLACK = 2 * 2.0**-10  # two factors, each cut to 11 bits

# The reference is built in slices of this many elements, so that it fits wherever the kernel does.
SLICE_ELEMENTS = 2**22


class HostArrays:
    """Converts on the host as a `Device` does on its card, with subnormals kept."""

    xp: Any = np

    def __init__(self, wide: type[np.floating[Any]] = np.float64) -> None:
        self.wide = wide  # the type of a reference

    def widen(self, array: Array) -> Array:
        return array.astype(self.wide)

    def narrow(self, array: Array) -> Array:
        return array.astype(np.float32)

    def to_host(self, array: Array, out: Array | None = None) -> Array:
        return array.copy() if out is None else np.positive(array, out=out)


Arrays = HostArrays | Device
HOST, LONG_DOUBLE = HostArrays(), HostArrays(np.longdouble)


class Product(NamedTuple):
    """C = alpha A B + beta C0. There need be no C0 when beta is 0. All may be stacks."""

    a: Array
    b: Array
    c0: Array | None = None
    alpha: complex = 1.0
    beta: complex = 0.0

    @property
    def shape(self) -> Shape:
        return Shape(self.a.shape[-2], self.b.shape[-1], self.a.shape[-1])


def compare_product(
    arrays: Arrays,
    product: Product,
    c: Array,
    values: Values = "other",
    inexact: bool = False,
    alive: Callable[[], None] = lambda: None,
) -> Comparison:
    """Holds every element to the bounds of its type and values. Of a complex C, the worse part."""
    precision, axes = PRECISIONS[str(c.dtype)], tuple(map(range, c.shape))
    if not (bound := precision.bound):  # integers must be met exactly
        comparison = Comparison("C", c.shape)
        for down, across, reference in wrapped_product(arrays.xp, product):
            comparison.add_exact((axes[0][down], axes[1][across]), c[down, across], reference)
            alive()
        return comparison
    (m, n, k), half = product.shape, bool(precision.half)
    # An inexact kernel may round its factors to TF32, or in a half type each of its sums.
    slack = inexact * (bound.last_rounding * (2 + math.sqrt(k)) if half else TF32_SLACK)
    exact = values == "integers" and not (inexact and half)
    compare = partial(_compare, exact=exact, slack=slack, alive=alive)
    both = (compare(arrays, product, part, unit, axes) for unit, part in _parts(c))
    whole = max(both, key=lambda comparison: (comparison.wrong, comparison.rel_error))
    if values == "normal" and m * n >= NORMAL_OUTPUTS:  # this bound is what TF32 cannot keep
        whole.most_rel_error = bound.normwise(k) + slack
    if product.a.dtype != arrays.wide or exact or whole.wrong:
        return whole
    # float64 errs as much as that reference does. A wider one is slow, so it gets a sample.
    rows = _spread(m, max(math.isqrt(NORMAL_OUTPUTS), cdiv(NORMAL_OUTPUTS, n)))
    cols = _spread(n, cdiv(NORMAL_OUTPUTS, len(rows)))

    def part(matrix: Array, down: Any = rows, across: Any = cols) -> Array:
        return None if matrix is None else arrays.to_host(matrix[down][:, across])

    a, b, c0, alpha, beta = product
    every = slice(None)
    sampled = Product(part(a, across=every), part(b, down=every), part(c0), alpha, beta)
    sample = compare(LONG_DOUBLE, sampled, part(c), 1, (rows, cols))
    whole.rel_error = sample.rel_error
    return sample if sample.wrong else whole


def wrapped_product(xp: Any, product: Product) -> Iterator[tuple[slice, slice, Array]]:
    """Slices of the result modulo 2^32, by float64 products of halves: a BLAS is far faster."""
    a, b, c0, alpha, beta = product
    for rows, cols, depths in tiles(product.shape):
        total = xp.zeros((rows.stop - rows.start, cols.stop - cols.start), np.int64)
        for depth in depths:
            (a_low, a_high), (b_low, b_high) = _halves(a[rows, depth]), _halves(b[depth, cols])
            # A slice's sums stay within 2^52. High times high is a multiple of 2^32.
            total += (a_low @ b_low).astype(np.int64)
            total += (a_low @ b_high + a_high @ b_low).astype(np.int64) << 16
        total *= int(alpha.real)
        if beta and c0 is not None:
            total += int(beta.real) * c0[rows, cols].astype(np.int64)
        yield rows, cols, total.astype(np.int32)


def _halves(matrix: Array) -> tuple[Array, Array]:
    """matrix = low + 2^16 high, with each within 2^15."""
    low = matrix.astype(np.int16).astype(np.float64)
    return low, (matrix - low) / 2**16


def tiles(shape: Shape) -> Iterator[tuple[slice, slice, list[slice]]]:
    """Slices of C, each with those of K: square for square matrices, and long for thin ones."""
    m, n, k = (max(1, min(size, math.isqrt(SLICE_ELEMENTS))) for size in shape)
    m = min(shape.m, SLICE_ELEMENTS // max(n, k))
    n = min(shape.n, SLICE_ELEMENTS // max(m, k))
    depths = slices(shape.k, SLICE_ELEMENTS // max(m, n))
    for rows, cols in itertools.product(slices(shape.m, m), slices(shape.n, n)):
        yield rows, cols, depths


def slices(total: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, total)) for start in range(0, total, step)]


def _compare(
    arrays: Arrays,
    product: Product,
    c: Array,
    unit: complex,
    axes: Sequence[Sequence[int]],
    exact: bool,
    slack: float,
    alive: Callable[[], None],
) -> Comparison:
    """`c` is the part of the result that goes with `unit`. Each slice gives a sign of life."""
    xp, k, limits = arrays.xp, product.shape.k, PRECISIONS[str(product.a.dtype)].bound
    assert limits, "integers have a comparison of their own"
    sum_dtype = PRECISIONS[str(c.dtype)].sum_dtype
    rounding = limits.elementwise(k) + slack
    underflow = limits.underflow(k, product.alpha)
    name = "C" if c.dtype == product.a.dtype else "Re C" if unit == 1 else "Im C"
    comparison, error_squares, reference_squares = Comparison(name, c.shape), 0.0, 0.0
    with np.errstate(invalid="ignore", over="ignore"):
        for place, reference, scale in _reference(arrays, product, unit, exact, limits):
            got = arrays.widen(c[place])
            if exact:  # integers that FP32 holds, so this rounds at most once
                reference = arrays.widen(reference.astype(sum_dtype).astype(c.dtype))
            finite = xp.isfinite(reference)
            error = xp.where(finite, abs(got - reference), 0.0)
            inexact = limits.last_rounding * abs(reference) + rounding * scale + underflow
            bound = 0.0 if exact else inexact
            # Each test says what is right, because every comparison with NaN is false.
            same_special = (got == reference) | (xp.isnan(got) & xp.isnan(reference))
            unbounded = (scale > limits.largest) | (abs(reference) + bound > limits.largest_result)
            bad = ~xp.where(finite, (error <= bound) | unbounded, same_special)
            parts = [axis[part] for axis, part in zip(axes, place, strict=True)]
            comparison.add(parts, bad, got, reference, error)
            error_squares += float((error**2).sum())
            reference_squares += float((xp.where(finite, reference, 0.0) ** 2).sum())
            comparison.unjudged += count(finite & unbounded)
            alive()
    if reference_squares:
        comparison.rel_error = math.sqrt(error_squares / reference_squares)
    return comparison


def _reference(
    arrays: Arrays, product: Product, unit: complex, exact: bool, limits: Bound
) -> Iterator[tuple[tuple[slice, ...], Array, Array]]:
    """Slices of one part of the wide result, each with the magnitude that its rounding scales with.

    The part is a real sum. Terms whose weight is 0 are left out, and so not read.
    """
    xp, widen = arrays.xp, arrays.widen
    a, b, c0, alpha, beta = product
    pairs = itertools.product(_parts(a), _parts(b))
    terms = [(weight, x, y) for (i, x), (j, y) in pairs if (weight := (alpha * i * j / unit).real)]
    olds = [(weight, z) for i, z in _parts(c0) if (weight := (beta * i / unit).real)]
    (m, n, k), stacks = product.shape, a.shape[:-2]
    groups = (slices(count, cdiv(SLICE_ELEMENTS, m * n + (m + n) * k)) for count in stacks)
    whole = itertools.product(itertools.product(*groups), tiles(product.shape))
    for group, (rows, cols, depths) in whole:
        place = (*group, rows, cols)
        size = tuple(part.stop - part.start for part in place)
        reference, scale, largest = (xp.zeros(size, arrays.wide) for _ in range(3))
        for (weight, x, y), depth in itertools.product(terms, depths):
            left, right = widen(x[*group, rows, depth]), widen(y[*group, depth, cols])
            reference += weight * (left @ right)
            if not exact:
                largest += (magnitude := abs(left) @ abs(right))
                scale += abs(weight) * magnitude
        for weight, z in olds:
            reference += (old := weight * widen(z[place]))
            scale += abs(old)
        # The contract is silent where the type may overflow on the way.
        yield place, reference, xp.where(largest > limits.largest, np.inf, scale)


def _parts(matrix: Array | None) -> list[tuple[complex, Array]]:
    """Real matrices, each with the unit that it goes with."""
    if matrix is None:
        return []
    return [(1, matrix.real), (1j, matrix.imag)] if matrix.dtype.kind == "c" else [(1, matrix)]


def _spread(total: int, places: int) -> list[int]:
    """Places from the first to the last."""
    return [round(place) for place in np.linspace(0, total - 1, min(places, total))]
