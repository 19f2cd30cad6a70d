"""Plans a call of bf16_general.cu: what to pad, how to split K, and how long it should take."""

import math
import struct
from functools import lru_cache
from typing import NamedTuple

from gemm_ladder.launcher import (
    Card,
    DriverFacts,
    Kernel,
    Plan,
    Program,
    Stack,
    StridedGemm,
    Strides,
    cdiv,
    tensor_map,
)

# These mirror Product (parts/boxes.cuh), Padding (parts/pad.cuh) and the rest of Problem.
PRODUCT = struct.Struct("128s 128s 128s P 2q 3i 2f i 16x")
PADDING = struct.Struct("2P 2q 3i I")
SCHEDULE = struct.Struct("P 6I 2i 56x")
BOX, PATCH_ROWS, CHUNK, CHUNKS_PER_PAD_BLOCK = 64, 16, 8, 1024
HALF_BYTES, FLOAT_BYTES = 2, 4
LONGEST_SIDE = 2**31 - 2**10  # a box's corner is an int
CACHE_LINE = 64  # halves

# The estimate, in cycles at the boost clock. Fitted to an H100, on 70 random shapes.
CALL_CYCLES, CLUSTER_CYCLES, TILE_CYCLES, REDUCE_CYCLES = 3700, 270, 1270, 2900
MULTICAST_CYCLES = 73  # in each stage
FLOPS_PER_CYCLE = 4040  # of one SM, as are the next three
ORDERED_BYTES_PER_CYCLE, LANDED_BYTES_PER_CYCLE, STORE_BYTES_PER_CYCLE = 120, 89, 24
L2_BYTES_PER_CYCLE, PARTIAL_BYTES_PER_CYCLE, DRAM_BYTES_PER_CYCLE = 15700, 1100, 1190
STRADDLING = 2.15  # what a box costs to order if each of its rows lies across two cache lines


class Operand(NamedTuple):
    """A or B, by the rows that it has in memory."""

    given: Stack
    read: Stack  # by the copy engine
    is_k_major: bool
    is_padded: bool

    @classmethod
    def of(cls, gemm: StridedGemm, strides: Strides, across: int, is_k_major: bool) -> "Operand":
        rows, cols = (across, gemm.k) if is_k_major else (gemm.k, across)
        matrices = gemm.batch if strides.batch else 1
        given = Stack(matrices, rows, cols, strides.batch, strides.leading)
        if not gemm.k or (gemm.aligned and given.has_aligned_rows):
            return cls(given, given, is_k_major, False)
        unit = CACHE_LINE if cols > 4 * CACHE_LINE else CHUNK
        width = cdiv(cols, unit) * unit
        return cls(given, Stack(matrices, rows, width, rows * width, width), is_k_major, True)

    @property
    def bytes_read(self) -> int:
        return HALF_BYTES * self.read.matrices * self.read.rows * self.read.cols

    @property
    def padded_bytes(self) -> int:
        return cdiv(self.bytes_read, 256) * 256 if self.is_padded else 0

    @property
    def pad_blocks(self) -> int:
        runs = cdiv(self.read.matrix_stride // CHUNK, CHUNKS_PER_PAD_BLOCK)
        return self.read.matrices * runs if self.is_padded else 0

    @property
    def order_cost(self) -> float:
        return STRADDLING if self.read.row_stride % CACHE_LINE else 1

    def pack(self, address: int, copy: int) -> tuple[bytes, bytes]:
        """Its tensor map and its Padding."""
        _, rows, cols, matrix_stride, row_stride = self.given
        sizes = rows, cols, self.read.cols // CHUNK, self.pad_blocks
        return (
            tensor_map(copy if self.is_padded else address, self.read, BOX),
            PADDING.pack(address, copy, row_stride, matrix_stride, *sizes),
        )


class Schedule(NamedTuple):
    down: int
    across: int
    whole_tiles: int
    split_tiles: int
    splits: int
    clusters: int
    cycles: float


def operands(gemm: StridedGemm) -> tuple[Operand, Operand]:
    return (
        Operand.of(gemm, gemm.a, gemm.m, is_k_major=not gemm.a.is_transposed),
        Operand.of(gemm, gemm.b, gemm.n, is_k_major=gemm.b.is_transposed),
    )


def schedule(kernel: Kernel, card: DriverFacts, gemm: StridedGemm) -> Schedule:
    """The tiles that would leave the last wave part empty are split along K, if that pays."""
    (tile_m, tile_n, cluster), (a, b) = _tiling(kernel), operands(gemm)
    down, across = cdiv(gemm.m, cluster * tile_m), cdiv(gemm.n, tile_n)
    tiles, slots, stages = gemm.batch * down * across, card.sm_count // cluster, cdiv(gemm.k, BOX)
    waves, left = divmod(tiles, slots)
    rows, cols = min(tile_m, cdiv(gemm.m, BOX) * BOX), min(tile_n, cdiv(gemm.n, BOX) * BOX)
    read = a.bytes_read + b.bytes_read
    from_dram = read if read > card.l2_bytes / 2 else 0  # each half of L2 keeps its own copy

    ordered = HALF_BYTES * BOX * (rows * a.order_cost + cols * b.order_cost / cluster)
    stage_cycles = max(
        2 * tile_m * tile_n * BOX / FLOPS_PER_CYCLE,
        HALF_BYTES * BOX * (rows + cols) / LANDED_BYTES_PER_CYCLE
        + MULTICAST_CYCLES * (cluster > 1),
        ordered / ORDERED_BYTES_PER_CYCLE,
    )

    def wave_cycles(clusters: int, stages: int) -> float:
        crowding = clusters * cluster * ordered / L2_BYTES_PER_CYCLE
        return TILE_CYCLES + stages * (stage_cycles + crowding)

    def cycles(splits: int) -> float:
        last_wave = wave_cycles(left * splits, cdiv(stages, splits)) if left else 0
        multiply = waves * wave_cycles(slots, stages) + last_wave
        partial_bytes = FLOAT_BYTES * rows * cols * cluster * left * splits
        reduce = REDUCE_CYCLES + partial_bytes / PARTIAL_BYTES_PER_CYCLE if splits > 1 else 0
        return max(multiply, from_dram / DRAM_BYTES_PER_CYCLE) + reduce

    most = max(1, min(slots // left, stages)) if left else 1
    splits = min(range(1, most + 1), key=cycles)
    split_tiles = left if splits > 1 else 0
    pieces = tiles + split_tiles * (splits - 1)
    # The fewest that need no more waves: an idle SM leaves its power to the others.
    clusters = min(slots, pieces) if split_tiles else cdiv(tiles, cdiv(tiles, slots))
    ends = CALL_CYCLES + CLUSTER_CYCLES * (cluster > 1)
    ends += HALF_BYTES * rows * cols // STORE_BYTES_PER_CYCLE
    pad = 2 * (a.padded_bytes + b.padded_bytes) / DRAM_BYTES_PER_CYCLE
    total = ends + pad + cycles(splits)
    return Schedule(down, across, tiles - split_tiles, split_tiles, splits, clusters, total)


def estimate_seconds(kernel: Kernel, card: Card, gemm: StridedGemm) -> float:
    if max(gemm.shape) > LONGEST_SIDE:
        return math.inf
    return schedule(kernel, card.facts, gemm).cycles / (card.facts.boost_mhz * 1e6)


def plan(program: Program, gemm: StridedGemm) -> Plan:
    if max(gemm.shape) > LONGEST_SIDE:
        raise ValueError(f"{program.kernel.name} takes sides up to {LONGEST_SIDE:,}")
    m, n, k = gemm.shape
    a, b = operands(gemm)
    c = Stack(gemm.batch, m, n, gemm.c.batch, gemm.c.row)
    # At a ragged end, the copy engine would write the rest of a row's last 16 bytes too.
    c_has_map = gemm.aligned and c.has_aligned_rows and n % CHUNK == 0
    tile_m, tile_n, cluster = _tiling(program.kernel)
    work = schedule(program.kernel, program.card, gemm)
    split_blocks = work.split_tiles * cluster

    launches = (
        ("pad", a.pad_blocks + b.pad_blocks),
        ("multiply" if cluster == 1 else "multiply_in_clusters", work.clusters * cluster),
        ("reduce", split_blocks * tile_n // CHUNK),
    )
    for_layout = program.specialised(a_k_major=int(a.is_k_major), b_k_major=int(b.is_k_major))
    launch = for_layout.sequence([(entry, blocks) for entry, blocks in launches if blocks])
    stacks = a.given.matrices > 1, b.given.matrices > 1

    @lru_cache(maxsize=64)
    def problem(
        at_a: int, at_b: int, at_c: int, workspace: int, alpha: float, beta: float
    ) -> bytes:
        a_map, a_padding = a.pack(at_a, workspace)
        b_map, b_padding = b.pack(at_b, workspace + a.padded_bytes)
        c_map = tensor_map(at_c, c, PATCH_ROWS) if c_has_map else b""
        where = at_c, c.row_stride, c.matrix_stride
        product = PRODUCT.pack(a_map, b_map, c_map, *where, m, n, k, alpha, beta, c_has_map)
        partial_sums = workspace + a.padded_bytes + b.padded_bytes
        return (
            product
            + a_padding
            + b_padding
            + SCHEDULE.pack(partial_sums, *work[:5], cdiv(k, BOX), *stacks)
        )

    def start(
        stream: int, a: int, b: int, c: int, c0: int, workspace: int, alpha: float, beta: float
    ) -> None:
        assert c0 == c or not beta
        launch(stream, problem(a, b, c, workspace, alpha, beta))

    partial_bytes = FLOAT_BYTES * tile_m * tile_n * split_blocks * work.splits
    return Plan(a.padded_bytes + b.padded_bytes + partial_bytes, start)


def _tiling(kernel: Kernel) -> tuple[int, int, int]:
    parameters = kernel.description.parameters
    return parameters["tile_m"], parameters["tile_n"], parameters["cluster_m"]
