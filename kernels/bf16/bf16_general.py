"""Plans a call of bf16_general.cu: how each operand is loaded, the tile, and how far K is split."""

import itertools
import struct
from functools import lru_cache
from math import hypot, inf
from typing import Any, NamedTuple

from gemm_scheduling import BY_TMA, Estimate, Operand, Product, Schedule, Search, Tiling

from gemm_ladder.launcher import (
    Card,
    DriverFacts,
    Given,
    Kernel,
    Launches,
    Map,
    Plan,
    Program,
    StridedGemm,
    cdiv,
)

# These mirror the sources. A box's row is a cache line, and a chunk is 16 bytes.
BOX, CHUNK, PATCH_M, SHEET, REDUCE_WARPS, HALF_BYTES = 64, 8, 16, 512, 8, 2
SM_KIB, PAD_KIB = 228, 10  # of shared memory, with the 1 KiB that each block costs

TILINGS = (
    *(Tiling(128, tile_n, cluster_m) for tile_n in (256, 192, 128) for cluster_m in (2, 1)),
    Tiling(128, 64, cluster_m=2),
    *(Tiling(64, tile_n) for tile_n in (256, 192, 128)),
    *(Tiling(64, tile_n, blocks_per_sm=count) for tile_n, count in ((128, 2), (64, 2), (64, 4))),
)
UNALIGNED_TILINGS = (Tiling(128, 128), Tiling(128, 64), Tiling(64, 128), Tiling(64, 64))
SMALL, SMALL_WARPS = Tiling(32, 32), 4  # a warp's tile in parts/small.cuh


class Costs(NamedTuple):
    """In cycles, or as factors. tests/on_gpu/fit_costs.py has fitted them on an H100."""

    launch: float = 3620
    cluster: float = 132  # more for a launch in clusters
    loaders: float = 1070  # and for one whose warps load
    tile: float = 839
    shared_tile: float = 240  # the part of that which other blocks on the SM cannot hide
    mma: float = 0.0275  # for each sum, in a stage
    stage: float = 105  # to load one
    multicast: float = 130  # more in a cluster
    row: float = 0.121  # and for each row of a box
    unaligned_row: float = 7.09  # or for one that warps load
    straddling: float = 1.47  # a row across two cache lines, over a row in one
    ragged: float = 2.63  # the same if it also begins within a sector
    latency: float = 802  # of a stage
    l2_row: float = 0.0138  # the whole card's time for a row
    hot_row: float = 0.12  # more if all the SMs read the same few lines
    hot_bytes: float = 4610  # which is about so many
    stored: float = 0.0206  # for each result
    swapped_stored: float = 0.325
    l2_share: float = 0.682  # of L2, which a product can fill before it misses
    dram: float = 1.06  # a load, over the time at DRAM's peak
    cached: float = 0.421  # the same from L2
    written: float = 1.32  # for a store by TMA
    ragged_written: float = 1.73  # and for another
    pad: float = 3540
    pad_dram: float = 1.03
    small_tile: float = 14.7
    small_step: float = 321  # for each 32 of K
    small_latency: float = 6.1  # in tiles of one SM
    reduce: float = 2090
    reduce_split: float = 24.1
    reduce_dram: float = 1.36


COSTS = Costs()
SEARCH = Search(waves=(0.25, 0.5, 1, 2), splits_all=False)


def padded(x: Operand, k: int) -> Operand:
    """Its copy has rows of whole cache lines or, if those are short, of whole chunks."""
    _, rows, cols, *_ = x.in_memory(k, HALF_BYTES)
    width = BOX * cdiv(cols, BOX) if cols > BOX else CHUNK * cdiv(cols, CHUNK)
    strides = (rows * width, width, 1) if x.k_major else (rows * width, 1, width)
    return Operand(x.lines, x.matrices, strides, x.k_major, BY_TMA, is_padded=True)


def products(gemm: StridedGemm) -> list[Product]:
    """An unaligned operand may be padded or not. Only an aligned C can be stored swapped."""
    p = Product.of(gemm._replace(symmetric=False), HALF_BYTES)
    ways = ([x, padded(x, p.k)] if p.k and x.alignment < BY_TMA else [x] for x in p[:2])
    found = [Product(a, b, *p[2:]) for a, b in itertools.product(*ways)]
    return [*found, found[-1].swapped()] if p.c_is_aligned else found


def stages(tiling: Tiling, all_by_tma: bool) -> int:
    """As many as fit beside the staged results, the barriers and the loaders' overhangs."""
    room_kib = SM_KIB // tiling.blocks_per_sm - tiling.tile_m // 4 - (2 if all_by_tma else 10)
    return min(12, room_kib // ((tiling.tile_m + tiling.tile_n) // 8))


def estimate(p: Product, card: DriverFacts, costs: Costs = COSTS) -> Estimate:
    """What overlaps adds up as the sides of a right triangle do: a little more than the longer."""
    a, b, sm_count, all_by_tma = p.a, p.b, card.sm_count, p.a.alignment == p.b.alignment == BY_TMA
    a_bytes, b_bytes = (HALF_BYTES * x.matrices * x.lines * p.k for x in (a, b))
    c_bytes = HALF_BYTES * p.batch * a.lines * b.lines
    byte_cycles = card.boost_mhz / card.dram_gbps / 1e3
    in_l2 = 1 / (1 + ((a_bytes + b_bytes + c_bytes) / (costs.l2_share * card.l2_bytes)) ** 8)
    read = in_l2 * costs.cached + (1 - in_l2) * costs.dram
    written = costs.written if p.c_is_aligned and not p.is_swapped else costs.ragged_written
    traffic = (read * (a_bytes + b_bytes) + written * c_bytes) * byte_cycles
    stored = costs.swapped_stored if p.is_swapped else costs.stored
    launch = costs.launch + costs.loaders * (not all_by_tma)
    if copied := a.is_padded * a_bytes + b.is_padded * b_bytes:
        launch += costs.pad + costs.pad_dram * 2 * copied * byte_cycles

    def loads(x: Operand, size: int) -> tuple[int, float, float]:
        """The lines that are loaded, an SM's cycles for each, and L2's for all in each chunk."""
        by_tma, leading = x.alignment == BY_TMA, max(x.strides[1:])
        lines = x.lines if x.k_major and by_tma else BOX * cdiv(x.lines, BOX)
        weight = costs.ragged if leading % 16 else costs.straddling if leading % BOX else 1
        l2 = weight * lines * (costs.l2_row + costs.hot_row / (1 + size / costs.hot_bytes))
        return lines, weight * costs.row if by_tma else costs.unaligned_row, l2

    (a_lines, a_row, a_l2), (b_lines, b_row, b_l2) = loads(a, a_bytes), loads(b, b_bytes)

    def mma(tiling: Tiling) -> float:
        return costs.mma * tiling.tile_m * tiling.tile_n * tiling.cluster_m

    def cycles(schedule: Schedule) -> float:
        _, tiling, down, across, tiles, whole_tiles, splits, split_chunks, pieces = schedule
        if tiling is SMALL:
            tile = costs.small_tile + costs.small_step * cdiv(p.k, tiling.tile_m)
            busy = hypot(pieces / sm_count, costs.small_latency) * tile
            return costs.launch + hypot(busy, traffic) if splits == 1 else inf
        cluster, area = tiling.cluster_m, min(tiling.tile_m, a.lines) * min(tiling.tile_n, b.lines)
        load = min(tiling.tile_m, a_lines) * a_row + min(tiling.tile_n, b_lines) * b_row / cluster
        stage = hypot(mma(tiling) / cluster, costs.stage + costs.multicast * (cluster - 1) + load)
        lone_stage = hypot(stage, costs.latency / stages(tiling, all_by_tma))
        memory = hypot(traffic / p.batch / p.chunks, a_l2 * across + b_l2 * down) / tiles

        def phase(count: int, depth: int, store: float) -> float:
            mine, lone_tile = cdiv(count, sm_count // cluster), depth * lone_stage + costs.tile
            in_turns = cdiv(mine, tiling.blocks_per_sm) * (lone_tile + store * area)
            busiest = max(in_turns, mine * (depth * stage + costs.shared_tile))
            return hypot(busiest, memory * count * depth)

        total: float = launch + costs.cluster * (cluster - 1) + phase(whole_tiles, p.chunks, stored)
        if parts := pieces - whole_tiles:
            total += phase(parts, split_chunks, 0) + costs.reduce + costs.reduce_split * splits
            total += costs.reduce_dram * 4 * parts * cluster * area * byte_cycles
        return total

    tilings = [
        each
        for each in (TILINGS if all_by_tma else UNALIGNED_TILINGS)
        if each.tile_n - BOX < b.lines and each.cluster_m * each.tile_m < 2 * max(a.lines, BOX)
    ]
    wholes = (Schedule.of(p, each) for each in tilings + [SMALL] * (not (copied or p.is_swapped)))
    return Estimate(wholes, cycles, mma, launch, costs.reduce, traffic)


@lru_cache(maxsize=16)  # the plan follows the estimate
def fastest(gemm: StridedGemm, card: DriverFacts) -> tuple[float, Any]:
    return SEARCH.fastest([estimate(p, card) for p in products(gemm)], card)


def estimate_seconds(kernel: Kernel, card: Card, gemm: StridedGemm) -> float:
    return fastest(gemm, card.facts)[0]


def plan(program: Program, gemm: StridedGemm) -> Plan:
    if not (best := fastest(gemm, program.card)[1]):
        raise ValueError("bf16_general takes sides of up to 2^31 - 1,024")
    return plan_by(program, gemm, best)


def parameters_of(p: Product, tiling: Tiling) -> dict[str, int]:
    a_by_tma, b_by_tma = p.a.alignment == BY_TMA, p.b.alignment == BY_TMA
    chosen: dict[str, int] = {"a_k_major": p.a.k_major, "b_k_major": p.b.k_major}
    if tiling is not SMALL:
        chosen |= vars(tiling) | {"stages": stages(tiling, a_by_tma and b_by_tma)}
        chosen |= {"a_by_tma": a_by_tma, "b_by_tma": b_by_tma, "is_swapped": p.is_swapped}
        chosen |= {"c_by_tma": p.c_is_aligned and not p.is_swapped}
    return {name: int(value) for name, value in chosen.items()} | {"is_small": int(tiling is SMALL)}


def plan_by(program: Program, gemm: StridedGemm, schedule: Schedule) -> Plan:
    """The fields are those of `Problem` in parts/problem.cuh. C0 must be C."""
    p, tiling, sm_count = schedule.product, schedule.tiling, program.card.sm_count
    given = [*zip((Given.A, Given.B), Product.of(gemm, HALF_BYTES)[:2], strict=True)]
    operands: list[Any] = []
    maps, pad_blocks, copies = [], 0, 0
    for (first, own), read in zip(given[:: -1 if p.is_swapped else 1], p[:2], strict=True):
        matrices, rows, cols, matrix, row = own.in_memory(p.k, HALF_BYTES)
        at, boxes = first, read.is_padded * matrices * cdiv(rows, BOX) * cdiv(cols, BOX)
        if read.is_padded:
            at, pad_blocks = Given.WORKSPACE + copies, pad_blocks + boxes
            copies += 256 * cdiv(HALF_BYTES * matrices * read.strides[0], 256)
        maps.append(read.map(at, p.k, HALF_BYTES, BOX))
        edge = read.lines % BOX if read.alignment == BY_TMA else 0
        edge = edge if read.k_major else CHUNK * cdiv(edge, CHUNK)
        box = (edge, HALF_BYTES * BOX) if read.k_major else (BOX, HALF_BYTES * edge)
        edge_map = Map(at, read.in_memory(p.k, HALF_BYTES), *box) if edge else bytes(128)
        last = first + HALF_BYTES * max(0, (matrices - 1) * matrix + (rows - 1) * row + cols - 1)
        sizes = matrix, row, rows, cols, HALF_BYTES * BOX * edge, matrices > 1, boxes
        operands += edge_map, first, last, struct.pack("2q 4i I 12x", *sizes)

    c_by_tma = p.c_is_aligned and not p.is_swapped
    c = Operand(gemm.m, gemm.batch, gemm.c, k_major=True, alignment=BY_TMA * c_by_tma)
    split_tiles = p.batch * schedule.tiles - schedule.whole_tiles
    sums = split_tiles * tiling.cluster_m * tiling.tile_m * tiling.tile_n
    sharers = schedule.sharers(32 * sums // SHEET, sm_count, most=REDUCE_WARPS)
    fields: list[Any] = [
        *(*maps, c.map(Given.C, gemm.n, HALF_BYTES, PATCH_M), Given.C),
        struct.pack("2q 3i", gemm.c.row, gemm.c.batch, p.a.lines, p.b.lines, p.k),
        *(Given.ALPHA, Given.BETA, struct.pack("i 16x", c_by_tma)),
        *(*operands, Given.WORKSPACE + copies),
        struct.pack("4I", schedule.down, schedule.across, schedule.whole_tiles, split_tiles),
        struct.pack("3I", schedule.splits, cdiv(p.k, BOX), sharers),
    ]
    launches, launch = [], program.specialised(**parameters_of(p, tiling)).launch
    if pad_blocks:
        # With PDL its blocks would pile up on the SMs that are free first. This keeps them apart.
        spare_kib = max(0, (SM_KIB - 1) // max(2, cdiv(pad_blocks, sm_count)) - PAD_KIB)
        launches.append(launch("pad", pad_blocks)._replace(shared_bytes=1024 * spare_kib))
    if tiling is SMALL:
        launches.append(launch("multiply_small", cdiv(schedule.pieces, SMALL_WARPS)))
    else:
        entry = "multiply" if tiling.cluster_m == 1 else "multiply_in_clusters"
        launches.append(launch(entry, schedule.blocks(sm_count)))
    if sums:
        launches.append(launch("reduce", sums // SHEET * sharers // REDUCE_WARPS))
    return Plan(copies + 4 * sums * schedule.splits, Launches(launches, fields))
