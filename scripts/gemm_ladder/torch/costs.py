"""Whether a product is worth taking from PyTorch. Nothing is timed, so every run chooses alike."""

import math
import operator

from gemm_ladder.core.describe.cards import DriverFacts
from gemm_ladder.core.describe.strided import StridedGemm

# What a call through Python may cost the host beyond one of PyTorch's: 20 us on a quiet host, and
# three times that on a busy one, where it matters most. A graph's replay costs it nothing.
HOST_SECONDS = 60e-6
REPLAY_SECONDS = 6e-6  # the same, for a call that shortcut.cpp replays
PLANNING_SECONDS = 40e-6  # a new shape's planning, shared by the layers of a model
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
    read, write = _memory_seconds(card, gemm, parts)
    main_loop = math.hypot(arithmetic, read)
    return main_loop, 1e-6, write, 1e-6 * depth, math.sqrt(1e-6 * main_loop) * depth


def least_seconds(card: DriverFacts, gemm: StridedGemm, parts: int) -> float:
    """That any kernel takes."""
    return sum(_memory_seconds(card, gemm, parts))


def _memory_seconds(card: DriverFacts, gemm: StridedGemm, parts: int) -> tuple[float, float]:
    """To read A and B, and to write C, at DRAM's peak."""
    m, n, k = gemm.shape
    element_seconds = 4 * parts / (card.dram_gbps * 1e9)
    read = m * k * (gemm.batch if gemm.a.batch else 1) + k * n * (gemm.batch if gemm.b.batch else 1)
    return read * element_seconds, gemm.batch * m * n * element_seconds


def planning_seconds(gemm: StridedGemm) -> float:
    """A long side that is not round, such as a count of tokens, may be new in every step."""
    return 0 if all(side <= 64 or side % 16 == 0 for side in gemm.shape) else PLANNING_SECONDS


def rough_side(side: int) -> int:
    """The longest that is as round, and the same when rounded up to three bits."""
    longest = side + -side % (1 << max(0, side.bit_length() - 3))
    return longest - (side % 16 != 0 and longest % 16 == 0)


def wins(ours: float, theirs: float, capturing: bool, host_seconds: float = HOST_SECONDS) -> bool:
    """In seconds. The host's time is added in full, as if the card waited for it."""
    return ours + (0 if capturing else host_seconds) < WORTHWHILE_SHARE * theirs
