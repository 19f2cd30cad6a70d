"""Plans a call of bf16_general.cu: what to pad, how to split K, and how long it should take."""

import math
import struct
from functools import lru_cache
from typing import NamedTuple

from gemm_ladder.launcher import (
    Card,
    Kernel,
    Plan,
    Program,
    Stack,
    StridedGemm,
    Strides,
    cdiv,
    tensor_map,
)

# These mirror Product (parts/boxes.cuh), Padding (parts/pad.cuh) and Problem (bf16_general.cu).
PRODUCT = struct.Struct("128s 128s 128s P 2q 3i 2f i 16x")
PADDING = struct.Struct("2P 2q 3i I")
SCHEDULE = struct.Struct("P 6I 2i 56x")
BOX, PATCH_ROWS, CHUNK, CHUNKS_PER_PAD_BLOCK = 64, 16, 8, 1024
HALF_BYTES, FLOAT_BYTES = 2, 4
LONGEST_SIDE = 2**31 - 2**10  # a box's corner is an int

# The estimate, in cycles of an SM.
FLOPS_PER_CYCLE = 4096
LOAD_BYTES_PER_CYCLE = 64
TILE_CYCLES, STORE_BYTES_PER_CYCLE = 500, 64
REDUCE_CYCLES, PARTIAL_BYTES_PER_CYCLE = 3000, 2000


class Operand(NamedTuple):
    """A or B, by the rows that it has in memory."""

    given: Stack
    read: Stack  # by the copy engine
    is_k_major: bool
    is_padded: bool

    @classmethod
    def of(
        cls, gemm: StridedGemm, strides: Strides, rows: int, cols: int, k_side: str
    ) -> "Operand":
        if strides.is_transposed:
            rows, cols = cols, rows
        matrices = gemm.batch if strides.batch else 1
        given = read = Stack(matrices, rows, cols, strides.batch, strides.leading)
        if is_padded := bool(gemm.k) and not (gemm.aligned and given.has_aligned_rows):
            stride = cdiv(cols, BOX if cols > 4 * BOX else CHUNK) * (
                BOX if cols > 4 * BOX else CHUNK
            )
            read = Stack(matrices, rows, stride, rows * stride, stride)
        return cls(given, read, (k_side == "cols") != strides.is_transposed, is_padded)

    @property
    def padded_bytes(self) -> int:
        size = HALF_BYTES * self.read.matrices * self.read.matrix_stride
        return cdiv(size, 256) * 256 if self.is_padded else 0

    @property
    def pad_blocks(self) -> int:
        runs = cdiv(self.read.matrix_stride // CHUNK, CHUNKS_PER_PAD_BLOCK)
        return self.read.matrices * runs if self.is_padded else 0

    def pack(self, address: int, copy: int) -> tuple[bytes, bytes]:
        """Its tensor map and its Padding."""
        _, rows, cols, matrix_stride, row_stride = self.given
        chunks = self.read.row_stride // CHUNK if self.is_padded else 0
        return (
            tensor_map(copy if self.is_padded else address, self.read, BOX),
            PADDING.pack(
                address, copy, row_stride, matrix_stride, rows, cols, chunks, self.pad_blocks
            ),
        )


class Schedule(NamedTuple):
    down: int
    across: int
    whole_tiles: int
    split_tiles: int
    splits: int
    clusters: int
    cycles: float


def schedule(kernel: Kernel, sm_count: int, gemm: StridedGemm) -> Schedule:
    """The tiles that would leave the last wave part empty are split along K, if that pays."""
    tile_m, tile_n, cluster = _tiling(kernel)
    down, across = cdiv(gemm.m, cluster * tile_m), cdiv(gemm.n, tile_n)
    tiles, slots, stages = gemm.batch * down * across, sm_count // cluster, cdiv(gemm.k, BOX)
    waves, left = divmod(tiles, slots)

    def piece_cycles(stages: int) -> float:
        products = 2 * tile_m * tile_n * BOX / FLOPS_PER_CYCLE
        loads = HALF_BYTES * (tile_m + tile_n) * BOX / LOAD_BYTES_PER_CYCLE
        store = HALF_BYTES * tile_m * tile_n / STORE_BYTES_PER_CYCLE
        return stages * max(products, loads) + TILE_CYCLES + store

    def last_wave_cycles(splits: int) -> float:
        if splits == 1:
            return piece_cycles(stages) if left else 0
        partial_bytes = FLOAT_BYTES * tile_m * tile_n * cluster * left * splits
        reduce = REDUCE_CYCLES + partial_bytes / PARTIAL_BYTES_PER_CYCLE
        return piece_cycles(cdiv(stages, splits)) + reduce

    most = max(1, min(slots // left, stages)) if left else 1
    splits = min(range(1, most + 1), key=last_wave_cycles)
    split_tiles = left if splits > 1 else 0
    pieces = tiles + split_tiles * (splits - 1)
    # The fewest that need no more waves: an idle SM leaves its power to the others.
    clusters = min(slots, pieces) if split_tiles else cdiv(tiles, cdiv(tiles, slots))
    cycles = waves * piece_cycles(stages) + last_wave_cycles(splits)
    return Schedule(down, across, tiles - split_tiles, split_tiles, splits, clusters, cycles)


def estimate_seconds(kernel: Kernel, card: Card, gemm: StridedGemm) -> float:
    if max(gemm.shape) > LONGEST_SIDE:
        return math.inf
    return schedule(kernel, card.facts.sm_count, gemm).cycles / (card.facts.boost_mhz * 1e6)


def plan(program: Program, gemm: StridedGemm) -> Plan:
    if max(gemm.shape) > LONGEST_SIDE:
        raise ValueError(f"{program.kernel.name} takes sides up to {LONGEST_SIDE:,}")
    m, n, k = gemm.shape
    a, b = Operand.of(gemm, gemm.a, m, k, "cols"), Operand.of(gemm, gemm.b, k, n, "rows")
    c = Stack(gemm.batch, m, n, gemm.c.batch, gemm.c.row)
    c_has_map = gemm.aligned and c.has_aligned_rows and n % CHUNK == 0
    tile_m, tile_n, cluster = _tiling(program.kernel)
    work = schedule(program.kernel, program.card.sm_count, gemm)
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
        return product + a_padding + b_padding + SCHEDULE.pack(partial_sums, *work[:5], cdiv(k, BOX), *stacks)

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
