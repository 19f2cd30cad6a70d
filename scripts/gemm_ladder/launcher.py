"""All that a kernel's launcher imports. These names are stable: docs/kernels.md explains them."""

from gemm_ladder.core.describe.cards import Card, DriverFacts
from gemm_ladder.core.describe.kernels import WORTHWHILE_TENSOR_CEILING, Kernel, cdiv
from gemm_ladder.core.describe.occupancy import resident_blocks
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import Plan, StridedGemm, Strides
from gemm_ladder.core.gpu.cublas import Cublas, MathMode, true_fp32_mode
from gemm_ladder.core.gpu.interface import Array, Compute, Multiply, Probe
from gemm_ladder.core.gpu.launches import Given, Launches, Map
from gemm_ladder.core.gpu.program import Chain, Program, plan_of
from gemm_ladder.core.gpu.tensor_maps import Stack, tensor_map

__all__ = [
    "WORTHWHILE_TENSOR_CEILING",
    "Array",
    "Card",
    "Chain",
    "Compute",
    "Cublas",
    "DriverFacts",
    "Given",
    "Kernel",
    "Launches",
    "Map",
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
