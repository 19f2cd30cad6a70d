"""What can be known of the kernels on Hopper without one: their plans, and what ptxas says."""

from types import SimpleNamespace

import pytest
from fake_gpu import facts
from hypothesis import given
from hypothesis import strategies as st
from studies import REPOSITORY

from gemm_ladder.core.compile.nvrtc import compile_kernel
from gemm_ladder.core.describe.cards import Card
from gemm_ladder.core.describe.kernels import cdiv, load_kernels
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.gpu.choice import choose, run_launcher

KERNELS = load_kernels(REPOSITORY)
GENERAL = KERNELS["bf16_general"]
LAUNCHER = SimpleNamespace(**run_launcher(GENERAL.launcher_path))
HOPPER = facts("H100").model_copy(update={"compute_capability": "9.0", "sm_count": 132})
SIDES = st.integers(1, 9000)
GEMMS = st.builds(
    StridedGemm.without_gaps,
    st.builds(Shape, SIDES, SIDES, st.integers(0, 70000)),
    st.integers(1, 5),
    st.sampled_from(["nn", "nt", "tn", "tt"]),
)


@given(GEMMS, st.sampled_from(list(GENERAL.configurations.values())), st.sampled_from([8, 132]))
def test_a_schedule_covers_every_tile_and_gives_no_split_an_empty_k(gemm, kernel, sm_count):
    work = LAUNCHER.schedule(kernel, HOPPER.model_copy(update={"sm_count": sm_count}), gemm)
    sizes = SimpleNamespace(**kernel.description.parameters)
    assert work.down == cdiv(gemm.m, sizes.cluster_m * sizes.tile_m)
    assert work.across == cdiv(gemm.n, sizes.tile_n)
    assert work.whole_tiles + work.split_tiles == gemm.batch * work.down * work.across
    assert work.splits == 1 or work.splits <= cdiv(gemm.k, 64)
    assert 1 <= work.clusters <= sm_count // sizes.cluster_m
    assert work.split_tiles * work.splits <= work.clusters  # one wave bounds the workspace


@given(GEMMS, st.booleans())
def test_the_copy_engine_reads_only_aligned_rows_and_nothing_aligned_is_copied(gemm, aligned):
    for operand in LAUNCHER.operands(gemm._replace(aligned=aligned)) if gemm.k else ():
        assert operand.read.has_aligned_rows
        assert operand.is_padded == (not aligned or not operand.given.has_aligned_rows)
        assert operand.read.cols >= operand.given.cols
        if operand.is_padded:
            assert operand.bytes_read <= operand.padded_bytes
            assert operand.bytes_read <= operand.pad_blocks * LAUNCHER.CHUNKS_PER_PAD_BLOCK * 16


def test_few_tiles_and_a_long_k_still_fill_the_card():
    gemm = StridedGemm.without_gaps(Shape(128, 192, 50000))
    work = LAUNCHER.schedule(choose(GENERAL, Card(HOPPER, None), gemm), HOPPER, gemm)
    assert work.splits > 8


def test_the_launcher_packs_as_many_bytes_as_the_kernel_takes():
    size = LAUNCHER.PRODUCT.size + 2 * LAUNCHER.PADDING.size + LAUNCHER.SCHEDULE.size
    assert f"sizeof(Problem) == {size}," in GENERAL.sources["bf16_general.cu"]


@pytest.mark.parametrize(
    "kernel",
    [
        each
        for kernel in KERNELS.values()
        if kernel.precision.half and kernel.launcher_path
        for each in kernel.configurations.values() or [kernel]
    ],
    ids=lambda kernel: kernel.configuration or kernel.name,
)
def test_ptxas_lets_each_wgmma_start_before_the_last_has_ended(kernel):
    """It only warns when it does not, and the result is right but slow."""
    assert "Performance Loss" not in compile_kernel(kernel, 90).log
