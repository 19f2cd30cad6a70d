"""The types that kernels compute in. All that differs from one to the next is declared here."""

import math
from collections.abc import Callable
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from gemm_ladder.errors import unknown

BASELINE = "cublas"


class Bound(NamedTuple):
    """A floating-point type's accuracy contract, as docs/method.md states it."""

    elementwise: Callable[[int], float]  # by K: an output's error, over S
    normwise: Callable[[int], float]  # by K: the relative error on standard-normal input
    smallest: float  # subnormal
    largest: float
    longest_exact_k: int  # up to which small integers multiply exactly


def _summed_in_own_type(u: float, smallest: float, largest: float) -> Bound:
    return Bound(
        lambda k: 2 * (k + 16) * u, lambda k: (4 + math.sqrt(k)) * u, smallest, largest, 2**18
    )


class Precision(NamedTuple):
    dtype: str  # of A, B and C
    sum_dtype: str
    element_bytes: int
    bound: Bound | None  # None where results must be exact
    # Bits that spoil whatever reads them: a signalling NaN, or for a minimum the least integer.
    poison: int
    baseline: str = ""  # the kernel that it is timed against; with none, CuPy's own code
    peak: str = ""  # the key of a card's datasheet that limits it
    ladder: str = ""  # its rungs' folder in kernels/; with none, its kernels are among the basics

    @property
    def baseline_title(self) -> str:
        return "cuBLAS" if self.baseline else "CuPy"


FP32 = Precision(
    "float32",
    sum_dtype="float32",
    element_bytes=4,
    bound=_summed_in_own_type(2.0**-24, 2.0**-149, (2 - 2.0**-23) * 2.0**127),
    poison=0x7FA5A5A5,
    baseline=BASELINE,
    peak="fp32_tflops",
    ladder="fp32",
)
FP64 = Precision(
    "float64",
    sum_dtype="float64",
    element_bytes=8,
    bound=_summed_in_own_type(2.0**-53, 2.0**-1074, (2 - 2.0**-52) * 2.0**1023),
    poison=0x7FF4A5A5A5A5A5A5,
)
INT32 = Precision("int32", sum_dtype="int32", element_bytes=4, bound=None, poison=-(2**31))

PRECISIONS = {precision.dtype: precision for precision in (FP32, FP64, INT32)}


def _known(dtype: str) -> str:
    if dtype not in PRECISIONS:
        raise unknown("dtype", dtype, PRECISIONS)
    return dtype


DType = Annotated[str, AfterValidator(_known)]
