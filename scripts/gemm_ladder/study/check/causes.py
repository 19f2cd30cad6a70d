"""The likely cause of a wrong product, from what a corner of it looks like."""

import numpy as np

from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.check.accuracy import Arrays

LIKELY = ". Likely cause: "
CORNER = 8
CLOSE = 0.05  # a relative error that rounding alone could give
TF32_ERRORS = (5e-5, 2e-3)
LARGEST_TILE = Shape(256, 256, 64)


def likely_cause(
    arrays: Arrays, kernel: Kernel, a: Array, b: Array, c: Array, rel_error: float
) -> str:
    """The end of a sentence that says what is wrong, or nothing."""
    (m, n), k = c.shape, len(b)

    def error(left: Array, right: Array, result: Array) -> float:
        parts = left[:CORNER], right[:, :CORNER], result[:CORNER, :CORNER]
        x, y, z = (arrays.to_host(arrays.widen(part)) for part in parts)
        with np.errstate(all="ignore"):
            return float(np.linalg.norm(z - x @ y) / np.linalg.norm(x @ y))

    def gives(*operands: Array) -> bool:
        return error(*operands) < CLOSE

    def flipped(matrix: Array) -> Array:
        return matrix.reshape(matrix.shape[::-1]).T

    precision, described = kernel.precision, kernel.description
    spread_evenly = 0.3 * rel_error < error(a, b, c) < 3 * rel_error
    if not described.inexact and spread_evenly and TF32_ERRORS[0] < rel_error < CLOSE:
        if precision.dtype != precision.sum_dtype:
            return f"{LIKELY}it sums in half precision. --inexact times it as such"
        if precision.dtype == "float32" and rel_error < TF32_ERRORS[1]:
            return (
                f"{LIKELY}it rounds to TF32, as Triton's dot does by default, or to FP16. "
                "--inexact times it as such"
            )
    if not gives(a, b, c):
        if gives(flipped(a), flipped(b), flipped(c)):
            if described.column_major:
                return f"{LIKELY}it is row-major. Leave out --column-major"
            return f"{LIKELY}it is column-major. Say so with --column-major"
        names = "BA" if described.column_major else "AB"
        for name, operands in (
            (names[1], (a, flipped(b), c)),
            (names[0], (flipped(a), b, c)),
            ("C", (a, b, flipped(c))),
        ):
            if gives(*operands):
                return f"{LIKELY}it takes {name} transposed, and all three must have one layout"
    if cause := cause_in_size(Shape(m, n, k), kernel):
        return cause
    return f"{LIKELY}it wrote nothing, so look at its launch" if rel_error == 1 else ""


def cause_in_size(shape: Shape, kernel: Kernel) -> str:
    whole = shape.rounded_up(LARGEST_TILE)
    if shape == whole or kernel.description.multiple_of:
        return ""
    return (
        f"{LIKELY}the size is not whole tiles. Try {whole}, or say what it needs with --multiple-of"
    )
