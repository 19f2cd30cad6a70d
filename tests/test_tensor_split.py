"""The reasoning behind tensor_split, and its launch plans. on_gpu/ tests the kernel itself."""

import runpy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from judging import U, judge
from split_model import FP16, ORDERS, TF32, pack, split_product
from studies import REPOSITORY

from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.study.check.accuracy import Product
from gemm_ladder.study.check.comparison import WrongResultError
from gemm_ladder.study.check.families import FAMILIES, family_product

LAUNCHER = runpy.run_path(str(REPOSITORY.kernels / "fp32/tensor_split/tensor_split.py"))
plan_call = LAUNCHER["plan_call"]
paths, seeds, depths = st.sampled_from(list(ORDERS)), st.integers(0, 2**32), st.integers(64, 200)
tiers = st.sampled_from([FP16, TF32])
SHAPE = Shape(24, 24, 512)


def judge_guarded(product, **model):
    c, trusted = split_product(product.a, product.b, **model)
    with np.errstate(all="ignore"):
        judge(product, np.where(trusted, c, (product.a.astype(float) @ product.b).astype("f4")))


@pytest.mark.parametrize("family", FAMILIES)
@given(seeds, depths, paths, tiers)
def test_what_the_guard_trusts_keeps_the_contract(family, seed, k, path, tier):
    judge_guarded(family_product(family, Shape(4, 4, k), seed), path=path, tier=tier)


@given(seeds, depths, paths, st.integers(0, 60), st.integers(-149, 0), st.floats(0.02, 1))
def test_so_it_does_for_any_spread_level_and_density(seed, k, path, spread, level, density):
    rng = np.random.default_rng(seed)
    a, b = (
        np.ldexp(rng.uniform(1, 2, size), least + rng.integers(0, spread + 1, size))
        * (rng.random(size) < density)
        for size, least in (((12, k), level), ((k, 12), -30))
    )
    judge_guarded(Product(a.astype(np.float32), b.astype(np.float32)), path=path)


@given(seeds, depths, paths, st.integers(0, 210), st.floats(0.02, 1))
def test_so_it_does_in_tf32_up_to_the_whole_range_of_fp32(seed, k, path, spread, density):
    rng = np.random.default_rng(seed)
    a, b = (
        np.ldexp(rng.uniform(1, 2, size), 60 - rng.integers(0, spread + 1, size))
        * (rng.random(size) < density)
        for size in ((12, k), (k, 12))
    )
    judge_guarded(Product(a.astype(np.float32), b.astype(np.float32)), path=path, tier=TF32)


@pytest.mark.parametrize(
    ("tier", "exponents"), [(FP16, range(-45, 0)), (TF32, range(-208, -90))], ids=["fp16", "tf32"]
)
def test_so_it_does_where_the_lossy_entries_meet_the_largest(tier, exponents):
    """The guard's worst case, swept through the level at which it must start to refuse."""
    rng = np.random.default_rng(0)
    b = np.full((64, 1), 1.999 * 2.0**60, np.float32)
    for exponent in exponents:
        a = np.ldexp(rng.uniform(1, 2, (32, 64)), 60 + exponent).astype(np.float32)
        a[:, 0], b[0] = 2.0**60, 0
        judge_guarded(Product(a, b), tier=tier)


@pytest.mark.parametrize("family", ["scaled_along_k", "identity_times_wide"])
def test_without_the_guard_the_contract_breaks(family):
    product = family_product(family, SHAPE)
    with pytest.raises(WrongResultError):
        judge(product, split_product(product.a, product.b)[0])


@pytest.mark.parametrize(
    "family",
    [
        "normal",
        "scaled_lines",
        "all_positive",
        "cancelling",
        "subnormal",
        "near_1e30",
        "zero_lines",
    ],
)
def test_well_scaled_input_needs_no_repair(family):
    assert split_product(*family_product(family, SHAPE)[:2])[1].all()


@pytest.mark.parametrize("family", FAMILIES)
def test_tf32_has_range_for_every_family_but_those_of_fp32s_whole_range(family):
    trusted = split_product(*family_product(family, SHAPE)[:2], tier=TF32)[1]
    assert trusted.all() != family.startswith("full_range")


@pytest.mark.parametrize("tier", [FP16, TF32], ids=["fp16", "tf32"])
def test_inf_and_nan_need_no_repair_even_where_they_meet_zero_or_a_tiny_entry(tier):
    a, b = np.ones((5, 64), np.float32), np.ones((64, 5), np.float32)
    a[0, 3], a[1, 3], a[2, 3], a[3, :2] = np.inf, -np.inf, np.nan, (np.inf, -np.inf)
    b[3], b[4, 1] = (0, -1e-44, 1.0001, -np.inf, 3), 1e38
    c, trusted = split_product(a, b, tier=tier)
    assert trusted[:4].all()
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(c[:4], (a[:4, :, None].astype(float) * b).sum(axis=1))


def test_a_probe_saves_an_output_whose_sum_cancels():
    a, b = np.full((1, 64), 1e-9, np.float32), np.ones((64, 1), np.float32)
    a[0, :2] = 1, -1
    assert split_product(a, b)[1].all()
    b[:2] = 0
    assert not split_product(a, b)[1].any()


def test_many_lossy_entries_are_trusted_only_if_they_meet_little():
    a, b = np.full((1, 1024), 1e-9, np.float32), np.full((1024, 1), 1e-4, np.float32)
    a[0, 0], b[1] = 1, 1  # S is 1e-4, and the lossy entries meet 1.1 in all
    assert split_product(a, b)[1].all()
    b[1:] = 1
    assert not split_product(a, b)[1].any()


def test_real_numbers_lose_their_bias_and_large_integers_stay_exact():
    a, b = family_product("normal", Shape(64, 64, 256))[:2]
    reference = a.astype(float) @ b
    bias = np.vdot(split_product(a, b)[0] - reference, reference) / np.vdot(reference, reference)
    assert abs(bias) < U  # uncorrected, this model loses 1.9 u
    a, b = np.ones((1, 64), np.float32), np.ones((64, 1), np.float32)
    a[0, 0], b[1] = 4097, 8193
    assert split_product(a, b)[0].item() == 4097 + 8193 + 62


@pytest.mark.parametrize("path", ORDERS)
def test_integers_are_exact_and_normal_values_within_a_few_roundings(path):
    a, b = np.random.default_rng(0).integers(-8, 9, (2, 24, 512)).astype(np.float32)
    c, trusted = split_product(a, b.T, path)
    assert trusted.all()
    np.testing.assert_array_equal(c, a @ b.T)
    product = family_product("normal", SHAPE)
    assert judge(product, split_product(product.a, product.b, path)[0]) < 8 * U


def test_the_split_loses_no_more_than_the_guard_assumes():
    rng = np.random.default_rng(0)
    line = np.ldexp(rng.uniform(1, 2, 2**16), rng.integers(-50, 0, 2**16)).astype(np.float32)
    line[-1] = 63.99  # far above the rest, so that it ends up just under the top
    packed = pack(line[None], sampled=8)
    scaled = np.ldexp(line.astype(float), packed.shift)
    lost, lossy = abs(scaled - packed.hi[0] - packed.lo[0]), scaled < FP16.lossy_below
    assert (lost[~lossy] <= 4 * U * scaled[~lossy]).all()
    assert lost[lossy].max() * scaled.max() == pytest.approx(FP16.loss_per_entry, rel=0.01)


def test_a_wrong_guess_at_the_scale_is_put_right():
    a, b = np.ones((1, 64), np.float32), np.ones((64, 1), np.float32)
    a[0, -1] = 1000  # would overflow FP16 at the scale that the first entries suggest
    c, trusted = split_product(a, b, sampled=8)
    assert (c.item(), trusted.item()) == (1063, True)


sizes = st.floats(0, 17).map(lambda power: int(2**power))


@given(
    st.builds(Shape, sizes, sizes, sizes),
    st.integers(1, 9),
    st.sampled_from([20, 132]),
    st.booleans(),
)
def test_the_workspace_stays_within_twice_a_and_b(shape, batch, sm_count, wgmma):
    call = plan_call(StridedGemm.without_gaps(shape, batch), sm_count, wgmma)
    assert call.workspace_bytes <= 2 * 4 * batch * (shape.m + shape.n) * shape.k + 2**26
    assert len(call.launches) in (1, 5, 7)
    assert all(blocks >= 1 for _, blocks in call.launches)


@given(st.builds(Shape, sizes, sizes, sizes), st.integers(1, 9), st.sampled_from([20, 132]))
def test_a_schedule_covers_every_tile_and_gives_each_split_some_k(shape, batch, sm_count):
    dealt = LAUNCHER["schedule"](StridedGemm.without_gaps(shape, batch), sm_count, True)
    assert dealt.whole_tiles + dealt.cut_tiles == batch * dealt.down * dealt.across
    assert 128 * dealt.down >= shape.m and 128 * dealt.across >= shape.n
    assert dealt.cut_tiles * dealt.splits <= sm_count
    assert dealt.splits <= max(1, shape.k // 64) and dealt.across % dealt.width == 0


@pytest.mark.parametrize(
    ("shape", "entry"),
    [
        (Shape(4096, 4096, 4096), "fp16_wgmma_wide"),
        (Shape(4095, 4097, 4093), "fp16_wgmma"),
        (Shape(4096, 4096, 63), "plain"),
        (Shape(1, 1, 10**6), "plain"),
    ],
)
def test_a_shape_gets_the_launches_that_suit_it(shape, entry):
    launches = plan_call(StridedGemm.without_gaps(shape), 132, True).launches
    assert launches[:2][-1][0] == entry
