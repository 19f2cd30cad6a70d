"""Plans a call of fused_split.cu: which operand goes where, the tile, and how far K is split."""

import itertools
import math
import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from gemm_ladder.launcher import (
    WORTHWHILE_TENSOR_CEILING,
    Card,
    DriverFacts,
    Given,
    Kernel,
    Launches,
    Map,
    Plan,
    Program,
    Stack,
    StridedGemm,
    Strides,
    cdiv,
)

# These mirror the sources.
TILE_M, CHUNK_K, PATCH_M, PATCH_N, PACK_WARPS, REDUCE_THREADS = 128, 64, 16, 32, 8, 256
COLUMN_BYTES, FLAG_BYTES = 4 * CHUNK_K + 20, 16  # of a `Panel`
BY_TMA = 4  # as an alignment

LONGEST_SIDE, MOST_PIECES = 2**31 - 1024, 2**31 - 1024  # both are counted in ints
SPARE_BYTES = 2**26  # the workspace may be this much larger than twice A and B
BF16_TIER_FROM = 2**33  # FMAs. A smaller product would feel that launch, which mostly finds no work


class Operand(NamedTuple):
    """Rows of A or columns of B, as real numbers."""

    lines: int
    matrices: int  # 1 if the whole stack shares it
    strides: tuple[int, ...]  # in floats: to the next matrix, line and K
    k_major: bool
    alignment: int  # the floats that can be copied at once


class Product(NamedTuple):
    """A `StridedGemm` as the kernel sees it: real, and with A and B swapped if so planned."""

    a: Operand
    b: Operand
    k: int
    batch: int
    is_swapped: bool
    is_symmetric: bool
    is_complex: bool
    has_float4s: bool  # C and C0

    @classmethod
    def of(cls, gemm: StridedGemm, is_complex: bool, is_swapped: bool) -> "Product":
        floats = 1 + is_complex

        def operand(lines: int, matrix: int, line: int, k: int, lies_as_real: bool) -> Operand:
            leading, inner, length = (line, k, floats * gemm.k) if k == 1 else (k, line, lines)
            alignment = math.gcd(BY_TMA, floats * leading, floats * matrix)
            is_plain = lies_as_real and inner == 1 and gemm.aligned and gemm.k > 0
            if not is_plain or (alignment == 2 and length % 2):
                alignment = 1
            strides = (floats * matrix, floats * line, floats * k)
            return Operand(lines, gemm.batch if matrix else 1, strides, k == 1, alignment)

        a = operand(gemm.m, *gemm.a, not is_complex or gemm.a.col == 1)
        b = operand(floats * gemm.n, gemm.b.batch, gemm.b.col, gemm.b.row, not is_complex)
        a, b = (b, a) if is_swapped else (a, b)
        is_symmetric = gemm.symmetric and not is_complex
        has_float4s = gemm.aligned and math.gcd(4, gemm.n, *gemm.c[:2], *gemm.c0[:2]) == 4
        flags = is_swapped, is_symmetric, is_complex, has_float4s
        return cls(a, b, floats * gemm.k, gemm.batch, *flags)

    @property
    def chunks(self) -> int:
        return max(1, cdiv(self.k, CHUNK_K))

    @property
    def operand_bytes(self) -> int:
        b_lines = self.b.matrices * self.b.lines // (1 + self.is_complex)
        return 4 * self.k * (self.a.matrices * self.a.lines + b_lines)

    @property
    def outputs(self) -> int:
        return self.batch * self.a.lines * self.b.lines

    @property
    def has_bf16_tier(self) -> bool:
        return self.outputs * self.k >= BF16_TIER_FROM

    @property
    def split_strides(self) -> Strides:
        """A split's sums lie as the caller's C does, with rows of whole float4s."""
        rows, cols = (self.a.lines, self.b.lines)[:: -1 if self.is_swapped else 1]
        leading = 4 * cdiv(cols, 4)
        return Strides(rows * leading, leading, 1)


class Tiling(NamedTuple):
    tile_n: int
    mma_n: int
    b_is_packed: bool
    a_slots: int  # B gets the rest of shared memory


TILINGS = (
    Tiling(256, 64, True, 2),
    Tiling(192, 64, True, 3),
    Tiling(128, 64, True, 3),
    Tiling(96, 96, True, 3),
    Tiling(128, 128, False, 2),
    Tiling(96, 96, False, 3),
    Tiling(64, 64, False, 4),
    Tiling(32, 32, False, 4),
)
BF16_TILING = Tiling(128, 128, False, 2)


class Schedule(NamedTuple):
    """K is split alike for every tile, so that equal rows of A give equal rows of C."""

    product: Product
    tiling: Tiling
    down: int
    across: int
    tiles: int  # of one matrix
    splits: int
    split_chunks: int

    @classmethod
    def of(cls, product: Product, tiling: Tiling, splits: int = 1) -> "Schedule":
        down, across = cdiv(product.a.lines, TILE_M), cdiv(product.b.lines, tiling.tile_n)
        tiles = down * (down + 1) // 2 if product.is_symmetric else down * across
        depth = cdiv(product.chunks, splits)
        return cls(product, tiling, down, across, tiles, cdiv(product.chunks, depth), depth)

    @property
    def pieces(self) -> int:
        return self.splits * self.product.batch * self.tiles

    @property
    def panels(self) -> int:
        """Those that are packed, in each chunk."""
        return self.tiling.b_is_packed * self.product.b.matrices * self.across

    @property
    def workspace_parts(self) -> tuple[int, int, int]:
        """The bytes of packed B, of the flags of open patches, and of the splits' sums."""
        p, products = self.product, self.splits * self.product.batch
        packed = self.panels * p.chunks * (self.tiling.tile_n * COLUMN_BYTES + FLAG_BYTES)
        flags = products * self.down * (TILE_M // PATCH_M) * cdiv(p.b.lines, PATCH_N)
        sums = 4 * products * p.split_strides.batch if self.splits > 1 else 0
        return 256 * cdiv(packed, 256), 256 * cdiv(flags, 256) * p.has_bf16_tier, sums


class Costs(NamedTuple):
    """In cycles, or as factors. tests/on_gpu/fit_fused_split.py has fitted them on an H100."""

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


def seconds(schedule: Schedule, card: DriverFacts, costs: Costs = COSTS) -> float:
    p, (tile_n, _, is_packed, _) = schedule.product, schedule.tiling
    packed, _, sums = schedule.workspace_parts
    hertz = card.boost_mhz * 1e6

    def dram_cycles(size: int) -> float:
        in_l2 = min(size, card.l2_bytes**2 / 4 / max(size, 1))
        return (size - in_l2 * (1 - costs.cached)) / (card.dram_gbps * 1e9) * hertz

    copied = TILE_M / p.a.alignment * (p.a.alignment < BY_TMA)
    copied += tile_n / p.b.alignment * (p.b.alignment < BY_TMA and not is_packed)
    consumer = costs.chunk + tile_n * (costs.chunk_col + costs.splitter_col * (not is_packed))
    chunk = _longer(max(consumer, tile_n * costs.tensor_col), copied * costs.copied_line)
    is_direct = (sums or p.has_float4s) and not (p.is_swapped or p.is_symmetric or p.is_complex)
    col = costs.stored_col if is_direct else costs.staged_col
    col += costs.unaligned_col * (not (sums or p.has_float4s))
    piece = schedule.split_chunks * chunk + min(tile_n, p.b.lines) * col
    busiest = cdiv(schedule.pieces, card.sm_count) * piece
    busiest *= 1 + costs.throttling * busiest / (busiest + 1e5)
    read, written = p.operand_bytes, sums or 4 * p.outputs
    slowness = (costs.dram if p.a.alignment == BY_TMA else costs.unaligned) * read
    slowness = (slowness + costs.written * written) / (read + written)
    cycles = costs.launch * (1 + p.has_bf16_tier / 2)
    cycles += _longer(busiest, slowness * dram_cycles(read + written))
    if packed:
        waves = cdiv(schedule.panels * schedule.splits * tile_n // PATCH_N, card.sm_count)
        rounds = waves * cdiv(schedule.split_chunks, PACK_WARPS) * costs.pack_round
        cycles += costs.pack + _longer(rounds, costs.pack_dram * dram_cycles(2 * packed))
    if sums:
        cycles += costs.reduce + costs.reduce_dram * dram_cycles(sums + 4 * p.outputs)
    return cycles / hertz


def _longer(first: float, second: float) -> float:
    """Of two things that overlap. It is a little more where they are close."""
    return float((first**4 + second**4) ** 0.25)


def schedules(gemm: StridedGemm, is_complex: bool, sm_count: int) -> Iterator[Schedule]:
    """All that are worth an estimate, and within the kernel's limits."""
    if (1 + is_complex) * max(gemm.shape) > LONGEST_SIDE:
        return
    for is_swapped in (False,) if is_complex or gemm.symmetric else (False, True):
        p = Product.of(gemm, is_complex, is_swapped)
        for tiling in TILINGS:
            is_half_empty = tiling.tile_n >= 2 * max(p.b.lines, PATCH_N)
            if tiling.tile_n != TILE_M if p.is_symmetric else is_half_empty:
                continue
            whole = Schedule.of(p, tiling)
            # Splits that fill a few waves as well as they can.
            counts = (waves * sm_count // whole.pieces for waves in (1, 2, 3))
            for each in dict.fromkeys([whole, *(Schedule.of(p, tiling, n) for n in counts if n)]):
                fits = sum(each.workspace_parts) <= 2 * p.operand_bytes + SPARE_BYTES
                if fits and each.pieces <= MOST_PIECES:
                    yield each


@lru_cache(maxsize=16)  # the plan follows the estimate
def best_schedule(gemm: StridedGemm, is_complex: bool, card: DriverFacts) -> Schedule | None:
    options = schedules(gemm, is_complex, card.sm_count)
    return min(options, key=lambda option: seconds(option, card), default=None)


def estimate_seconds(kernel: Kernel, card: Card, gemm: StridedGemm) -> float:
    if (kernel.tensor_ceiling(card) or 0) < WORTHWHILE_TENSOR_CEILING:  # as on a cut-down card
        return math.inf
    best = best_schedule(gemm, kernel.precision.dtype == "complex64", card.facts)
    return math.inf if best is None else seconds(best, card.facts)


def plan(program: Program, gemm: StridedGemm) -> Plan:
    best = best_schedule(gemm, program.kernel.precision.dtype == "complex64", program.card)
    if best is None:
        raise ValueError(f"fused_split takes sides of up to {LONGEST_SIDE:,} floats")
    return plan_by(program, gemm, best)


def parameters_of(p: Product, tiling: Tiling, tier: int = 0) -> dict[str, int]:
    chosen = {
        **tiling._asdict(),
        **{"a_k_major": p.a.k_major, "a_alignment": p.a.alignment},
        **{"b_k_major": p.b.k_major, "b_alignment": p.b.alignment},
        **{"is_swapped": p.is_swapped, "is_symmetric": p.is_symmetric, "is_complex": p.is_complex},
    }
    return {name: int(value) for name, value in chosen.items()} | {"tier": tier}


def plan_by(program: Program, gemm: StridedGemm, schedule: Schedule) -> Plan:
    p, tiling, splits = schedule.product, schedule.tiling, schedule.splits
    sm_count, built = program.card.sm_count, program.specialised(**parameters_of(p, tiling))
    float4s, sharers = p.batch * p.split_strides.batch // 4, 1
    while 4 * sharers <= splits and sharers < 32 and float4s * sharers < 1024 * sm_count:
        sharers *= 2  # few outputs with many splits would leave `reduce` too few threads

    launches = []
    if tiling.b_is_packed:
        launches.append(built.launch("pack", splits * schedule.panels * tiling.tile_n // PATCH_N))
    # As few blocks as take no more waves, which leaves the others more power.
    launches.append(
        built.launch("multiply", cdiv(schedule.pieces, cdiv(schedule.pieces, sm_count)))
    )
    if p.has_bf16_tier:
        in_bf16 = program.specialised(**parameters_of(p, BF16_TILING, tier=1))
        launches.append(in_bf16.launch("multiply", sm_count))
    if splits > 1:
        launches.append(built.launch("reduce", cdiv(float4s * sharers, REDUCE_THREADS)))
    return Plan(sum(schedule.workspace_parts), Launches(launches, _fields(gemm, schedule, sharers)))


def _fields(gemm: StridedGemm, schedule: Schedule, sharers: int) -> list[Any]:
    """Those of `Problem` in problem.cuh."""
    p, tiling, splits = schedule.product, schedule.tiling, schedule.splits
    a, b = (Given.B, Given.A) if p.is_swapped else (Given.A, Given.B)
    offsets = itertools.accumulate(schedule.workspace_parts[:2], initial=0)
    packed_b, open_flags, sums = (Given.WORKSPACE + offset for offset in offsets)
    c_strides = ((1 + p.is_complex) * stride for stride in (*gemm.c[:2], *gemm.c0[:2]))
    scalars = Given.ALPHA, Given.ALPHA_IMAG, Given.BETA, Given.BETA_IMAG
    to_c = [Given.C, Given.C0, *scalars, struct.pack("5q", *c_strides, 0)]
    split = p.split_strides
    to_sums = [
        sums,
        sums,
        struct.pack("4f 5q", 1, 0, 0, 0, *split[:2], 0, 0, p.batch * split.batch),
    ]
    return [
        _map(a, p.a, p.k, TILE_M),
        _map(b, p.b, p.k, PATCH_N if tiling.b_is_packed else tiling.tile_n),
        _map(b, p.b, p.k, BF16_TILING.tile_n) if p.has_bf16_tier else bytes(128),
        *(a, struct.pack("3q 2i", *p.a.strides, p.a.lines, p.k)),
        *(b, struct.pack("3q 2i", *p.b.strides, p.b.lines, p.k)),
        *(to_sums if splits > 1 else to_c),
        *(*to_c, packed_b, open_flags),
        struct.pack("4i", p.a.lines, p.b.lines, p.k, p.batch),
        struct.pack("3i", p.chunks, splits, schedule.split_chunks),
        struct.pack("4I", schedule.down, schedule.across, schedule.tiles, schedule.pieces),
        struct.pack("i f", sharers, 2**27 / min(max(p.k, 32), 2**16)),
        struct.pack("2?", splits > 1 or p.has_float4s, p.has_bf16_tier),
    ]


def _map(address: Any, operand: Operand, k: int, box_lines: int) -> Map | bytes:
    if operand.alignment < BY_TMA:
        return bytes(128)
    matrix_stride, line_stride, k_stride = operand.strides
    rows, cols, leading, box_rows = (
        (operand.lines, k, line_stride, box_lines)
        if operand.k_major
        else (k, operand.lines, k_stride, CHUNK_K)
    )
    stack = Stack(operand.matrices, rows, cols, matrix_stride, leading, element_bytes=4)
    return Map(address, stack, box_rows)
