"""What can be known of the kernels on Hopper without one: their plans, and what ptxas says."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from on_gpu.fit_costs import launcher_of, schedules
from test_pipelined import KERNELS, card_like

from gemm_ladder.core.compile.nvrtc import compile_kernel
from gemm_ladder.core.describe import sources
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.folders import bundled_study

GENERAL, H100 = KERNELS["bf16_general"], card_like("h100").facts
LAUNCHER = launcher_of(GENERAL)
SIDES = st.floats(0, 16).map(lambda power: int(2**power))
GEMMS = st.builds(
    StridedGemm.without_gaps,
    st.builds(Shape, SIDES, SIDES, st.just(0) | SIDES),
    st.sampled_from([1, 3, 1000]),
    st.sampled_from(["nn", "nt", "tn", "tt"]),
)


def fastest(m, n, k, batch=1, layout="nn"):
    return LAUNCHER.fastest(StridedGemm.without_gaps(Shape(m, n, k), batch, layout), H100)[1]


@given(GEMMS, st.sampled_from([8, 132]))
def test_a_schedule_covers_every_tile_and_gives_no_split_an_empty_k(gemm, sm_count):
    options = list(schedules(LAUNCHER, gemm, H100.model_copy(update={"sm_count": sm_count})))
    assert options
    for _, each in options:
        tiling, split_tiles = each.tiling, gemm.batch * each.tiles - each.whole_tiles
        rows, cols = (gemm.n, gemm.m) if each.product.is_swapped else (gemm.m, gemm.n)
        assert 0 <= each.down * tiling.cluster_m * tiling.tile_m - rows < 256
        assert 0 <= each.across * tiling.tile_n - cols < tiling.tile_n
        assert each.pieces == each.whole_tiles + split_tiles * each.splits
        assert each.splits == 1 or (each.splits - 1) * 64 < gemm.k
        assert 1 <= each.blocks(sm_count) <= sm_count * tiling.blocks_per_sm
        assert each.pieces - each.whole_tiles <= 2 * each.slots(sm_count)  # this bounds the sums


@given(GEMMS, st.booleans())
def test_tma_reads_only_aligned_rows_and_nothing_aligned_is_copied(gemm, aligned):
    as_given, *_ = products = LAUNCHER.products(gemm._replace(aligned=aligned))
    for product in (each for each in products if not each.is_swapped):
        for own, read in zip(as_given[:2], product[:2], strict=True):
            was, now = own.in_memory(gemm.k, 2), read.in_memory(gemm.k, 2)
            assert read.alignment < 16 or (now.has_aligned_rows and (aligned or read.is_padded))
            assert not (read.is_padded and own.alignment == 16)
            assert (now.matrices, now.rows) == (was.matrices, was.rows) and now.cols >= was.cols


def test_few_tiles_and_a_long_k_still_fill_the_card():
    assert fastest(128, 192, 50000).splits > 8


def test_small_matrices_share_an_sm():
    assert fastest(64, 56, 48, batch=30000).tiling.blocks_per_sm > 1
    assert fastest(19, 23, 21, batch=30000).tiling is LAUNCHER.SMALL


def test_unaligned_rows_are_copied_only_if_many_tiles_read_them():
    assert not fastest(50001, 100, 501).product.a.is_padded
    assert fastest(5001, 5001, 5001).product.a.is_padded


def test_a_change_to_the_shared_scheduling_changes_the_hashes_of_both_ladders(
    tmp_path, monkeypatch
):
    (edited := tmp_path / sources.SCHEDULING.name).write_text(
        sources.SCHEDULING.read_text() + "x = 1"
    )
    before = {name: kernel.code_hash for name, kernel in KERNELS.items()}
    monkeypatch.setattr(sources, "SCHEDULING", edited)
    after = load_kernels(bundled_study())
    changed = {name for name in after if after[name].code_hash != before[name]}
    assert changed == {"fused_split", "bf16_general", "auto"}


def builds():
    """Each tile, and each way of loading and of storing with some."""
    aligned, neither = (StridedGemm.without_gaps(Shape(*[side] * 3)) for side in (512, 511))
    yield from ((LAUNCHER.products(aligned)[0], tiling) for tiling in LAUNCHER.TILINGS)
    *unaligned, padded = LAUNCHER.products(neither)
    yield unaligned[0], LAUNCHER.SMALL
    yield from ((padded, LAUNCHER.TILINGS[end]) for end in (0, -1))
    yield from ((unaligned[i % 3], tiling) for i, tiling in enumerate(LAUNCHER.UNALIGNED_TILINGS))


@pytest.mark.parametrize("build", list(builds()))
def test_every_tile_fits_on_an_sm_with_its_mmas_asynchronous(build):
    kernel = GENERAL.with_parameters(LAUNCHER.parameters_of(*build))
    log, ((threads,), shared_bytes) = compile_kernel(kernel, 90).log, kernel.launch("multiply")
    assert "Performance Loss" not in log and set(re.findall(r"(\d+) bytes spill", log)) == {"0"}
    assert build[1].blocks_per_sm * (shared_bytes + 1024) <= 228 * 1024
    if threads == 640:  # setmaxnreg would wait for ever for registers that the block never got
        assert "Used 96 registers" in log


@pytest.mark.parametrize(
    "name", [name for name, each in KERNELS.items() if each.precision.half and each.launcher_path]
)
def test_ptxas_lets_each_wgmma_start_before_the_last_has_ended(name):
    """It only warns when it does not, and the result is right but slow."""
    assert "Performance Loss" not in compile_kernel(KERNELS[name], 90).log
