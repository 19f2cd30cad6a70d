"""Inputs that send tensor_split down each of its ways."""

import numpy as np

from gemm_ladder.study.check.accuracy import Product
from gemm_ladder.study.check.families import family_product


def _picking(shape, rows, reach):
    """These rows of A pick single entries of B, most of which lie far below their column's top."""
    a, b = family_product("normal", shape)[:2]
    a[rows] = np.eye(*a.shape, dtype=np.float32)[np.arange(len(a)) % shape.k][rows]
    return Product(a, np.ldexp(b, np.random.default_rng(0).integers(-reach, reach, b.shape)))


def _between_the_samples(shape):
    sampled = (2 * np.arange(16) + 1) * shape.m // 32 // 8
    return _picking(shape, ~np.isin(np.arange(shape.m) // 8, sampled), 40)


def _inf_meets_tiny(shape):
    a, b = family_product("normal", shape)[:2]
    a[::7, 5], b[5, ::2], b[5, ::3] = np.inf, -1e-44, 0
    return Product(a, b)


WAYS = {
    "fp16": lambda shape: family_product("normal", shape),
    "inf in fp16": _inf_meets_tiny,
    "repair": lambda shape: _picking(shape, [1], 40),
    "tf32 as foretold": lambda shape: family_product("scaled_along_k", shape),
    "tf32 after fp16": _between_the_samples,
    "plain after tf32": lambda shape: _picking(shape, slice(None), 120),
}


def laid_out(xp, product, layout):
    pairs = zip(product[:2], layout, strict=True)
    return [xp.asarray(x) if letter == "n" else xp.asarray(x.T.copy()).T for x, letter in pairs]


def with_doubts(shape, rows, every):
    """These rows of A have one huge entry, which meets a zero in one of so many columns of B."""
    a, b = family_product("normal", shape)[:2]
    a[rows, 0], b[0, ::every] = 2.0**45, 0
    return Product(a, b)
