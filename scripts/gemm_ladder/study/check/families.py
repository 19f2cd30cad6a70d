"""Families of input that are hard on a kernel which does not work in plain FP32."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.check.accuracy import HOST, Arrays, Product

Pair = tuple[Array, Array]
# Each makes its A and B out of standard-normal ones.
Family = Callable[[Generator, Array, Array], Pair]


def _exponents(rng: Generator, *shape: int, reach: int = 40) -> Array:
    return rng.integers(0, 2 * reach + 1, shape, np.int32) - reach


def _scaled_lines(rng: Generator, a: Array, b: Array) -> Pair:
    return np.ldexp(a, _exponents(rng, len(a), 1)), np.ldexp(b, _exponents(rng, b.shape[1]))


def _scaled_along_k(rng: Generator, a: Array, b: Array, reach: int = 40) -> Pair:
    """Every product is ordinary, but none of its factors is."""
    exponents = _exponents(rng, len(b), reach=reach)
    return np.ldexp(a, exponents), np.ldexp(b, -exponents[:, None])


def _identity_times_wide(rng: Generator, a: Array, b: Array, reach: int = 40) -> Pair:
    a.fill(0)
    np.fill_diagonal(a, 1)
    return a, np.ldexp(b, _exponents(rng, *b.shape, reach=reach))


def _cancelling(rng: Generator, a: Array, b: Array) -> Pair:
    """The second half of each sum takes back all but a ten-thousandth of the first."""
    half = len(b) // 2
    a[:, half : 2 * half] = a[:, :half]
    b[half : 2 * half] = b[half : 2 * half] * 1e-4 - b[:half]
    return a, b


def _sparse(rng: Generator, matrix: Array) -> Array:
    return matrix * (rng.random(matrix.shape, np.float32) < 0.01)


def _zero_lines(rng: Generator, a: Array, b: Array) -> Pair:
    a[::3], b[:, ::5] = 0, 0
    return a, b


def _inf_and_nan(rng: Generator, a: Array, b: Array) -> Pair:
    for matrix in (a, b):
        places = rng.integers(0, matrix.size, 3).tolist()
        for place, value in zip(places, (np.inf, -np.inf, np.nan), strict=True):
            matrix.flat[place] = value
    return a, b


FAMILIES: dict[str, Family] = {
    "normal": lambda rng, a, b: (a, b),
    "scaled_lines": _scaled_lines,
    "scaled_along_k": _scaled_along_k,
    "identity_times_wide": _identity_times_wide,
    "full_range": partial(_identity_times_wide, reach=120),
    "full_range_along_k": partial(_scaled_along_k, reach=120),
    "log_normal": lambda rng, a, b: (np.exp(2 * a), np.exp(2 * b)),
    "signed_heavy_tails": lambda rng, a, b: (np.sinh(3 * a), np.sinh(3 * b)),
    "all_positive": lambda rng, a, b: (abs(a), abs(b)),
    "cancelling": _cancelling,
    "sparse": lambda rng, a, b: (_sparse(rng, a), _sparse(rng, b)),
    "subnormal": lambda rng, a, b: (np.ldexp(a, -130), np.ldexp(b, 30)),
    "near_1e30": lambda rng, a, b: (a * 1e30, b),
    "zero_lines": _zero_lines,
    "inf_and_nan": _inf_and_nan,
}


def family_product(name: str, shape: Shape, seed: int = 0, arrays: Arrays = HOST) -> Product:
    """Worked out in float64, since CuPy's float32 arithmetic flushes subnormals to zero."""
    rng, (m, n, k) = arrays.xp.random.default_rng(seed), shape
    a, b = (arrays.widen(rng.standard_normal(sides, np.float32)) for sides in ((m, k), (k, n)))
    a, b = map(arrays.narrow, FAMILIES[name](rng, a, b))
    return Product(a, b)
