"""The types that kernels compute in. All that differs from one to the next is declared here."""

import math
from collections.abc import Callable
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from gemm_ladder.core.errors import unknown

BASELINE = "cublas"
LARGEST_FLOAT = (2 - 2.0**-23) * 2.0**127


class Bound(NamedTuple):
    """A floating-point type's accuracy contract, as docs/method.md states it."""

    elementwise: Callable[[int], float]  # by K: an output's error, over S
    normwise: Callable[[int], float]  # by K: the relative error on standard-normal input
    underflow: Callable[[int, complex], float]  # by K and alpha: what any output may be off by
    largest: float  # of a sum
    longest_exact_k: int  # up to which small integers multiply exactly
    # Where results are rounded to a narrower type than their sums: by this share, and up to this.
    last_rounding: float = 0.0
    largest_result: float = math.inf


def _summed_in_own_type(u: float, smallest: float, largest: float, parts: int = 1) -> Bound:
    """Each of a complex result's two parts is a real sum of 2 K terms."""
    return Bound(
        elementwise=lambda k: 2 * (parts * k + 16) * u,
        normwise=lambda k: (4 + math.sqrt(parts * k)) * u,
        underflow=lambda k, alpha: (abs(alpha) * parts * k + 1) * 2 * smallest,
        largest=largest,
        longest_exact_k=2**18 // parts,
    )


def _summed_in_fp32(h: float, smallest: float, largest: float) -> Bound:
    """Tensor cores truncate their sums, which doubles the error of each step."""
    return Bound(
        elementwise=lambda k: 4 * (k + 16) * 2.0**-24,
        normwise=lambda k: 0.6 * h if k <= 2**16 else math.inf,
        underflow=lambda k, alpha: smallest,
        largest=LARGEST_FLOAT,
        longest_exact_k=2**16,
        last_rounding=h,
        largest_result=largest,
    )


class Precision(NamedTuple):
    dtype: str  # of A, B and C
    sum_dtype: str
    element_bytes: int
    bound: Bound | None  # None where results must be exact
    # Bits that spoil whatever reads them: a signalling NaN, or for a minimum the least integer.
    poison: int
    baseline: str = ""  # the kernel that it is timed against; with none, CuPy's own code
    ladder: str = ""  # its rungs' folder in kernels/; with none, its kernels are among the basics
    min_compute_capability: str = "7.5"
    half: str = ""  # the struct of ptx_warp.cuh that its kernels know as `Half`
    profile_scale: int = 1  # of the profiled sizes, so that faster kernels too take several waves
    part_dtype: str = ""  # of a complex type's two parts, whose kernels serve it too

    @property
    def is_complex(self) -> bool:
        return bool(self.part_dtype)

    @property
    def real(self) -> "Precision":
        return PRECISIONS[self.part_dtype] if self.part_dtype else self

    @property
    def baseline_title(self) -> str:
        return "cuBLAS" if self.baseline else "CuPy"


FP32 = Precision(
    "float32",
    sum_dtype="float32",
    element_bytes=4,
    bound=_summed_in_own_type(2.0**-24, 2.0**-149, LARGEST_FLOAT),
    poison=0x7FA5A5A5,
    baseline=BASELINE,
    ladder="fp32",
)
BF16 = Precision(
    "bfloat16",
    sum_dtype="float32",
    element_bytes=2,
    bound=_summed_in_fp32(2.0**-8, 2.0**-133, (2 - 2.0**-7) * 2.0**127),
    poison=0x7FA5,
    baseline=BASELINE,
    ladder="bf16",
    min_compute_capability="8.0",
    half="Bf16",
    profile_scale=2,
)
FP16 = BF16._replace(
    dtype="float16",
    bound=_summed_in_fp32(2.0**-11, 2.0**-24, 65504.0),
    poison=0x7DA5,
    min_compute_capability="7.5",
    half="Fp16",
)
FP64 = Precision(
    "float64",
    sum_dtype="float64",
    element_bytes=8,
    bound=_summed_in_own_type(2.0**-53, 2.0**-1074, (2 - 2.0**-52) * 2.0**1023),
    poison=0x7FF4A5A5A5A5A5A5,
)
INT32 = Precision("int32", sum_dtype="int32", element_bytes=4, bound=None, poison=-(2**31))
COMPLEX64 = Precision(
    "complex64",
    sum_dtype="complex64",
    element_bytes=8,
    bound=_summed_in_own_type(2.0**-24, 2.0**-149, LARGEST_FLOAT, parts=2),
    poison=FP32.poison << 32 | FP32.poison,
    baseline=BASELINE,
    part_dtype=FP32.dtype,
)

PRECISIONS = {each.dtype: each for each in (FP32, BF16, FP16, FP64, INT32, COMPLEX64)}


def _known(dtype: str) -> str:
    if dtype not in PRECISIONS:
        raise unknown("dtype", dtype, PRECISIONS)
    return dtype


DType = Annotated[str, AfterValidator(_known)]
