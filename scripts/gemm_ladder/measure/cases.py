"""The small, awkward products that a kernel must get right before it is timed at any size."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from gemm_ladder.describe.shapes import Shape
from gemm_ladder.gpu.interface import Array
from gemm_ladder.measure.accuracy import Product

# Ragged in every dimension, and more than one tile of the largest in each.
PRIMES = Shape(131, 263, 67)
# Rows are whole quads, so that fast paths are taken, beside an edge that is not a whole tile.
QUADS = Shape(260, 136, 72)
LONGEST_EXACT = Shape(2, 3, 2**18)
ANY_SIZE = Shape(1, 1, 1)  # as the multiples that a kernel asks for

Values = Literal["integers", "normal", "other"]  # the first two have tighter bounds


class Case(NamedTuple):
    name: str
    product: Product
    values: Values = "other"
    offset: int = 0  # floats by which the matrices miss 16-byte alignment


def contract_cases(multiples: Shape = ANY_SIZE) -> Iterator[Case]:
    """Made on the host, because CuPy's conversions would flush the subnormals to zero.

    A kernel that takes only `multiples` gets each case at the next size that it takes.
    """
    rng = np.random.default_rng(0)

    def normal(shape: Shape) -> tuple[Array, Array, Array]:
        m, n, k = shape.rounded_up(multiples)
        a, b, c = (rng.standard_normal(size, np.float32) for size in ((m, k), (k, n), (m, n)))
        return a, b, c

    thin = (Shape(1, 1, 1), Shape(1, 257, 3), Shape(257, 1, 37), Shape(37, 5, 1))
    for shape in (*thin, PRIMES, QUADS, LONGEST_EXACT):
        m, n, k = shape.rounded_up(multiples)
        a, b = (rng.integers(-8, 9, size).astype(np.float32) for size in ((m, k), (k, n)))
        yield Case("integers", Product(a, b), "integers")

    a, b, c = normal(QUADS)
    yield Case("normal values", Product(a, b), "normal")
    yield Case("unaligned matrices", Product(a, b), "normal", offset=1)
    yield Case("alpha and beta", Product(a, b, c, -1.5, 0.75))

    a, b, c = normal(PRIMES)
    yield Case("alpha and beta", Product(a, b, c, 0.25, -2.0))
    yield Case("alpha = 0", Product(a * np.nan, b * np.nan, c, 0.0, 0.5))
    yield Case("alpha = beta = 0", Product(a * np.nan, b * np.nan, None, 0.0, 0.0))
    yield Case("subnormal inputs", Product(np.ldexp(a, -135), np.ldexp(b, 60)))
    yield Case("subnormal results", Product(np.ldexp(a, -70), np.ldexp(b, -70)))
    wide_a, wide_b = (np.ldexp(x, rng.integers(-40, 41, x.shape, np.int32)) for x in (a, b))
    yield Case("values from 2^-40 to 2^40", Product(wide_a, wide_b))

    a, b, c = normal(PRIMES)
    a[0, -1], a[5, 0], a[-1, 3] = np.inf, np.nan, -np.inf
    b[-1, -1], b[0, 7], b[3, 9] = np.inf, np.nan, 0.0
    c[70, 70] = np.nan
    yield Case("Inf and NaN", Product(a, b, c, 1.0, 1.0))
