"""The small, awkward products that a kernel must get right before it is timed at any size."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

import ml_dtypes
import numpy as np

from gemm_ladder.core.describe.precisions import FP32, PRECISIONS, Precision
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.check.accuracy import Product

# Ragged in every dimension, and more than one tile of the largest in each.
PRIMES = Shape(131, 263, 67)
# Rows are whole float4s, so that fast paths are taken, beside an edge that is not a whole tile.
ALIGNED_ROWS = Shape(260, 136, 72)
LONGEST_EXACT = Shape(2, 3, 2**18)
THIN = (Shape(1, 1, 1), Shape(1, 257, 3), Shape(257, 1, 37), Shape(37, 5, 1))
ANY_SIZE = Shape(1, 1, 1)  # as the multiples that a kernel asks for

Values = Literal["integers", "normal", "other"]  # the first two have tighter bounds


class Case(NamedTuple):
    name: str
    product: Product
    values: Values = "other"
    offset: int = 0  # elements by which the matrices miss 16-byte alignment


def whole_range(rng: np.random.Generator, *size: int) -> Array:
    return rng.integers(-(2**31), 2**31, size, np.int32)


@lru_cache(maxsize=len(PRECISIONS))
def contract_cases(multiples: Shape = ANY_SIZE, precision: Precision = FP32) -> tuple[Case, ...]:
    """Made on the host, because CuPy's conversions would flush the subnormals to zero.

    A kernel that takes only `multiples` gets each case at the next size that it takes.
    """
    rng = np.random.default_rng(0)
    return tuple(_float_cases(rng, multiples, precision) if precision.bound else _int32_cases(rng))


def _int32_cases(rng: np.random.Generator) -> Iterator[Case]:
    for m, n, k in (*THIN, LONGEST_EXACT, ALIGNED_ROWS, PRIMES):
        a, b, c = (whole_range(rng, *size) for size in ((m, k), (k, n), (m, n)))
        yield Case("integers", Product(a, b))
        if (m, n, k) == ALIGNED_ROWS:
            yield Case("unaligned matrices", Product(a, b), offset=1)
    yield Case("alpha and beta", Product(a, b, c, -3, 2**31 - 1))
    yield Case("alpha = 0", Product(a, b, c, 0, 5))
    yield Case("the least value", Product(np.full_like(a, -(2**31)), b))


def _float_cases(
    rng: np.random.Generator, multiples: Shape, precision: Precision
) -> Iterator[Case]:
    assert precision.bound
    dtype = np.dtype(precision.dtype)
    limits = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    lowest = limits.minexp  # of a number that is not subnormal
    # Exponents that leave a narrow type some of its digits, and some of its range.
    below, small = min(9, limits.nmant // 2), lowest // 2 - min(7, limits.nmant // 3)
    large, spread = min(60, limits.maxexp - 6), min(40, limits.maxexp // 3)
    longest = LONGEST_EXACT._replace(k=precision.bound.longest_exact_k)

    def normal(shape: Shape) -> tuple[Array, Array, Array]:
        m, n, k = shape.rounded_up(multiples)
        sizes, drawn = ((m, k), (k, n), (m, n)), np.dtype(precision.sum_dtype)
        a, b, c = (rng.standard_normal(size, drawn).astype(dtype, copy=False) for size in sizes)
        return a, b, c

    for shape in (*THIN, PRIMES, ALIGNED_ROWS, longest):
        m, n, k = shape.rounded_up(multiples)
        a, b = (rng.integers(-8, 9, size).astype(dtype) for size in ((m, k), (k, n)))
        yield Case("integers", Product(a, b), "integers")

    a, b, c = normal(ALIGNED_ROWS)
    yield Case("normal values", Product(a, b), "normal")
    yield Case("unaligned matrices", Product(a, b), "normal", offset=1)
    yield Case("alpha and beta", Product(a, b, c, -1.5, 0.75))

    a, b, c = normal(PRIMES)
    yield Case("alpha and beta", Product(a, b, c, 0.25, -2.0))
    spoiled = np.full_like(a, np.nan), np.full_like(b, np.nan)
    yield Case("alpha = 0", Product(*spoiled, c, 0.0, 0.5))
    yield Case("alpha = beta = 0", Product(*spoiled, None, 0.0, 0.0))
    yield Case("subnormal inputs", Product(np.ldexp(a, lowest - below), np.ldexp(b, large)))
    yield Case("subnormal results", Product(*(np.ldexp(x, small) for x in (a, b))))
    wide_a, wide_b = (
        np.ldexp(x, rng.integers(-spread, spread + 1, x.shape, np.int32)) for x in (a, b)
    )
    yield Case(f"values from 2^-{spread} to 2^{spread}", Product(wide_a, wide_b))

    a, b, c = normal(PRIMES)
    a[0, -1], a[5, 0], a[-1, 3] = np.inf, np.nan, -np.inf
    b[-1, -1], b[0, 7], b[3, 9] = np.inf, np.nan, 0.0
    c[70, 70] = np.nan
    yield Case("Inf and NaN", Product(a, b, c, 1.0, 1.0))
