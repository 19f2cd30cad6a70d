"""The fast, inexact reference: cuBLAS's SGEMM with TF32 allowed."""

from gemm_ladder.launcher import Cublas, MathMode, Multiply, Program


def prepare(program: Program) -> Multiply:
    return Cublas(MathMode.TF32).sgemm
