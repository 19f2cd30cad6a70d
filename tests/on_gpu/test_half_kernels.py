"""BF16 and FP16 by every schedule, with layouts, gaps and stacks, which the benchmark lacks."""

import itertools

import cupy
import numpy as np
import pytest
from half_schedules import GENERAL, LAUNCHER, RNG, check, is_small_or_large

import gemm_ladder
from gemm_ladder.study import gpu

pytestmark = pytest.mark.gpu

LAYOUTS = ["nn", "nt", "tn", "tt"]


@pytest.fixture
def hopper():
    if not GENERAL.runs_on(gpu.find_card().sm):
        pytest.skip("needs Hopper")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_with_gaps_and_stacks(hopper, layout):
    shapes, stacks = [(264, 328, 136), (131, 263, 133)], [(1, 1), (3, 3), (1, 2), (2, 1)]
    for shape, gap, stack in itertools.product(shapes, (0, 8), stacks):
        assert check(is_small_or_large, shape, layout, gap, stacks=stack)


@pytest.mark.parametrize("offset", range(1, 8))
def test_matrices_may_start_anywhere(hopper, offset):
    assert check(is_small_or_large, (136, 200, 72), gap=offset % 3, offset=offset)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_thin_and_tiny_products(hopper, layout):
    for shape in [(16, 520, 1032), (520, 8, 1032), (3, 5, 1031), (2, 2, 2), (32, 32, 32)]:
        assert check(is_small_or_large, shape, layout)
    assert check(is_small_or_large, (24, 40, 8), layout, stacks=(3000, 3000))
    assert check(is_small_or_large, (7, 9, 11), layout, stacks=(1500, 1500))


@pytest.mark.parametrize("shape", [(136, 264, 9000), (2304, 2056, 520), (2500, 2001, 131)])
def test_each_tile_with_a_split_k_and_with_several_waves(hopper, shape):
    tried = check(lambda _: True, shape)
    assert {each.tiling for each in tried} >= set(LAUNCHER.TILINGS)
    assert any(each.splits > 1 for each in tried)


def test_fp16_takes_the_same_ways(hopper):
    assert check(is_small_or_large, (131, 263, 133), dtype="float16")


@pytest.mark.parametrize("shape", [(130, 70, 9001), (3342, 5213, 82), (768, 3072, 4096)])
def test_a_product_repeats_to_the_bit(shape):
    m, n, k = shape
    a, b = (cupy.asarray(RNG.standard_normal(size).astype("f2")) for size in ((m, k), (k, n)))
    first = gemm_ladder.matmul(a, b)
    assert all((gemm_ladder.matmul(a, b) == first).all() for _ in range(50))


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize("side", [512, 123, 1001])
def test_auto_sees_what_the_call_before_it_wrote(dtype, side):
    """Each launch starts while the one before it runs, and must wait before it reads."""
    start, order = RNG.integers(-8, 9, (side, side)), RNG.permutation(side)
    c, b = (cupy.asarray(each.astype(dtype)) for each in (start, np.eye(side)[:, order]))
    for _ in range(64):
        c, start = gemm_ladder.matmul(c, b), start[:, order]
    np.testing.assert_array_equal(c.get().astype(float), start)
