"""The corner cases that code as its author wrote it may fail, and still be timed."""

import math
from collections.abc import Iterator

import numpy as np

from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.check.accuracy import Product
from gemm_ladder.study.check.cases import ALIGNED_ROWS, PRIMES, Case, contract_cases

WHOLE_TILES = 512  # for any likely tile, and no smaller than a case of the contract
OTHER_SIZES = "other sizes"
READS_C = "a C that holds NaN when beta is 0"


def corner_cases(kernel: Kernel) -> dict[str, list[Case]]:
    """By what they try. Each tries one thing, so all but those of shape are whole square tiles."""
    side = math.lcm(WHOLE_TILES, *kernel.multiples)
    rng, cube = np.random.default_rng(0), Shape(side, side, side)

    def integers(name: str, *shapes: Shape) -> Iterator[Case]:
        for m, n, k in (shape.rounded_up(kernel.multiples) for shape in shapes):
            a, b = (rng.integers(-8, 9, size) for size in ((m, k), (k, n)))
            dtype = kernel.precision.dtype
            yield Case(name, Product(a.astype(dtype), b.astype(dtype)), "integers")

    cases = [
        *integers(OTHER_SIZES, cube),
        *integers(READS_C, cube),
        *integers("matrices that are not square", Shape(2 * side, side, 3 * side)),
        *integers("sizes that are not whole tiles", PRIMES, ALIGNED_ROWS, Shape(37, 5, 3)),
        *_of_the_contract(kernel, side),
    ]
    return {name: [c for c in cases if c.name == name] for name in (c.name for c in cases)}


def _of_the_contract(kernel: Kernel, side: int) -> Iterator[Case]:
    def padded(matrix: Array | None) -> Array | None:
        if matrix is None:
            return None
        whole = np.zeros((side, side), matrix.dtype)
        whole[: len(matrix), : matrix.shape[1]] = matrix
        return whole

    described = kernel.description
    for case in contract_cases(precision=kernel.precision):
        a, b, c, alpha, beta = case.product
        if case.name in ("integers", "normal values") or (case.offset and described.multiple_of):
            continue
        if described.inexact and case.values == "other":
            continue
        if not described.scales and alpha not in (0, 1):
            continue
        product = Product(padded(a), padded(b), padded(c), alpha, beta)
        if not described.scales:
            product = Product(*product[:2])
        if not alpha:
            product = product._replace(a=product.a[:, :0], b=product.b[:0])
        yield case._replace(name=case.name if alpha else "K = 0", product=product)
