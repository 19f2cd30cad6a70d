"""The small, awkward products that a kernel must get right before it is timed at any size."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gemm_ladder.core.describe.precisions import FP32, PRECISIONS, Precision
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.check.accuracy import Product
from gemm_ladder.study.check.comparison import Values

# Ragged in every dimension, and more than one tile of the largest in each.
PRIMES = Shape(131, 263, 67)
# Rows are whole float4s, so that fast paths are taken, beside an edge that is not a whole tile.
ALIGNED_ROWS = Shape(260, 136, 72)
LONGEST_EXACT = Shape(2, 3, 2**18)
THIN = (Shape(1, 1, 1), Shape(1, 257, 3), Shape(257, 1, 37), Shape(37, 5, 1))
ANY_SIZE = Shape(1, 1, 1)  # as the multiples that a kernel asks for
INF_AND_NAN = "Inf and NaN"


class Case(NamedTuple):
    name: str
    product: Product
    values: Values = "other"
    offset: int = 0  # elements by which the matrices miss 16-byte alignment


def whole_range(rng: np.random.Generator, *size: int) -> Array:
    return rng.integers(-(2**31), 2**31, size, np.int32)


def widely_scaled(rng: np.random.Generator, matrix: Array, reach: int) -> Array:
    return np.ldexp(matrix, rng.integers(-reach, reach + 1, matrix.shape, np.int32))


@lru_cache(maxsize=len(PRECISIONS))
def contract_cases(multiples: Shape = ANY_SIZE, precision: Precision = FP32) -> tuple[Case, ...]:
    """Made on the host, because CuPy's conversions would flush the subnormals to zero.

    A kernel that takes only `multiples` gets each case at the next size that it takes.
    """
    rng = np.random.default_rng(0)
    cases = _float_cases(rng, multiples, precision) if precision.bound else _int32_cases(rng)
    return tuple(_viewed_as(precision.dtype, case) for case in cases)


def _viewed_as(dtype: str, case: Case) -> Case:
    """A complex case is made as a real one, with twice the columns."""
    a, b, c0 = (None if matrix is None else matrix.view(dtype) for matrix in case.product[:3])
    return case._replace(product=case.product._replace(a=a, b=b, c0=c0))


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
    import ml_dtypes  # here, since it takes half a second and the report needs none of it

    assert precision.bound
    dtype, parts = np.dtype(precision.real.dtype), 1 + precision.is_complex
    imaginary, mixed = (1j, 1 - 2j) if precision.is_complex else (1, 1)
    limits = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    lowest = limits.minexp  # of a number that is not subnormal
    # Exponents that leave a narrow type some of its digits, and some of its range.
    below, small = min(9, limits.nmant // 2), lowest // 2 - min(7, limits.nmant // 3)
    large, spread = min(60, limits.maxexp - 6), min(40, limits.maxexp // 3)
    longest = LONGEST_EXACT._replace(k=precision.bound.longest_exact_k)

    def sizes(shape: Shape) -> list[tuple[int, int]]:
        m, n, k = shape.rounded_up(multiples)
        return [(m, parts * k), (k, parts * n), (m, parts * n)]

    def normal(shape: Shape) -> list[Array]:
        drawn = np.dtype(precision.real.sum_dtype)
        return [rng.standard_normal(size, drawn).astype(dtype) for size in sizes(shape)]

    for shape in (*THIN, PRIMES, ALIGNED_ROWS, longest):
        a, b = (rng.integers(-8, 9, size).astype(dtype) for size in sizes(shape)[:2])
        yield Case("integers", Product(a, b), "integers")

    a, b, c = normal(ALIGNED_ROWS)
    yield Case("normal values", Product(a, b), "normal")
    yield Case("unaligned matrices", Product(a, b), "normal", offset=1)
    yield Case("alpha and beta", Product(a, b, c, -1.5 * imaginary, 0.75 * imaginary))

    a, b, c = normal(PRIMES)
    yield Case("alpha and beta", Product(a, b, c, 0.25 * mixed, -2.0 * mixed))
    spoiled = np.full_like(a, np.nan), np.full_like(b, np.nan)
    yield Case("alpha = 0", Product(*spoiled, c, 0.0, 0.5 * mixed))
    yield Case("alpha = beta = 0", Product(*spoiled, None, 0.0, 0.0))
    yield Case("subnormal inputs", Product(np.ldexp(a, lowest - below), np.ldexp(b, large)))
    yield Case("subnormal results", Product(*(np.ldexp(x, small) for x in (a, b))))
    wide_a, wide_b = (widely_scaled(rng, matrix, spread) for matrix in (a, b))
    yield Case(f"values from 2^-{spread} to 2^{spread}", Product(wide_a, wide_b))

    a, b, c = normal(PRIMES)
    a[0, -1], a[5, 0], a[-1, 3] = np.inf, np.nan, -np.inf
    b[-1, -1], b[0, 7], b[3, 9] = np.inf, np.nan, 0.0
    c[70, 70] = np.nan
    yield Case(INF_AND_NAN, Product(a, b, c, 1.0, 1.0))
