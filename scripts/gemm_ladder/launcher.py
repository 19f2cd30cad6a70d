"""All that a kernel's launcher imports. These names are stable: docs/kernels.md explains them."""

from gemm_ladder.compile.resources import resident_blocks
from gemm_ladder.describe.cards import DriverFacts
from gemm_ladder.describe.kernels import WORTHWHILE_TENSOR_CEILING, Kernel, cdiv
from gemm_ladder.describe.shapes import Shape
from gemm_ladder.describe.strided import Plan, StridedGemm, Strides
from gemm_ladder.gpu.choice import Card
from gemm_ladder.gpu.cublas import Cublas, MathMode, true_fp32_mode
from gemm_ladder.gpu.gemm_struct import plan_of
from gemm_ladder.gpu.interface import Array, Compute, Multiply, Probe
from gemm_ladder.gpu.program import Chain, Program
from gemm_ladder.gpu.tensor_maps import Stack, tensor_map

__all__ = [
    "WORTHWHILE_TENSOR_CEILING",
    "Array",
    "Card",
    "Chain",
    "Compute",
    "Cublas",
    "DriverFacts",
    "Kernel",
    "MathMode",
    "Multiply",
    "Plan",
    "Probe",
    "Program",
    "Shape",
    "Stack",
    "StridedGemm",
    "Strides",
    "cdiv",
    "plan_of",
    "resident_blocks",
    "tensor_map",
    "true_fp32_mode",
]
