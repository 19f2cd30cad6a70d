"""How the tensor-core kernels of both ladders divide a GEMM: the swap, the tile and split-K.

A launcher says which tiles it has, and how long a schedule would take. `fastest` does the rest.
This file is part of the code hash of each kernel that imports it.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple, Self

from gemm_ladder.launcher import DriverFacts, Map, Stack, StridedGemm, cdiv

CHUNK_K = 64
BY_TMA = 16  # as an alignment
MOST = 2**31 - 1024  # of a side and of the pieces, which are counted in ints


class Operand(NamedTuple):
    """Rows of A or columns of B, as real numbers."""

    lines: int
    matrices: int  # 1 if the whole stack shares it
    strides: tuple[int, int, int]  # to the next matrix, line and K
    k_major: bool
    alignment: int  # the bytes that can be copied at once
    is_padded: bool = False  # then all this describes a copy in the workspace

    def in_memory(self, k: int, element_bytes: int) -> Stack:
        matrix, line, along_k = self.strides
        rows, cols, leading = (self.lines, k, line) if self.k_major else (k, self.lines, along_k)
        cols = leading if self.is_padded else cols
        return Stack(self.matrices, rows, cols, matrix, leading, element_bytes)

    def map(self, address: Any, k: int, element_bytes: int, box_lines: int) -> Map | bytes:
        if self.alignment < BY_TMA:
            return bytes(128)
        box_rows = box_lines if self.k_major else CHUNK_K
        return Map(address, self.in_memory(k, element_bytes), box_rows)


class Product(NamedTuple):
    """A `StridedGemm` as a kernel sees it: real, and with A and B swapped if so planned."""

    a: Operand
    b: Operand
    k: int
    batch: int
    chunks: int
    is_swapped: bool
    is_symmetric: bool
    is_complex: bool
    c_is_aligned: bool  # the rows of C and C0 begin and end on 16 bytes

    @classmethod
    def of(cls, gemm: StridedGemm, element_bytes: int, is_complex: bool = False) -> Self:
        parts = 1 + is_complex
        size, k = parts * element_bytes, parts * gemm.k

        def operand(lines: int, matrix: int, line: int, along: int, lies_as_real: bool) -> Operand:
            leading, inner, length = (line, along, k) if along == 1 else (along, line, lines)
            alignment = math.gcd(BY_TMA, size * leading, size * matrix)
            is_plain = lies_as_real and inner == 1 and gemm.aligned and k > 0
            if not is_plain or (alignment < BY_TMA and length % 2):
                alignment = element_bytes
            strides = (parts * matrix, parts * line, parts * along)
            return Operand(lines, gemm.batch if matrix else 1, strides, along == 1, alignment)

        a = operand(gemm.m, *gemm.a, not is_complex or gemm.a.col == 1)
        b = operand(parts * gemm.n, gemm.b.batch, gemm.b.col, gemm.b.row, not is_complex)
        c_unit = element_bytes * math.gcd(gemm.n, *gemm.c[:2], *gemm.c0[:2])
        flags = gemm.symmetric and not is_complex, is_complex, gemm.aligned and not c_unit % 16
        return cls(a, b, k, gemm.batch, cdiv(k, CHUNK_K) or 1, False, *flags)

    def swapped(self) -> Self:
        """C' = B' A'. It turns every tile by a right angle."""
        return type(self)(self.b, self.a, *self[2:5], not self.is_swapped, *self[6:])


@dataclass(frozen=True)
class Tiling:
    tile_m: int
    tile_n: int
    cluster_m: int = 1  # blocks above one another, which are scheduled as one tile
    blocks_per_sm: int = 1  # several hide one another's waits, as on stacks of small matrices

    def in_triangle(self, down: int) -> int:
        """The places of a rectangle whose rows each hold a long and a short row of tiles."""
        to_spare = math.lcm(self.tile_m, self.tile_n) > max(self.tile_m, self.tile_n)
        return cdiv(down, 2) * (cdiv((down | 1) * self.tile_m, self.tile_n) + to_spare)


class Schedule(NamedTuple):
    """A piece is one of the first `whole_tiles`, or a split of one of the other tiles."""

    product: Any
    tiling: Any
    down: int
    across: int
    tiles: int  # of one matrix
    whole_tiles: int
    splits: int
    split_chunks: int
    pieces: int

    @classmethod
    def of(cls, p: Product, tiling: Tiling) -> "Schedule":
        down = cdiv(p.a.lines, tiling.cluster_m * tiling.tile_m)
        across = cdiv(p.b.lines, tiling.tile_n)
        tiles = tiling.in_triangle(down) if p.is_symmetric else down * across
        return cls(p, tiling, down, across, tiles, p.batch * tiles, 1, p.chunks, p.batch * tiles)

    def split(self, splits: int, whole_tiles: int = 0) -> "Schedule":
        """Into that many parts along K, or as few as are no longer."""
        depth = cdiv(self.product.chunks, splits)
        if (splits := cdiv(self.product.chunks, depth)) == 1:
            return self
        pieces = whole_tiles + splits * (self.pieces - whole_tiles)
        return Schedule(*self[:5], whole_tiles, splits, depth, pieces)

    def slots(self, sm_count: int) -> int:
        """The pieces in one wave."""
        return int(sm_count * self.tiling.blocks_per_sm // self.tiling.cluster_m)

    def fill(self, sm_count: int) -> float:
        waves = self.pieces / self.slots(sm_count)
        return waves / math.ceil(waves)

    def blocks(self, sm_count: int) -> int:
        """As few as take no more waves: an idle SM leaves its power to the others."""
        slots = self.slots(sm_count)
        is_mixed = 0 < self.whole_tiles < self.pieces
        clusters = slots if is_mixed else cdiv(self.pieces, cdiv(self.pieces, slots))
        return int(clusters * self.tiling.cluster_m)

    def sharers(self, threads: int, sm_count: int, most: int) -> int:
        """How many threads of `reduce` share an output, so that few outputs still fill the card."""
        count = 1
        while 4 * count <= self.splits and count < most and threads * count < 1024 * sm_count:
            count *= 2
        return count


class Estimate(NamedTuple):
    """What a launcher makes of one `Product`. Times are in cycles."""

    wholes: Iterable[Schedule]  # its options without split-K
    cycles: Callable[[Schedule], float]  # infinite, if the kernel cannot run it
    chunk: Callable[[Any], float]  # the least that an SM takes for a chunk of a tile
    launch: float  # what every schedule takes beside its work
    reduce: float  # the least that split-K adds to that
    traffic: float  # the least for the work, by its bytes


class Search(NamedTuple):
    """What a kernel may do about waves that would be part empty."""

    waves: tuple[float, ...]  # that the splits may fill
    splits_all: bool  # so that equal rows of A give equal rows of C; or else only the last wave

    def ever_finer(self, whole: Schedule, sm_count: int) -> Iterator[Schedule]:
        """The splits of a schedule that are worth an estimate."""
        slots, chunks, splits = whole.slots(sm_count), whole.product.chunks, 1
        left = whole.pieces if self.splits_all else whole.pieces % slots
        for waves in self.waves if left else ():
            count = cdiv(chunks, cdiv(chunks, int(waves * slots) // left or 1))
            if count > splits:
                yield whole.split(splits := count, whole.pieces - left)

    def fastest(self, estimates: list[Estimate], card: DriverFacts) -> tuple[float, Any]:
        """The seconds of the best of those schedules and their splits; and that one, or None."""
        least, best, sm_count, options = math.inf, None, card.sm_count, []
        # Nothing is estimated that would lose even with its work spread evenly over the SMs.
        for wholes, cycles_of, chunk, launch, reduce, traffic in estimates:
            for whole in wholes:
                p, tiling, pieces = whole.product, whole.tiling, whole.pieces
                even = pieces * p.chunks * chunk(tiling) / sm_count
                if launch + even < least and max(p.a.lines, p.b.lines, p.k, pieces) <= MOST:
                    if (cycles := cycles_of(whole)) < least:
                        least, best = cycles, whole
                    even = max(even, (cycles - launch) * whole.fill(sm_count), traffic)
                    options.append((launch + reduce + even, launch + reduce, whole, cycles_of))
        for bound, fixed, whole, cycles_of in sorted(options, key=itemgetter(0)):
            for split in self.ever_finer(whole, sm_count) if bound < least else ():
                if (cycles := cycles_of(split)) < least:
                    least, best = cycles, split
                if fixed + (cycles - fixed) * split.fill(sm_count) >= least:
                    break
        return least / (card.boost_mhz * 1e6), best


def longer(first: float, second: float) -> float:
    """Of two things that overlap. It is a little more where they are close."""
    return math.sqrt(math.hypot(first * first, second * second))
