"""Starts minimum.cu: one thread that sets the result, and the grid that lowers it."""

import struct
from functools import lru_cache

from gemm_ladder.launcher import Array, Chain, Compute, Program, Shape

PROBLEM = struct.Struct("q 2P")  # mirrors minimum.cu


def prepare(program: Program) -> Compute:
    @lru_cache(maxsize=1024)
    def chain_for(length: int) -> Chain:
        (blocks,) = program.kernel.grid("minimum", Shape(length, 1, 1))
        return program.chain([("start", 1), ("minimum", blocks)])

    def minimum(x: Array, result: Array) -> None:
        chain_for(x.size)(PROBLEM.pack(x.size, x.data.ptr, result.data.ptr))

    return minimum
