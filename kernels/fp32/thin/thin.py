"""Plans a call of thin.cu: the shape of a block, and how far K is split to fill the card."""

import math
import struct

from gemm_ladder.launcher import Card, Kernel, Plan, Program, StridedGemm, cdiv, plan_of

FIELDS = struct.Struct("q 5I 0q")  # mirrors thin.cu
IN_FLIGHT = {1: 4, 2: 2, 4: 1, 8: 1}  # by the vectors of a block; more would spill
BLOCKS_PER_SM = 2
LAUNCH_CYCLES = 2000


def plan(program: Program, gemm: StridedGemm) -> Plan:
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
        split_k, splits, across, together, cdiv(big, 4 * across), cdiv(few, vectors)
    )
    build = {"vectors": vectors, "in_flight": IN_FLIGHT[vectors], "vectors_in_b": int(in_b)}
    return plan_of(program, gemm, launches, 4 * outputs * splits * (splits > 1), fields, **build)


def estimate_seconds(kernel: Kernel, card: Card, gemm: StridedGemm) -> float:
    """It is right at any shape, but with more vectors it reads the big operand again and again."""
    few = min(gemm.m, gemm.n)
    if few > max(IN_FLIGHT) or gemm.k < 16 * (few - 1):  # a short K leaves its threads idle
        return math.inf
    dram_seconds = gemm.batch * gemm.shape.float32_bytes / (card.facts.dram_gbps * 1e9)
    return LAUNCH_CYCLES / (card.facts.boost_mhz * 1e6) + dram_seconds
