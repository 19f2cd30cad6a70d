"""Plans a call of fused_split.cu: which operand goes where, the tile, and how far K is split."""

import math
import struct
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from gemm_scheduling import BY_TMA, CHUNK_K, Estimate, Product, Schedule, Search, Tiling, longer

from gemm_ladder.launcher import (
    WORTHWHILE_TENSOR_CEILING,
    Card,
    DriverFacts,
    Given,
    Kernel,
    Launches,
    Plan,
    Program,
    StridedGemm,
    Strides,
    cdiv,
)

# These mirror the sources.
TILE_M, WARPS, PATCH_N, PACK_WARPS, REDUCE_THREADS = 128, 8, 32, 8, 256
DOUBT_BYTES, LEFT_BYTES = 16, 4
COLUMN_BYTES, FLAG_BYTES = 4 * CHUNK_K + 20, 16  # of a `Panel`

SPARE_BYTES = 2**26  # the workspace may be this much larger than twice A and B
BF16_TIER_FROM = 2**33  # FMAs. A smaller product would feel that launch, which mostly finds no work


@dataclass(frozen=True, kw_only=True)
class FusedTiling(Tiling):
    mma_n: int
    b_is_packed: bool
    a_slots: int  # B gets the rest of shared memory


TILINGS = (
    FusedTiling(TILE_M, 256, mma_n=64, b_is_packed=True, a_slots=2),
    FusedTiling(TILE_M, 192, mma_n=64, b_is_packed=True, a_slots=3),
    FusedTiling(TILE_M, 128, mma_n=64, b_is_packed=True, a_slots=3),
    FusedTiling(TILE_M, 96, mma_n=96, b_is_packed=True, a_slots=3),
    BF16_TILING := FusedTiling(TILE_M, 128, mma_n=128, b_is_packed=False, a_slots=2),
    FusedTiling(TILE_M, 96, mma_n=96, b_is_packed=False, a_slots=3),
    FusedTiling(TILE_M, 64, mma_n=64, b_is_packed=False, a_slots=4),
    FusedTiling(TILE_M, 32, mma_n=32, b_is_packed=False, a_slots=4),
)


def has_bf16_tier(p: Product) -> bool:
    return p.batch * p.a.lines * p.b.lines * p.k >= BF16_TIER_FROM


def split_strides(p: Product) -> Strides:
    """A split's sums lie as the caller's C does, with rows of whole float4s."""
    rows, cols = (p.b.lines, p.a.lines) if p.is_swapped else (p.a.lines, p.b.lines)
    leading = 4 * cdiv(cols, 4)
    return Strides(rows * leading, leading, 1)


def workspace_parts(schedule: Schedule) -> tuple[int, ...]:
    """The bytes of packed B, of the patches' flags, of the lists of doubts, and of the splits."""
    p, tiling, down, across, _, _, splits, _, _ = schedule
    panels = tiling.b_is_packed * p.b.matrices * across * p.chunks
    packed = panels * (tiling.tile_n * COLUMN_BYTES + FLAG_BYTES)
    patches = has_bf16_tier(p) * splits * p.batch * down * WARPS * cdiv(p.b.lines, PATCH_N)
    doubts = patches and min(2**16 + patches // 2, 2**20)  # more would not be worth repairing
    sums = 4 * splits * p.batch * split_strides(p).batch if splits > 1 else 0
    return *(256 * cdiv(size, 256) for size in (packed, patches, DOUBT_BYTES * doubts)), sums


class Costs(NamedTuple):
    """In cycles, or as factors. tests/on_gpu/fit_costs.py has fitted them on an H100."""

    launch: float = 8230
    chunk: float = 1270  # to split A, and wait for wgmma
    chunk_col: float = 12.8  # and for each column of the tile
    splitter_col: float = 2.84  # more for each, if B is not packed
    tensor_col: float = 18.5  # the least for each, by the tensor cores
    copied_line: float = 19.1  # of a chunk that TMA cannot load, float by float
    stored_col: float = 29.9
    staged_col: float = 38.7  # one that goes to C through shared memory
    unaligned_col: float = 12  # more for one in rows that straddle sectors
    throttling: float = 0.00731  # what the clock loses in a long product
    dram: float = 1.14  # over the time at its peak
    written: float = 1.97  # the same for stores
    unaligned: float = 1.67  # the same for an A that TMA cannot load
    cached: float = 0.645  # the share of that for bytes which L2 can hold
    pack: float = 1970
    pack_round: float = 3420
    pack_dram: float = 1.21
    reduce: float = 6360
    reduce_dram: float = 1.17


COSTS = Costs()
SEARCH = Search(waves=(1, 2, 3), splits_all=True)


def estimate(p: Product, card: DriverFacts, costs: Costs = COSTS) -> Estimate:
    """All that its schedules have in common is worked out once."""
    a, b, sm_count, half_l2 = p.a, p.b, card.sm_count, card.l2_bytes / 2
    read = 4 * p.k * (a.matrices * a.lines + b.matrices * b.lines // (1 + p.is_complex))
    c_bytes, split_bytes = 4 * p.batch * a.lines * b.lines, 4 * p.batch * split_strides(p).batch
    byte_cycles = card.boost_mhz / card.dram_gbps / 1e3

    def dram(size: int) -> float:
        in_l2 = size if size <= half_l2 else half_l2 * half_l2 / size
        return (size - in_l2 * (1 - costs.cached)) * byte_cycles

    def traffic(written: int) -> float:
        slow = (costs.dram if a.alignment == BY_TMA else costs.unaligned) * read
        return (slow + costs.written * written) / (read + written) * dram(read + written)

    # For each line of a chunk.
    a_copy, b_copy = (4 * costs.copied_line / x.alignment * (x.alignment < BY_TMA) for x in (a, b))
    is_staged = p.is_swapped or p.is_symmetric or p.is_complex
    split_col = costs.staged_col if is_staged else costs.stored_col
    whole_col = split_col if p.c_is_aligned else costs.staged_col + costs.unaligned_col
    launch, whole_traffic = costs.launch * (1 + has_bf16_tier(p) / 2), traffic(c_bytes)

    def chunk(tiling: FusedTiling) -> float:
        col = costs.chunk_col if tiling.b_is_packed else costs.chunk_col + costs.splitter_col
        return max(costs.chunk + tiling.tile_n * col, tiling.tile_n * costs.tensor_col)

    def cycles(schedule: Schedule) -> float:
        _, tiling, _, across, _, _, splits, depth, pieces = schedule
        tile_n, total, copy, packed = tiling.tile_n, launch, TILE_M * a_copy, 0
        if tiling.b_is_packed:
            panels = b.matrices * across
            waves = cdiv(panels * splits * tile_n // PATCH_N, sm_count)
            rounds = waves * cdiv(depth, PACK_WARPS) * costs.pack_round
            packed = panels * p.chunks * (tile_n * COLUMN_BYTES + FLAG_BYTES)
            total += costs.pack + longer(rounds, costs.pack_dram * dram(2 * packed))
        else:
            copy += tile_n * b_copy
        is_roomy = packed + splits * split_bytes < read + SPARE_BYTES // 2  # as most are
        if not is_roomy and sum(workspace_parts(schedule)) > 2 * read + SPARE_BYTES:
            return math.inf
        piece = depth * longer(chunk(tiling), copy)
        piece += min(tile_n, b.lines) * (whole_col if splits == 1 else split_col)
        busiest = cdiv(pieces, sm_count) * piece
        busiest *= 1 + costs.throttling * busiest / (busiest + 1e5)
        if splits == 1:
            return total + longer(busiest, whole_traffic)
        total += costs.reduce + costs.reduce_dram * dram(splits * split_bytes + c_bytes)
        return total + longer(busiest, traffic(splits * split_bytes))

    wholes = (Schedule.of(p, each) for each in TILINGS if each.tile_n < 2 * max(b.lines, PATCH_N))
    return Estimate(wholes, cycles, chunk, launch, costs.reduce, whole_traffic)


def products(gemm: StridedGemm, is_complex: bool = False) -> list[Product]:
    p = Product.of(gemm, 4, is_complex)
    return [p] if is_complex or gemm.symmetric else [p, p.swapped()]


@lru_cache(maxsize=16)  # the plan follows the estimate
def fastest(gemm: StridedGemm, is_complex: bool, card: DriverFacts) -> tuple[float, Any]:
    return SEARCH.fastest([estimate(p, card) for p in products(gemm, is_complex)], card)


def estimate_seconds(kernel: Kernel, card: Card, gemm: StridedGemm) -> float:
    if (kernel.tensor_ceiling(card) or 0) < WORTHWHILE_TENSOR_CEILING:  # as on a cut-down card
        return math.inf
    return fastest(gemm, kernel.precision.dtype == "complex64", card.facts)[0]


def plan(program: Program, gemm: StridedGemm) -> Plan:
    _, best = fastest(gemm, program.kernel.precision.dtype == "complex64", program.card)
    if best is None:
        raise ValueError("fused_split takes sides of up to 2^31 - 1,024 floats")
    return plan_by(program, gemm, best)


def parameters_of(p: Product, tiling: FusedTiling, tier: int = 0) -> dict[str, int]:
    return {
        **{"tile_n": tiling.tile_n, "mma_n": tiling.mma_n, "a_slots": tiling.a_slots},
        **{"b_is_packed": int(tiling.b_is_packed), "is_swapped": int(p.is_swapped), "tier": tier},
        **{"a_k_major": int(p.a.k_major), "a_alignment": p.a.alignment // 4},
        **{"b_k_major": int(p.b.k_major), "b_alignment": p.b.alignment // 4},
        **{"is_symmetric": int(p.is_symmetric), "is_complex": int(p.is_complex)},
    }


def plan_by(program: Program, gemm: StridedGemm, schedule: Schedule) -> Plan:
    p, tiling, splits = schedule.product, schedule.tiling, schedule.splits
    sm_count, built = program.card.sm_count, program.specialised(**parameters_of(p, tiling))
    launches, sharers = [], 1
    if tiling.b_is_packed:
        panels = splits * p.b.matrices * schedule.across
        launches.append(built.launch("pack", panels * tiling.tile_n // PATCH_N))
    launches.append(built.launch("multiply", blocks := schedule.blocks(sm_count)))
    if has_bf16_tier(p):
        in_bf16 = program.specialised(**parameters_of(p, BF16_TILING, tier=1))
        launches.append(in_bf16.launch("multiply", sm_count))
    if splits > 1:
        float4s = p.batch * split_strides(p).batch // 4
        sharers = schedule.sharers(float4s, sm_count, most=32)
        launches.append(built.launch("reduce", cdiv(float4s * sharers, REDUCE_THREADS)))
    fields = _fields(gemm, schedule, blocks * WARPS, sharers)
    return Plan(sum(workspace_parts(schedule)), Launches(launches, fields))


def _fields(gemm: StridedGemm, schedule: Schedule, lists: int, sharers: int) -> list[Any]:
    """Those of `Problem` in problem.cuh."""
    p, tiling, splits = schedule.product, schedule.tiling, schedule.splits
    a, b = (Given.B, Given.A) if p.is_swapped else (Given.A, Given.B)
    sizes = workspace_parts(schedule)[:3]
    packed_b, open_flags, left, sums = (Given.WORKSPACE + sum(sizes[:i]) for i in range(4))
    list_length = min((sizes[2] // lists - LEFT_BYTES) // DOUBT_BYTES, 2**14)
    c_strides = ((1 + p.is_complex) * stride for stride in (*gemm.c[:2], *gemm.c0[:2]))
    scalars = Given.ALPHA, Given.ALPHA_IMAG, Given.BETA, Given.BETA_IMAG
    to_c = [Given.C, Given.C0, *scalars, struct.pack("5q", *c_strides, 0)]
    matrix, row, _ = split_strides(p)
    to_sums = [sums, sums, struct.pack("4f 5q", 1, 0, 0, 0, matrix, row, 0, 0, p.batch * matrix)]
    return [
        p.a.map(a, p.k, 4, TILE_M),
        p.b.map(b, p.k, 4, PATCH_N if tiling.b_is_packed else tiling.tile_n),
        p.b.map(b, p.k, 4, BF16_TILING.tile_n) if has_bf16_tier(p) else bytes(128),
        *(a, struct.pack("3q 2i", *p.a.strides, p.a.lines, p.k)),
        *(b, struct.pack("3q 2i", *p.b.strides, p.b.lines, p.k)),
        *(to_sums if splits > 1 else to_c),
        *(*to_c, packed_b, open_flags, left, left + lists * LEFT_BYTES),
        struct.pack("4i", p.a.lines, p.b.lines, p.k, p.batch),
        struct.pack("3i", p.chunks, splits, schedule.split_chunks),
        struct.pack("4I", schedule.down, schedule.across, schedule.tiles, schedule.pieces),
        struct.pack("3i f", lists, list_length, sharers, 2**27 / min(max(p.k, 32), 2**16)),
        struct.pack("2?", splits > 1 or p.c_is_aligned, has_bf16_tier(p)),
    ]
