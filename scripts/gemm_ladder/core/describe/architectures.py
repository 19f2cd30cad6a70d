"""What a compute capability fixes, for every card that has it.

The limits are those of NVIDIA's libcu++ (cuda/__device/arch_traits.h), the names and lanes those of
its CUDA samples (Common/helper_cuda.h). The tensor ratios follow from the files in config/gpus.
"""

from functools import cache
from typing import NamedTuple


class Architecture(NamedTuple):
    name: str
    threads_per_sm: int
    blocks_per_sm: int
    shared_kib_per_sm: int
    fp32_lanes_per_sm: int
    # The tensor cores' FP16 rate with FP32 sums, over the FP32 rate, with the instructions that our
    # kernels use. It is that of the best cards: a GeForce has half.
    tensor_ratio: float
    shared_bytes_per_clock: int = 128  # that an SM's shared memory serves
    shared_bytes_reserved: int = 1024  # of each block, which the system keeps for itself
    shared_bytes_unit: int = 128  # in which a block's is allocated


ARCHITECTURES = {
    75: Architecture("Turing", 1024, 16, 64, 64, 8, 64, 0, 256),
    80: Architecture("Ampere", 2048, 32, 164, 64, 16),
    86: Architecture("Ampere", 1536, 16, 100, 128, 4),
    89: Architecture("Ada Lovelace", 1536, 24, 100, 128, 4),
    # 16 a clock, but Hopper's tensor cores are rated at a lower clock than its FP32 lanes.
    90: Architecture("Hopper", 2048, 32, 228, 128, 14.8),
    # Its 32 need tcgen05. Until a card is measured, mma.sync is taken to do what an A100's SM does.
    100: Architecture("Blackwell", 2048, 32, 228, 128, 8),
    120: Architecture("Blackwell", 1536, 24, 100, 128, 4),
}


@cache
def architecture_like(sm: int) -> Architecture:
    """Its own, or the nearest below: sm_103 computes as sm_100 does. Its limits may differ."""
    return ARCHITECTURES[max((known for known in ARCHITECTURES if known <= sm), default=75)]
