"""The reasoning behind tensor_split, and its launch plans. on_gpu/ tests the kernel itself."""

import runpy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from judging import U, judge
from split_model import LOSSY_BELOW, ORDERS, constant, pack, split_product
from studies import REPOSITORY

from gemm_ladder.check.accuracy import Product
from gemm_ladder.check.comparison import WrongResultError
from gemm_ladder.check.families import FAMILIES, family_product
from gemm_ladder.describe.shapes import Shape

plan_call = runpy.run_path(str(REPOSITORY.kernels / "fp32/tensor_split/tensor_split.py"))[
    "plan_call"
]
paths, seeds, depths = st.sampled_from(list(ORDERS)), st.integers(0, 2**32), st.integers(64, 200)
SHAPE = Shape(24, 24, 512)


def judge_guarded(product, **model):
    c, trusted = split_product(product.a, product.b, **model)
    with np.errstate(all="ignore"):
        judge(product, np.where(trusted, c, product.a @ product.b))


@pytest.mark.parametrize("family", FAMILIES)
@given(seeds, depths, paths)
def test_what_the_guard_trusts_keeps_the_contract(family, seed, k, path):
    judge_guarded(family_product(family, Shape(4, 4, k), seed), path=path)


@given(seeds, depths, paths, st.integers(0, 60), st.integers(-149, 0), st.floats(0.02, 1))
def test_so_it_does_for_any_spread_level_and_density(seed, k, path, spread, level, density):
    rng = np.random.default_rng(seed)
    a, b = (
        np.ldexp(rng.uniform(1, 2, size), least + rng.integers(0, spread + 1, size))
        * (rng.random(size) < density)
        for size, least in (((12, k), level), ((k, 12), -30))
    )
    judge_guarded(Product(a.astype(np.float32), b.astype(np.float32)), path=path)


@pytest.mark.parametrize("exponent", range(-45, 0))
def test_so_it_does_where_the_lossy_entries_meet_the_largest(exponent):
    """The guard's worst case, swept through the level at which it must start to refuse."""
    rng = np.random.default_rng(0)
    a = np.ldexp(rng.uniform(1, 2, (32, 64)), exponent).astype(np.float32)
    b = np.full((64, 1), 1.999, np.float32)
    a[:, 0], b[0] = 1, 0
    judge_guarded(Product(a, b))


@pytest.mark.parametrize("family", ["scaled_along_k", "identity_times_wide", "inf_and_nan"])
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
    lost, lossy = abs(scaled - packed.hi[0] - packed.lo[0]), scaled < LOSSY_BELOW
    assert (lost[~lossy] <= 4 * U * scaled[~lossy]).all()
    assert lost[lossy].max() * scaled.max() == pytest.approx(constant("loss_per_entry"), rel=0.01)


def test_a_wrong_guess_at_the_scale_is_put_right():
    a, b = np.ones((1, 64), np.float32), np.ones((64, 1), np.float32)
    a[0, -1] = 1000  # would overflow FP16 at the scale that the first entries suggest
    c, trusted = split_product(a, b, sampled=8)
    assert (c.item(), trusted.item()) == (1063, True)


sizes = st.floats(0, 17).map(lambda power: int(2**power))


@given(st.builds(Shape, sizes, sizes, sizes), st.sampled_from([20, 108, 132]), st.booleans())
def test_the_workspace_stays_near_the_size_of_a_and_b(shape, sm_count, wgmma):
    plan = plan_call(shape, sm_count, wgmma)
    inputs, flags = 4 * (shape.m + shape.n) * shape.k, shape.m * shape.n / 1000
    assert plan.workspace_bytes <= 2.2 * inputs + flags + 2**25
    assert plan.launches[-1][0] == "repair"
    assert plan.splits <= max(1, shape.k // 64)


@pytest.mark.parametrize(
    ("shape", "entries"),
    [
        (Shape(4096, 4096, 4096), "pack multiply_wgmma_wide repair"),
        (Shape(4095, 4097, 4093), "pack multiply_wgmma repair"),
        (Shape(256, 256, 16384), "pack multiply_wgmma reduce repair"),
        (Shape(4096, 4096, 63), "repair"),
        (Shape(1, 1, 10**6), "repair"),
    ],
)
def test_a_shape_gets_the_launches_that_suit_it(shape, entries):
    assert [name for name, _ in plan_call(shape, 132, True).launches] == entries.split()
