"""The baseline: cuBLAS's GEMM with no TF32 and no emulation."""

from functools import cache

from gemm_ladder.launcher import Cublas, Plan, Program, StridedGemm, true_fp32_mode


def plan(program: Program, gemm: StridedGemm) -> Plan:
    return _handle(program).plan(gemm)


@cache
def _handle(program: Program) -> Cublas:
    return Cublas(true_fp32_mode(), program.kernel.precision.dtype)
