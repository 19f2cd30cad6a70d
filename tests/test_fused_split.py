"""The reasoning behind fused_split, and its schedules. on_gpu/ tests the kernel itself."""

import numpy as np
import pytest
from fused_model import BF16, FP16, fused_product
from hypothesis import given, settings
from hypothesis import strategies as st
from judging import U, judge
from on_gpu.fit_costs import launcher_of, schedules
from test_pipelined import KERNELS, card_like

from gemm_ladder.core.compile.nvrtc import compile_kernel
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.gpu.choice import choose, run_launcher
from gemm_ladder.study.check.accuracy import Product
from gemm_ladder.study.check.comparison import WrongResultError
from gemm_ladder.study.check.families import FAMILIES, family_product

FUSED, H100 = KERNELS["fused_split"], card_like("h100")
LAUNCHER = run_launcher(FUSED.launcher_path)
seeds, depths, tiers = st.integers(0, 2**32), st.integers(1, 200), st.sampled_from([FP16, BF16])
SHAPE = Shape(24, 24, 512)


def judge_guarded(product, tier=FP16):
    c, trusted = fused_product(product.a, product.b, tier)
    with np.errstate(all="ignore"):
        exact = (product.a[:, :, None].astype(float) * product.b).sum(axis=1)
        judge(product, np.where(trusted, c, exact.astype(np.float32)))


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=20)
@given(seeds, depths, tiers)
def test_what_the_guard_trusts_keeps_the_contract(family, seed, k, tier):
    judge_guarded(family_product(family, Shape(4, 4, k), seed), tier)


@settings(max_examples=200)
@given(seeds, depths, tiers, st.integers(0, 150), st.integers(-149, -30), st.floats(0.02, 1))
def test_so_it_does_for_any_spread_level_and_density(seed, k, tier, spread, level, density):
    rng = np.random.default_rng(seed)
    a, b = (
        np.ldexp(rng.uniform(1, 2, size), rng.integers(0, spread + 1, size) + least)
        * (rng.random(size) < density)
        for size, least in (((8, k), level), ((k, 8), rng.integers(-149, -30)))
    )
    judge_guarded(Product(a.astype(np.float32), b.astype(np.float32)), tier)


@pytest.mark.parametrize("k", [2, 16, 64])
def test_so_it_does_where_the_lossy_entries_meet_the_largest(k):
    """The guard's worst case, swept through the level at which it must start to refuse."""
    rng = np.random.default_rng(0)
    large = np.full((k, 1), 1.999, np.float32)
    for exponent in range(-45, 0):
        small = np.ldexp(rng.uniform(1, 2, (32, k)), exponent).astype(np.float32)
        small[:, 0], large[0] = 1, 0
        judge_guarded(Product(small, large))
        judge_guarded(Product(large.T, small.T))


@pytest.mark.parametrize("a_exponent", [-140, -110, -57, 0])
def test_so_it_does_where_sums_underflow_at_the_scale_of_a_late_outlier(a_exponent):
    a, b = family_product("normal", Shape(8, 8, 130))[:2]
    a[:, -1] = 0
    for outlier in range(0, 127, 6):
        b[-1] = 2.0**outlier
        judge_guarded(Product(np.ldexp(a, a_exponent), b))


def test_without_the_guard_the_contract_breaks():
    product = family_product("scaled_along_k", SHAPE)
    with pytest.raises(WrongResultError):
        judge(product, fused_product(product.a, product.b)[0])


@pytest.mark.parametrize(
    "family", ["normal", "scaled_lines", "all_positive", "sparse", "subnormal"]
)
def test_well_scaled_input_needs_no_repair(family):
    assert fused_product(*family_product(family, SHAPE)[:2])[1].all()


def test_inf_and_nan_need_no_repair_unless_an_inf_meets_zero():
    a, b = np.ones((3, 64), np.float32), np.ones((64, 3), np.float32)
    a[:, 3], b[3] = (np.inf, -np.inf, np.nan), (1.0001, -3, 0)
    c, trusted = fused_product(a, b)
    assert trusted[:, :2].all() and trusted[:, 2].tolist() == [False, False, True]
    np.testing.assert_array_equal(c[:, :2], np.outer(a[:, 3], b[3, :2]))


def test_bf16_has_the_range_that_fp16_lacks():
    product = family_product("scaled_along_k", SHAPE)
    c, trusted = fused_product(product.a, product.b, BF16)
    assert trusted.all() and judge(product, c) < 8 * U


def test_integers_are_exact_and_real_numbers_lose_their_bias():
    a, b = np.random.default_rng(0).integers(-8, 9, (2, 24, 512)).astype(np.float32)
    np.testing.assert_array_equal(fused_product(a, b.T)[0], a @ b.T)
    a, b = family_product("normal", Shape(64, 64, 256))[:2]
    reference = a.astype(float) @ b
    assert abs(np.vdot(fused_product(a, b)[0] - reference, reference)) < U * (reference**2).sum()


sizes = st.floats(0, 20).map(lambda power: int(2**power))
gemms = st.builds(
    StridedGemm.without_gaps,
    st.builds(Shape, sizes, sizes, sizes),
    st.sampled_from([1, 3, 1024]),
    st.sampled_from(["nn", "nt", "tn", "tt"]),
)


@given(gemms, st.booleans(), st.sampled_from([16, 132]))
def test_every_schedule_covers_c_and_k_within_twice_a_and_b(gemm, is_complex, sm_count):
    a_and_b = 4 * (1 + is_complex) * gemm.batch * (gemm.m + gemm.n) * gemm.k
    card = H100.facts.model_copy(update={"sm_count": sm_count})
    for _, each in schedules(launcher_of(FUSED), gemm, card, is_complex):
        p = each.product
        assert sum(LAUNCHER["workspace_parts"](each)) <= 2 * a_and_b + 2**26
        assert 128 * each.down >= p.a.lines and each.tiling.tile_n * each.across >= p.b.lines
        assert (
            (each.splits - 1) * each.split_chunks * 64 < p.k <= each.splits * each.split_chunks * 64
        )


@given(gemms)
def test_the_search_skips_no_schedule_that_is_expected_to_be_much_faster(gemm):
    options = schedules(launcher_of(FUSED), gemm, H100.facts)
    least = min((cycles for cycles, each in options if each.pieces <= 2**31 - 1024), default=np.inf)
    seconds, _ = LAUNCHER["fastest"](gemm, False, H100.facts)
    assert seconds * H100.facts.boost_mhz * 1e6 == pytest.approx(least, rel=0.05)


@pytest.mark.parametrize(
    ("shape", "batch"),
    [
        (Shape(4096, 200_000, 770), 1),
        (Shape(1024, 1024, 1024), 1024),
        (Shape(2**16, 2**16, 1024), 1),
    ],
)
def test_no_large_product_loses_the_tensor_cores_for_want_of_workspace(shape, batch):
    gemm = StridedGemm.without_gaps(shape, batch)
    assert choose(KERNELS["auto"], H100, gemm).name == "fused_split"


def test_a_symmetric_product_has_the_tiles_of_little_more_than_one_triangle():
    gemm = StridedGemm.without_gaps(Shape(4096, 4096, 4096), 1, "nt")._replace(symmetric=True)
    best = LAUNCHER["fastest"](gemm, False, H100.facts)[1]
    assert 0.5 < best.tiles / (best.down * best.across) < 0.55
    assert choose(KERNELS["auto"], H100, gemm).name == "fused_split"


@pytest.mark.parametrize("tiling", LAUNCHER["TILINGS"], ids=str)
def test_a_row_of_the_rectangle_has_room_for_a_long_and_a_short_row_of_the_triangle(tiling):
    for down in range(1, 70):
        lengths = [-(-128 * rows // tiling.tile_n) for rows in range(1 - down % 2, down + 1)]
        needed = max(map(sum, zip(lengths, reversed(lengths), strict=True)))
        assert needed <= tiling.in_triangle(down) / (len(lengths) // 2) <= needed + 1


@pytest.mark.parametrize("tiling", LAUNCHER["TILINGS"], ids=str)
def test_every_tile_compiles_with_its_mmas_asynchronous(tiling):
    product = LAUNCHER["Product"].of(StridedGemm.without_gaps(Shape(512, 512, 512)), 4)
    log = compile_kernel(FUSED.with_parameters(LAUNCHER["parameters_of"](product, tiling)), 90).log
    assert "Used" in log and "C75" not in log  # ptxas's numbers for serialising wgmma
