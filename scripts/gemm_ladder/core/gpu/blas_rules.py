"""Gives BLAS's rules to code that may lack them. Serves CuPy and NumPy alike."""

from typing import Any

from gemm_ladder.core.gpu.interface import Array, Compute, Multiply


def as_blas(xp: Any, bare: Compute, scales: bool) -> Multiply:
    """`bare` never meets K = 0, nor an old C when beta is 0. It may return its result."""

    def multiply(a: Array, b: Array, c: Array, alpha: float, beta: float) -> None:
        if not beta:
            c.fill(0)
        if not a.size:
            c *= c.dtype.type(beta)
        elif scales or (alpha, beta) == (1, 0):
            if (returned := bare(a, b, c, alpha, beta)) is not None:
                c[...] = returned
        else:
            multiply(a, b, product := xp.empty_like(c), 1.0, 0.0)
            wide = xp.dtype("float32") if c.itemsize < 4 else c.dtype
            c[...] = wide.type(alpha) * product.astype(wide) + wide.type(beta) * c.astype(wide)

    return multiply
