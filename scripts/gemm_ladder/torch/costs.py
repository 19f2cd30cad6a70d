"""Whether a product is worth taking from PyTorch. Each doubt is settled in PyTorch's favour."""

from gemm_ladder.core.describe.cards import DriverFacts
from gemm_ladder.core.describe.strided import StridedGemm

# What a call of ours may cost the host beyond one of PyTorch's: 20 us on a quiet host, and three
# times that or more on a busy one, where it matters most. A graph's replay costs it nothing.
HOST_SECONDS = 60e-6
# The estimates are good to about a tenth, so a smaller gain may be none.
WORTHWHILE_SHARE = 0.9

CUBLAS_LAUNCH_SECONDS = 4e-6
# Of the FP32 peak, by an SM's FP32 lanes. With 128, every load takes an FFMA's issue slot.
CUBLAS_SHARES = {64: 0.97, 128: 0.79}


def cublas_seconds(card: DriverFacts, gemm: StridedGemm) -> float:
    """cuBLAS at its best: a roofline for the main loop, and then the store of C."""
    m, n, k = gemm.shape
    flops_per_second = CUBLAS_SHARES[card.fp32_lanes_per_sm] * card.fp32_tflops * 1e12
    element_seconds = 4 / (card.dram_gbps * 1e9)
    read = m * k * (gemm.batch if gemm.a.batch else 1) + k * n * (gemm.batch if gemm.b.batch else 1)
    main_loop = max(gemm.batch * gemm.shape.flops / flops_per_second, read * element_seconds)
    return CUBLAS_LAUNCH_SECONDS + main_loop + gemm.batch * m * n * element_seconds


def wins(our_seconds: float, their_seconds: float, capturing: bool) -> bool:
    """The host's time is added in full, as if the card waited for it."""
    return our_seconds + (0 if capturing else HOST_SECONDS) < WORTHWHILE_SHARE * their_seconds
