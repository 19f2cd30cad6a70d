"""Whether a product is worth taking from PyTorch. Each doubt is settled in PyTorch's favour."""

from gemm_ladder.core.describe.cards import DriverFacts
from gemm_ladder.core.describe.strided import StridedGemm

# What a call through Python may cost the host beyond one of PyTorch's: 20 us on a quiet host, and
# three times that on a busy one, where it matters most. A graph's replay costs it nothing.
HOST_SECONDS = 60e-6
REPLAY_SECONDS = 6e-6  # the same, for a call that shortcut.cpp replays
# The estimates are good to about a tenth, so a smaller gain may be none.
WORTHWHILE_SHARE = 0.9

CUBLAS_LAUNCH_SECONDS = 4e-6
# Of the FP32 peak, by an SM's FP32 lanes. With 128, every load takes an FFMA's issue slot.
CUBLAS_SHARES = {64: 0.97, 128: 0.79}


def cublas_seconds(card: DriverFacts, gemm: StridedGemm, parts: int = 1) -> float:
    """cuBLAS at its best: a roofline for the main loop, and then the store of C."""
    flops_per_second = CUBLAS_SHARES[card.fp32_lanes_per_sm] * card.fp32_tflops * 1e12
    read, write = _memory_seconds(card, gemm, parts)
    main_loop = max(parts**2 * gemm.batch * gemm.shape.flops / flops_per_second, read)
    return CUBLAS_LAUNCH_SECONDS + main_loop + write


def least_seconds(card: DriverFacts, gemm: StridedGemm, parts: int) -> float:
    """That any kernel takes."""
    return sum(_memory_seconds(card, gemm, parts))


def _memory_seconds(card: DriverFacts, gemm: StridedGemm, parts: int) -> tuple[float, float]:
    """To read A and B, and to write C, at DRAM's peak. An element has `parts` floats."""
    m, n, k = gemm.shape
    element_seconds = 4 * parts / (card.dram_gbps * 1e9)
    read = m * k * (gemm.batch if gemm.a.batch else 1) + k * n * (gemm.batch if gemm.b.batch else 1)
    return read * element_seconds, gemm.batch * m * n * element_seconds


def wins(ours: float, theirs: float, capturing: bool, host_seconds: float = HOST_SECONDS) -> bool:
    """In seconds. The host's time is added in full, as if the card waited for it."""
    return ours + (0 if capturing else host_seconds) < WORTHWHILE_SHARE * theirs
