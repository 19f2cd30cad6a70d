"""Plans a call of tensor_split.cu: which launches, on what grids, in what workspace."""

import itertools
import math
import struct
from functools import lru_cache
from typing import NamedTuple

from gemm_ladder.launcher import (
    WORTHWHILE_TENSOR_CEILING,
    Array,
    Card,
    Chain,
    DriverFacts,
    Kernel,
    Multiply,
    Program,
    Shape,
    cdiv,
)

# These mirror problem.cuh.
PANEL, CHUNK_K, PATCHES_PER_TILE, LINE_BYTES = 128, 64, 16, 16
PROBLEM = struct.Struct("3q 3P 6P 2f 3i 0q")
NO_WORKSPACE = [0] * 6

# Padding may make the packed copies this much larger than twice A and B. Thinner problems, which
# would mostly multiply zeros, go to plain FP32 whole.
PADDING_BYTES = 2**24
LONGEST_K = 2**24  # the guard counts entries in floats
FEWEST_CHUNKS_PER_SPLIT = 4

# The estimate.
LAUNCH_CYCLES = 3000
PACK_CYCLES_PER_K = 0.8  # a block goes through its lines alone, however few the lines are
PASSES = (
    1.35  # the time for the bytes that packing reads and writes, over their time at DRAM's peak
)
STORE_K = 350  # guarding and storing a tile takes as long as this much of K
WGMMA_SHARE = 0.85  # of the tensor cores' peak
MMA_SHARE = 0.52


class Plan(NamedTuple):
    launches: tuple[tuple[str, int], ...]  # entry points, with their numbers of blocks
    offsets: tuple[int, ...] = ()  # of the workspace's parts
    workspace_bytes: int = 0
    splits: int = 1
    block_lines: tuple[int, int] = (0, 0)  # of A and of B, per block of `pack`


def plan_call(shape: Shape, sm_count: int, wgmma: bool) -> Plan:
    m, n, k = shape
    down, across, chunks = cdiv(m, PANEL), cdiv(n, PANEL), cdiv(k, CHUNK_K)
    tiles, rows, cols = down * across, down * PANEL, across * PANEL
    packed = [4 * lines * chunks * CHUNK_K for lines in (rows, cols)]
    if not CHUNK_K <= k <= LONGEST_K or sum(packed) > 8 * (m + n) * k + PADDING_BYTES:
        return Plan((("repair", tiles),))

    splits = max(1, min(sm_count // tiles, chunks // FEWEST_CHUNKS_PER_SPLIT))
    # Wide pieces move fewer bytes, but pay only if they fill the last wave of blocks as well.
    wide = across % 2 == 0 and 2 * cdiv(tiles // 2, sm_count) <= cdiv(tiles, sm_count)
    if not wgmma:
        multiply = ("multiply_mma", tiles * splits)
    elif wide:
        multiply = ("multiply_wgmma_wide", min(tiles // 2, sm_count))
    else:
        multiply = ("multiply_wgmma", min(tiles * splits, sm_count))

    # Fewer rows a block even out a long K. More columns make longer reads of B, if they still
    # leave about a block for each SM.
    block_rows = 4 if k >= 2048 else 8
    block_cols = next((lines for lines in (32, 16) if cols // lines >= 0.9 * sm_count), 8)
    pack = ("pack", rows // block_rows + cols // block_cols)

    patches = tiles * PATCHES_PER_TILE
    reduce = [("reduce", patches)] if splits > 1 else []
    partial_sums = 4 * tiles * PANEL * PANEL * splits if reduce else 0
    sizes = (*packed, rows * LINE_BYTES, cols * LINE_BYTES, patches, partial_sums)
    *offsets, total = itertools.accumulate((cdiv(size, 256) * 256 for size in sizes), initial=0)
    launches = (pack, multiply, *reduce, ("repair", tiles))
    return Plan(launches, tuple(offsets), total, splits, (block_rows, block_cols))


def estimate_seconds(kernel: Kernel, card: Card, shape: Shape) -> float:
    """Fitted to the H200, and carried to other cards by their datasheets."""
    plan = plan_call(shape, card.facts.sm_count, _uses_wgmma(kernel, card.facts))
    ceiling = card.sheet and kernel.tensor_ceiling(card.sheet)
    if not plan.offsets or not ceiling or ceiling < WORTHWHILE_TENSOR_CEILING:
        return math.inf
    m, n, k = shape
    entry, _ = plan.launches[1]
    pieces = cdiv(m, PANEL) * cdiv(n, PANEL) * plan.splits
    piece_flops = 2 * PANEL * PANEL * (cdiv(k, CHUNK_K * plan.splits) * CHUNK_K + STORE_K)
    sm_flops_per_second = ceiling * card.facts.fp32_tflops * 1e12 / card.facts.sm_count
    products = cdiv(pieces, card.facts.sm_count) * piece_flops / sm_flops_per_second
    moved_bytes = 4 * (m + n) * k + plan.workspace_bytes
    return (
        (LAUNCH_CYCLES * len(plan.launches) + PACK_CYCLES_PER_K * k) / (card.facts.boost_mhz * 1e6)
        + PASSES * moved_bytes / (card.facts.dram_gbps * 1e9)
        + products / (MMA_SHARE if entry == "multiply_mma" else WGMMA_SHARE)
    )


def prepare(program: Program) -> Multiply:
    wgmma = _uses_wgmma(program.kernel, program.card)

    @lru_cache(maxsize=1024)
    def plan_for(m: int, n: int, k: int) -> tuple[Plan, Chain]:
        plan = plan_call(Shape(m, n, k), program.card.sm_count, wgmma)
        return plan, program.chain(plan.launches)

    def multiply(a: Array, b: Array, c: Array, alpha: float, beta: float) -> None:
        shape = (*c.shape, a.shape[1])
        plan, start = plan_for(*shape)
        workspace = program.workspace(plan.workspace_bytes)
        parts = [workspace.ptr + offset for offset in plan.offsets] or NO_WORKSPACE
        pointers = (a.data.ptr, b.data.ptr, c.data.ptr, *parts)
        start(PROBLEM.pack(*shape, *pointers, alpha, beta, plan.splits, *plan.block_lines))

    return multiply


def _uses_wgmma(kernel: Kernel, card: DriverFacts) -> bool:
    return card.sm == 90 and bool(kernel.description.parameters["use_wgmma"])
