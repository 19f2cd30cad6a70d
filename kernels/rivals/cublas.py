"""The baseline: cuBLAS's SGEMM with no TF32 and no emulation."""

from gemm_ladder.launcher import Cublas, Multiply, Program, true_fp32_mode


def prepare(program: Program) -> Multiply:
    return Cublas(true_fp32_mode()).sgemm
