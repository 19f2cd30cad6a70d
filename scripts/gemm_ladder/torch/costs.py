"""Whether a product is worth taking from PyTorch. Nothing is timed, so every run chooses alike."""

import math
import operator

from gemm_ladder.core.describe.cards import DriverFacts
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm

# What a call through Python may cost the host beyond one of PyTorch's: 20 us on a quiet host, and
# three times that on a busy one, where it matters most. A replay costs it no more than PyTorch's.
HOST_SECONDS = 60e-6
# A shape is planned only if it could gain so much: that takes 0.5 ms, which a model's layers share.
# A long side that is not round, such as a count of tokens, may be new in every step.
LEAST_GAIN_SECONDS, LEAST_GAIN_IF_CHANGING = 6e-6, 46e-6
# The estimates are good to about a tenth, so a smaller gain may be none.
WORTHWHILE_SHARE = 0.9

# Of the FP32 peak, by an SM's FP32 lanes. With 128, every load takes an FFMA's issue slot.
CUBLAS_SHARES = {64: 0.97, 128: 0.79}
# Of `cublas_terms` after the first. tests/fit_cublas.py fits them to the H100's stored times.
CUBLAS_WEIGHTS = (3.73, 1.23, 3.93, 1.42)
CUBLAS_TILE = 32  # the narrowest, unless a side is 1


def cublas_seconds(card: DriverFacts, gemm: StridedGemm, parts: int = 1) -> float:
    """cuBLAS as it is, a little on the fast side. An element has `parts` floats."""
    main_loop, *others = cublas_terms(card, gemm, parts)
    return main_loop + sum(map(operator.mul, CUBLAS_WEIGHTS, others), 0.0)


def cublas_terms(card: DriverFacts, gemm: StridedGemm, parts: int = 1) -> tuple[float, ...]:
    """In seconds: the main loop, the launch, the store of C, and two for splitting K."""
    m, n, k = gemm.shape
    depth = 0.0  # with a vector, cuBLAS runs at the roofline
    if min(m, n) > 1:
        m, n, depth = m + -m % CUBLAS_TILE, n + -n % CUBLAS_TILE, min(k / 512, 1)
    flops_per_second = CUBLAS_SHARES[card.fp32_lanes_per_sm] * card.fp32_tflops * 1e12
    arithmetic = 2 * parts**2 * gemm.batch * m * n * k / flops_per_second
    read, write = memory_seconds(card, gemm, parts)
    main_loop = math.hypot(arithmetic, read)
    return main_loop, 1e-6, write, 1e-6 * depth, math.sqrt(1e-6 * main_loop) * depth


def memory_seconds(card: DriverFacts, gemm: StridedGemm, parts: int) -> tuple[float, float]:
    """To read A and B, and to write C, at DRAM's peak. No kernel takes less than their sum."""
    m, n, k = gemm.shape
    element_seconds = 4 * parts / (card.dram_gbps * 1e9)
    read = m * k * (gemm.batch if gemm.a.batch else 1) + k * n * (gemm.batch if gemm.b.batch else 1)
    return read * element_seconds, gemm.batch * m * n * element_seconds


def least_gain_seconds(shape: Shape) -> float:
    is_round = all(side <= 64 or side % 16 == 0 for side in shape)
    return LEAST_GAIN_SECONDS if is_round else LEAST_GAIN_IF_CHANGING


def rough_side(side: int) -> int:
    """The longest that is as round, and the same when rounded up to three bits."""
    longest = side + -side % (1 << max(0, side.bit_length() - 3))
    return longest - (side % 16 != 0 and longest % 16 == 0)


def wins(our_seconds: float, their_seconds: float) -> bool:
    return our_seconds < WORTHWHILE_SHARE * their_seconds
