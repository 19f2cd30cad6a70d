"""Plans a call of thin.cu: the shape of a block, and how far K is split to fill the card."""

import math
import struct
from typing import NamedTuple

from gemm_ladder.launcher import (
    Card,
    DriverFacts,
    Kernel,
    Plan,
    Program,
    StridedGemm,
    cdiv,
    plan_of,
)

FIELDS = struct.Struct("q 5I 3I")  # mirrors thin.cu
DEPTHS, STAGED_FLOATS = (4, 8, 16, 32), 1024
IN_FLIGHT = {1: 4, 2: 2, 4: 1, 8: 1}  # by the vectors of a block; more would spill
BLOCKS_PER_SM = 2
LAUNCH_CYCLES = 2000
SETUP_INSTRUCTIONS, ROW_INSTRUCTIONS = 500, 10  # of a warp of shallow.cuh, beside its FMAs
CYCLES_PER_INSTRUCTION = 1.55  # as measured on an H100, on the shapes of fit_costs.py


class Shallow(NamedTuple):
    """How the warps of shallow.cuh are laid over C."""

    depth: int
    thread_n: int
    lanes_across: int
    down: int
    across: int

    @classmethod
    def of(cls, gemm: StridedGemm) -> "Shallow":
        depth = next(each for each in DEPTHS if each >= gemm.k)
        thread_n = 2 if depth >= 8 and gemm.n >= 32 else 1  # which halves the loads of A
        lanes = min(32, cdiv(gemm.n, thread_n))
        down, across = cdiv(gemm.m, STAGED_FLOATS // depth), cdiv(gemm.n, lanes * thread_n)
        return cls(depth, thread_n, lanes, down, across)


def plan(program: Program, gemm: StridedGemm) -> Plan:
    if _shallow_seconds(program.card, gemm) >= _vectors_seconds(program.card, gemm):
        return _plan_vectors(program, gemm)
    laid = Shallow.of(gemm)
    blocks = cdiv(gemm.batch * laid.down * laid.across, program.parameters["shallow_warps"])
    launches, fields = [("multiply_shallow", blocks)], FIELDS.pack(*[0] * 6, *laid[2:])
    return plan_of(program, gemm, launches, 0, fields, depth=laid.depth, thread_n=laid.thread_n)


def _plan_vectors(program: Program, gemm: StridedGemm) -> Plan:
    # A lone vector without gaps is K-major, however it was described.
    if gemm.m == 1 and gemm.a.col == 1:
        gemm = gemm._replace(a=gemm.a._replace(row=0))
    if gemm.n == 1 and gemm.b.row == 1:
        gemm = gemm._replace(b=gemm.b._replace(col=0))
    threads, sm_count = program.parameters["threads"], program.card.sm_count
    slots = BLOCKS_PER_SM * sm_count
    in_b = gemm.n < gemm.m
    few, big = sorted((gemm.m, gemm.n))
    k_major = not gemm.a.is_transposed if in_b else gemm.b.is_transposed
    vectors = next((count for count in IN_FLIGHT if count >= few), max(IN_FLIGHT))
    stacked = gemm.batch * cdiv(few, vectors)

    # From the narrowest block that reads whole cache lines, widen while threads would have no K
    # to work on, or while blocks are plenty.
    together = min(8, 1 << (cdiv(gemm.k, 4) - 1).bit_length()) if k_major else 1
    across, widest = (1 if big <= 4 else max(2, vectors)) if k_major else 8, threads // together
    while across < widest and 4 * across < big:
        is_idle = 4 * IN_FLIGHT[vectors] * threads // across > gemm.k
        if not is_idle and stacked * big < 8 * across * 8 * slots:
            break
        across *= 2

    blocks, pass_k = stacked * cdiv(big, 4 * across), 4 * IN_FLIGHT[vectors] * threads // across
    passes = max(1, cdiv(gemm.k, pass_k))
    wanted = 1 if blocks > 0.9 * sm_count else slots // blocks  # else a second launch does not pay
    split_k = cdiv(passes, max(1, min(wanted, passes // 2))) * pass_k
    splits = max(1, cdiv(gemm.k, split_k))
    launches, outputs = [("multiply", blocks * splits)], gemm.batch * few * big
    if splits > 1:
        launches.append(("reduce", cdiv(outputs, threads)))
    fields = FIELDS.pack(
        split_k, splits, across, together, cdiv(big, 4 * across), cdiv(few, vectors), 0, 0, 0
    )
    build = {"vectors": vectors, "in_flight": IN_FLIGHT[vectors], "vectors_in_b": int(in_b)}
    return plan_of(program, gemm, launches, 4 * outputs * splits * (splits > 1), fields, **build)


def estimate_seconds(kernel: Kernel, card: Card, gemm: StridedGemm) -> float:
    return min(_vectors_seconds(card.facts, gemm), _shallow_seconds(card.facts, gemm))


def _vectors_seconds(card: DriverFacts, gemm: StridedGemm) -> float:
    """It is right at any shape, but with more vectors it reads the big operand again and again."""
    few = min(gemm.m, gemm.n)
    if few > max(IN_FLIGHT) or gemm.k < 16 * (few - 1):  # a short K leaves its threads idle
        return math.inf
    return _seconds(card, gemm, 0)


def _shallow_seconds(card: DriverFacts, gemm: StridedGemm) -> float:
    if gemm.k > max(DEPTHS):
        return math.inf
    laid = Shallow.of(gemm)
    rows = cdiv(min(gemm.m, STAGED_FLOATS // laid.depth), 32 // laid.lanes_across)
    instructions = SETUP_INSTRUCTIONS + rows * (laid.depth * laid.thread_n + ROW_INSTRUCTIONS)
    warps_to_issue = gemm.batch * laid.down * laid.across * 32 / card.fp32_lanes_per_sm
    # A lone warp issues only every other cycle.
    issued = instructions * (2 + warps_to_issue / card.sm_count)
    return _seconds(card, gemm, issued * CYCLES_PER_INSTRUCTION)


def _seconds(card: DriverFacts, gemm: StridedGemm, cycles: float) -> float:
    hertz, dram_bytes = card.boost_mhz * 1e6, gemm.batch * gemm.shape.float32_bytes
    return LAUNCH_CYCLES / hertz + max(cycles / hertz, dram_bytes / (card.dram_gbps * 1e9))
