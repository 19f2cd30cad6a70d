"""Plans a call of pipelined.cu: what each way to split K would cost, and so which to take.

The same estimate picks the tile configuration. It counts the cycles of the busiest SM.
"""

import heapq
import math
import struct
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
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
    resident_blocks,
)

FIELDS = struct.Struct("q 4I")  # mirrors pipelined.cu

# Costs in a warp's issue slots, of which an SM has four a cycle. Fitted to the H100.
LOAD_SLOTS = 3.3  # a float4 from shared memory
COPY_SLOTS = 2.6  # a copy from global memory
STAGE_SLOTS = 13  # a result, from one slice to shared memory and back
STORE_SLOTS = 17  # a store of a float or a float4 to C
# Costs in cycles.
LAUNCH_CYCLES = 3400
WAVE_CYCLES = 980  # until a block's first copies have landed
DRAM_CYCLES = 1300  # from a copy's start until its stage is used, if L2 cannot hold the operands
REDUCE_CYCLES = 4300
PIECE_CYCLES = 80  # for a thread of `reduce` to load one piece
REDUCE_BYTES_PER_CYCLE = 20  # of an SM
COPY_BYTES_PER_CYCLE = 32  # of an SM, from L2
STALLED_WARPS = 0.48  # of an SM's, at any time; this counts where it has few
UNALIGNED = 1.2  # rows that straddle sectors stall warps for longer, and move more bytes
CROWDING = 0.14  # an SM's blocks tend to end together, and it then takes more than its share


class Split(NamedTuple):
    piece_k: int
    tiles: int
    pieces: int = 1

    @property
    def blocks(self) -> int:
        return self.tiles * self.pieces


def has_float4s(gemm: StridedGemm) -> bool:
    """Whether C, and each operand that is not K-major, can be moved 16 bytes at a time."""
    counts = [gemm.n, gemm.c.row, gemm.c.batch, gemm.c0.row, gemm.c0.batch]
    counts += [gemm.m, gemm.a.col, gemm.a.batch] if gemm.a.is_transposed else []
    counts += [] if gemm.b.is_transposed else [gemm.b.row, gemm.b.batch]
    return gemm.aligned and not any(count % 4 for count in counts)


@cache
def _block(kernel: Kernel, card: DriverFacts) -> tuple[int, int]:
    """Its warps, and how many such blocks are resident on an SM."""
    (threads,), shared_bytes = kernel.launch("multiply_float4s")
    fitting, _ = resident_blocks(card, threads, 1, shared_bytes)
    return threads // 32, min(kernel.description.parameters["blocks_per_sm"], fitting)


class Model:
    """One tile configuration, on one card, for one product."""

    def __init__(self, kernel: Kernel, card: DriverFacts, gemm: StridedGemm) -> None:
        self.card, self.gemm = card, gemm
        p = kernel.description.parameters
        self.tile_k, self.tile_floats = p["tile_k"], p["tile_m"] * p["tile_n"]
        self.k_in_flight = (p["stages"] - 1) * self.tile_k
        self.tiles = gemm.batch * cdiv(gemm.m, p["tile_m"]) * cdiv(gemm.n, p["tile_n"])
        self.warps, self.resident = _block(kernel, card)

        floats, self.straddling = (4, 1.0) if has_float4s(gemm) else (1, UNALIGNED)
        copied_bytes = 4 * self.tiles * (p["tile_m"] + p["tile_n"]) * gemm.k
        self.l2_cycles = self.straddling * copied_bytes / (card.sm_count * COPY_BYTES_PER_CYCLE)
        self.hertz, self.dram_bytes = card.boost_mhz * 1e6, gemm.batch * gemm.shape.float32_bytes
        self.dram_cycles = self.dram_bytes / (card.dram_gbps * 1e9) * self.hertz
        loads = self.tile_floats * (1 / p["thread_m"] + 1 / p["thread_n"]) / 4
        copies = p["tile_m"] / (floats if gemm.a.is_transposed else 1)
        copies += p["tile_n"] / (1 if gemm.b.is_transposed else floats)
        issue_cycles = (self.tile_floats + LOAD_SLOTS * loads + COPY_SLOTS * copies) / 128
        self.cycles_per_k = max(issue_cycles, self.tile_floats / card.fp32_lanes_per_sm)
        store_slots = STAGE_SLOTS * p["slices"] + STORE_SLOTS / floats
        self.store_cycles = self.tile_floats * store_slots / 128

    def ranked_splits(self) -> list[Split]:
        return sorted(dict.fromkeys(self._splits()), key=self.seconds)

    @cached_property
    def best(self) -> Split:
        whole = Split(self.gemm.k, self.tiles)
        return whole if self.seconds(whole) <= self.least_seconds(True) else self.ranked_splits()[0]

    def least_seconds(self, is_cut: bool) -> float:
        """As if every SM were full of warps, and a cut gave each the very same share."""
        sms = self.card.sm_count
        tiles = self.tiles / sms if is_cut else cdiv(self.tiles, sms)
        stalls = 1 + STALLED_WARPS / (self.warps * self.resident)
        cycles = tiles * self._block_cycles(self.gemm.k) * stalls + WAVE_CYCLES
        cycles = LAUNCH_CYCLES + math.hypot(cycles, self.dram_cycles, self.l2_cycles)
        return (cycles + is_cut * (REDUCE_CYCLES + 2 * PIECE_CYCLES)) / self.hertz

    def seconds(self, split: Split) -> float:
        k, sms = self.gemm.k, self.card.sm_count
        busiest = _busiest(
            sms,
            (split.tiles * (split.pieces - 1), self._block_cycles(split.piece_k)),
            (split.tiles, self._block_cycles(k - (split.pieces - 1) * split.piece_k)),
        )
        waves, late = divmod(split.blocks, sms * self.resident)
        if waves:
            extra_blocks = min(late, self.resident) - cdiv(late, sms)
            busiest += CROWDING * extra_blocks * self._block_cycles(split.piece_k)
        warps = self.warps * min(cdiv(split.blocks, sms), self.resident)
        busiest *= 1 + STALLED_WARPS * self.straddling**2 / warps
        if self.dram_bytes > self.card.l2_bytes / 2:
            busiest = max(busiest, DRAM_CYCLES * split.piece_k / self.k_in_flight)
        cycles = busiest + WAVE_CYCLES * cdiv(split.blocks, sms * self.resident)
        # A thin product waits for memory, whatever the tile. This joins the limits smoothly.
        cycles = LAUNCH_CYCLES + math.hypot(cycles, self.dram_cycles, self.l2_cycles)
        if split.pieces > 1:
            cycles += REDUCE_CYCLES + PIECE_CYCLES * split.pieces
            cycles += self.workspace_bytes(split) / (sms * REDUCE_BYTES_PER_CYCLE)
        return cycles / self.hertz

    def workspace_bytes(self, split: Split) -> int:
        return 4 * self.tile_floats * split.blocks * (split.pieces > 1)

    def _block_cycles(self, depth: int) -> float:
        return cdiv(depth, self.tile_k) * self.tile_k * self.cycles_per_k + self.store_cycles

    def _splits(self) -> Iterator[Split]:
        """No cut at all, and cuts that would keep every SM busy for a few waves."""
        k = self.gemm.k
        yield Split(k, self.tiles)
        for per_sm in range(1, self.resident + 1):
            wave = self.card.sm_count * per_sm
            pieces, idle = divmod(wave, self.tiles)
            counts = (pieces // 2, *(waves * wave // self.tiles for waves in (1, 2, 3)))
            depths = [k / count for count in counts if count]
            if (
                idle and 0 < pieces < 4 and self.resident == 1
            ):  # else blocks start wherever they fit
                # Shorter pieces, and a stub of each tile: the idle places take several stubs each.
                stubs = cdiv(self.tiles, idle)
                overhead_k = (self.store_cycles + WAVE_CYCLES) / self.cycles_per_k
                depths.append((stubs * k + (stubs - 1) * overhead_k) / (stubs * pieces + 1))
            for depth in depths:
                piece_k = math.ceil(depth / self.tile_k) * self.tile_k
                if piece_k < k:
                    yield Split(piece_k, self.tiles, cdiv(k, piece_k))


_model = lru_cache(maxsize=32)(Model)  # for its bound, then its estimate, and then its plan


def _busiest(sms: int, *batches: tuple[int, float]) -> float:
    """The most that an SM gets, when each block of (count, cycles) goes to the least busy one."""
    groups = [(0.0, sms)]  # (cycles so far, how many SMs have that)
    for blocks, cycles in batches:
        if len(groups) == 1:
            rounds, blocks = divmod(blocks, sms)
            groups = [(groups[0][0] + rounds * cycles, sms)]
        while blocks:
            load, count = heapq.heappop(groups)
            taken = min(count, blocks)
            heapq.heappush(groups, (load + cycles, taken))
            if taken < count:
                heapq.heappush(groups, (load, count - taken))
            blocks -= taken
    return max(groups)[0]


def least_seconds(kernel: Kernel, card: Card, gemm: StridedGemm) -> float:
    if kernel.configurations:  # for them all: the FP32 peak
        start = (LAUNCH_CYCLES + WAVE_CYCLES) / (card.facts.boost_mhz * 1e6)
        return start + gemm.batch * gemm.shape.flops / (card.facts.fp32_tflops * 1e12)
    model = _model(kernel, card.facts, gemm)
    return min(map(model.least_seconds, (False, True))) if model.resident else math.inf


def estimate_seconds(kernel: Kernel, card: Card, gemm: StridedGemm) -> float:
    model = _model(kernel, card.facts, gemm)
    return model.seconds(model.best) if model.resident else math.inf


def plan(program: Program, gemm: StridedGemm) -> Plan:
    p, model = program.parameters, _model(program.kernel, program.card, gemm)
    split = model.ranked_splits()[: p["plan_rank"] + 1][-1] if p["plan_rank"] else model.best
    launches = [("multiply_float4s" if has_float4s(gemm) else "multiply_floats", split.blocks)]
    if split.pieces > 1:
        launches.append(("reduce", split.tiles * model.tile_floats // 4 // p["reduce_threads"]))
    fields = FIELDS.pack(*split, cdiv(gemm.n, p["tile_n"]), model.tiles // gemm.batch)
    return plan_of(program, gemm, launches, model.workspace_bytes(split), fields)
