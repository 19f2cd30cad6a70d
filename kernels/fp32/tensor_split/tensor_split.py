"""Plans a call of tensor_split.cu: which launches, on what grids, in what workspace."""

import itertools
import math
import struct
from typing import NamedTuple

from gemm_ladder.launcher import (
    WORTHWHILE_TENSOR_CEILING,
    Card,
    DriverFacts,
    Kernel,
    Plan,
    Program,
    StridedGemm,
    cdiv,
    plan_of,
)

# These mirror problem.cuh.
PANEL, K_UNIT, PATCHES_PER_TILE, SAMPLED_CELLS = 128, 64, 16, 16
LINE_BYTES = MASK_BYTES = 16
MOST_SAMPLE_SPLITS = 8
TALLY_BYTES = 16 + 256 * SAMPLED_CELLS * MOST_SAMPLE_SPLITS
FIELDS = struct.Struct("8q 9I 0q")

# The workspace may be this much larger than twice A and B. Problems that need more are mostly
# padding, or have a K too short to gain anything, and go to plain FP32 whole.
FIXED_BYTES = 2**26
LONGEST_K = 2**24  # the guard counts entries in floats
# Repairing ten dense outputs of a tile takes as long as its products in TF32. The budget is in the
# units of `cost_to_repair`, and is also the length of the list.
BUDGET_PER_K, MOST_BUDGET = 1 / 6, 2**21
FORECAST_FROM_K = 2500  # a shorter `duration_k` loses less to a wasted try than to the forecast

# The estimate. The times of a tile are given as the K that takes as long.
LAUNCH_CYCLES = 13_500
PACK_CYCLES_PER_K = 1  # a block goes through its lines alone, however few the lines are
PACK_SHARE = 0.77  # of DRAM's peak
STORE_K = 325  # to guard and store
SPLIT_K, EACH_SPLIT_K = 260, 45  # to leave partial sums, and to read those of one split
SHARES = {"wgmma_wide": 0.87, "wgmma": 0.81, "mma": 0.52}  # of the tensor cores' peak


class Schedule(NamedTuple):
    """How the tiles are dealt out to one block on each SM."""

    path: str
    down: int
    across: int
    whole_tiles: int
    cut_tiles: int = 0
    splits: int = 1

    @property
    def width(self) -> int:
        return 2 if self.path == "wgmma_wide" else 1

    @property
    def pieces(self) -> int:
        return self.whole_tiles // self.width + self.cut_tiles * self.splits

    def duration_k(self, k: int, sm_count: int) -> float:
        """The busiest SM's time, as the K of one tile at the tensor cores' peak."""
        units = cdiv(k, K_UNIT)
        waves = cdiv(self.whole_tiles // self.width, sm_count)
        total = waves * self.width * (units * K_UNIT + STORE_K)
        if self.cut_tiles:
            total += cdiv(units, self.splits) * K_UNIT + STORE_K
            total += SPLIT_K + EACH_SPLIT_K * self.splits
        return total / SHARES[self.path]


def schedule(gemm: StridedGemm, sm_count: int, wgmma: bool) -> Schedule:
    down, across = cdiv(gemm.m, PANEL), cdiv(gemm.n, PANEL)
    path, tiles = "wgmma" if wgmma else "mma", gemm.batch * down * across
    options = [Schedule(path, down, across, tiles)]
    if wgmma:  # wide pieces move fewer bytes
        even = across + across % 2
        options.append(Schedule("wgmma_wide", down, even, gemm.batch * down * even))
    # K is split for all tiles or for none, so that equal rows of A give equal rows of C.
    for splits in range(2, min(sm_count // tiles, gemm.k // K_UNIT) + 1):
        options.append(Schedule(path, down, across, 0, tiles, splits))
    return min(options, key=lambda option: option.duration_k(gemm.k, sm_count))


class Call(NamedTuple):
    launches: tuple[tuple[str, int], ...]  # entry points, with their numbers of blocks
    fields: bytes
    workspace_bytes: int = 0


def plan_call(gemm: StridedGemm, sm_count: int, wgmma: bool) -> Call:
    m, n, k = gemm.shape
    dealt = schedule(gemm, sm_count, wgmma)
    tiles = dealt.whole_tiles + dealt.cut_tiles
    a_count, b_count = _distinct(gemm)
    rows, cols = a_count * dealt.down * PANEL, b_count * dealt.across * PANEL
    budget = min(math.ceil(tiles * k * BUDGET_PER_K), MOST_BUDGET)
    sizes = (
        *(8 * lines * cdiv(k, K_UNIT) * K_UNIT for lines in (rows, cols)),  # hi and lo, in TF32
        *(rows * LINE_BYTES, cols * LINE_BYTES, TALLY_BYTES),
        *(tiles * PATCHES_PER_TILE * MASK_BYTES, 8 * budget),
        4 * PANEL * PANEL * dealt.cut_tiles * dealt.splits,
    )
    *offsets, total = itertools.accumulate((cdiv(size, 256) * 256 for size in sizes), initial=0)
    fits = total <= 8 * (a_count * m + b_count * n) * k + FIXED_BYTES
    # a.lo b.hi is added before a.hi b.lo, so the split would not keep a symmetric product so.
    if gemm.symmetric or not (fits and K_UNIT <= k <= LONGEST_K):
        down, across = cdiv(m, PANEL), cdiv(n, PANEL)
        tiles = gemm.batch * down * across
        return Call((("plain", tiles),), FIELDS.pack(*[0] * 8, down, across, tiles, *[0] * 6))

    k_majors = (not gemm.a.is_transposed, gemm.b.is_transposed)
    strided_lines = rows * (not k_majors[0]) + cols * (not k_majors[1])
    block_rows, block_cols = (_block_lines(strided_lines, k, each, sm_count) for each in k_majors)
    packers = rows // block_rows + cols // block_cols
    multipliers = min(dealt.pieces, sm_count)
    if not dealt.cut_tiles:  # as few as take no more waves, which leaves the others more power
        multipliers = cdiv(dealt.pieces, cdiv(dealt.pieces, sm_count))
    sample_splits = min(cdiv(k, 512), MOST_SAMPLE_SPLITS)  # so as to end before the packing does
    sample_splits *= dealt.duration_k(k, sm_count) >= FORECAST_FROM_K
    cut_patches = dealt.cut_tiles * PATCHES_PER_TILE
    launches = (
        ("pack", SAMPLED_CELLS * sample_splits + packers),
        (f"fp16_{dealt.path}", multipliers),
        ("fp16_reduce", cut_patches),
        ("recover", min(packers, 4 * sm_count)),
        (f"tf32_{dealt.path}", multipliers),
        ("tf32_reduce", min(cut_patches, sm_count)),
        ("plain", min(tiles, 2 * sm_count)),
    )
    line_bits = (lines.bit_length() - 1 for lines in (block_rows, block_cols))
    fields = FIELDS.pack(*offsets, *dealt[1:], budget, sample_splits, *line_bits)
    return Call(tuple(each for each in launches if each[1]), fields, total)


def _distinct(gemm: StridedGemm) -> tuple[int, int]:
    """How many matrices A and B have. One that the whole stack shares is packed once."""
    return gemm.batch if gemm.a.batch else 1, gemm.batch if gemm.b.batch else 1


def _block_lines(strided_lines: int, k: int, k_major: bool, sm_count: int) -> int:
    """The rows of A, or columns of B, that one block packs."""
    if k_major:  # few even out the blocks, and more keep all threads busy on a short K
        return next((each for each in (32, 16, 8) if each * k <= 8192), 4)
    # More make longer reads, if they still leave the SMs enough blocks.
    return 32 if strided_lines >= 256 * sm_count else 16 if strided_lines >= 30 * sm_count else 8


def estimate_seconds(kernel: Kernel, card: Card, gemm: StridedGemm) -> float:
    """Fitted to Hopper, and carried to other cards by their tensor cores' rate."""
    facts, wgmma = card.facts, _uses_wgmma(kernel, card.facts)
    ceiling = kernel.tensor_ceiling(card)
    if wgmma or not ceiling or ceiling < WORTHWHILE_TENSOR_CEILING:  # Hopper has fused_split
        return math.inf
    if not plan_call(gemm, facts.sm_count, wgmma).workspace_bytes:
        return math.inf
    dealt = schedule(gemm, facts.sm_count, wgmma)
    sm_flops_per_second = ceiling * facts.fp32_tflops * 1e12 / facts.sm_count
    a_count, b_count = _distinct(gemm)
    lines = a_count * (gemm.m + dealt.down * PANEL) + b_count * (gemm.n + dealt.across * PANEL)
    return (
        (LAUNCH_CYCLES + PACK_CYCLES_PER_K * gemm.k) / (facts.boost_mhz * 1e6)
        + 4 * lines * gemm.k / (PACK_SHARE * facts.dram_gbps * 1e9)
        + 2 * PANEL * PANEL * dealt.duration_k(gemm.k, facts.sm_count) / sm_flops_per_second
    )


def plan(program: Program, gemm: StridedGemm) -> Plan:
    call = plan_call(gemm, program.card.sm_count, _uses_wgmma(program.kernel, program.card))
    return plan_of(program, gemm, call.launches, call.workspace_bytes, call.fields)


def _uses_wgmma(kernel: Kernel, card: DriverFacts) -> bool:
    return card.sm == 90 and bool(kernel.description.parameters["use_wgmma"])
