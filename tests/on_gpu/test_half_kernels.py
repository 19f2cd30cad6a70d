"""BF16 and FP16 through the API: layouts, gaps and stacks, which the benchmark's checks lack."""

import itertools

import cupy
import ml_dtypes  # noqa: F401 (gives NumPy the name bfloat16)
import numpy as np
import pytest

import gemm_ladder
from gemm_ladder.core import api
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.describe.learned import card_in
from gemm_ladder.core.folders import find_study
from gemm_ladder.core.gpu.dispatch import Dispatcher
from gemm_ladder.study import gpu

pytestmark = pytest.mark.gpu

GENERAL = load_kernels(find_study())["bf16_general"]
RNG = np.random.default_rng(0)


def integers(dtype, *size):
    return RNG.integers(-8, 9, size).astype(dtype)


def on_card(matrices, transposed=False, gap=0):
    """With NaN in the gaps, and with all that the card holds of it."""
    stored = matrices.swapaxes(-1, -2) if transposed else matrices
    whole = np.full((*stored.shape[:-1], stored.shape[-1] + gap), np.nan, matrices.dtype)
    whole[..., : stored.shape[-1]] = stored
    view = (whole := cupy.asarray(whole))[..., : stored.shape[-1]]
    return view.swapaxes(-1, -2) if transposed else view, whole


def assert_exact(got, a, b, c=0.0, alpha=1.0):
    exact = alpha * a.astype(float) @ b.astype(float) + np.asarray(c, float)
    np.testing.assert_array_equal(got.astype(float), exact.astype(a.dtype).astype(float))


def check(kernel, shape, layout="nn", gap=0, stacks=((), ())):
    if not kernel.runs_on((card := gpu.find_card()).sm):
        pytest.skip("needs Hopper")
    (m, n, k), dtype = shape, kernel.precision.dtype
    a, b = integers(dtype, *stacks[0], m, k), integers(dtype, *stacks[1], k, n)
    c = integers(dtype, *max(stacks), m, n)
    left, right = (on_card(x, side == "t", gap)[0] for x, side in zip((a, b), layout, strict=True))
    prepared = Dispatcher(kernel, card_in(find_study(), card))
    for alpha, beta in ((1.0, 0.0), (-2.0, 1.0)):
        out, whole = on_card(c, gap=gap)
        api.matmul(left, right, prepared, out, alpha, beta)
        assert_exact(whole.get()[..., :n], a, b, c if beta else 0.0, alpha)
        assert np.isnan(whole.get()[..., n:].astype(float)).all()


@pytest.mark.parametrize("layout", ["nn", "nt", "tn", "tt"])
@pytest.mark.parametrize("name", ["128x256_paired", "64x64"])
def test_any_layout_with_gaps_and_stacks(name, layout):
    stacks = [((), ()), ((3,), (3,)), ((), (2,)), ((2,), ())]
    for shape, gap, stack in itertools.product([(264, 328, 136), (67, 263, 131)], (0, 8), stacks):
        check(GENERAL.configurations[name], shape, layout, gap, stack)


@pytest.mark.parametrize("name", GENERAL.configurations)
@pytest.mark.parametrize("shape", [(70, 100, 9000), (2304, 2056, 2048), (3000, 3001, 70)])
def test_each_tile_with_a_split_k_and_with_several_waves(name, shape):
    check(GENERAL.configurations[name], shape)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_auto_sees_what_the_call_before_it_wrote(dtype):
    """Each launch starts while the one before it runs, and must wait before it reads."""
    start, shuffle = integers(dtype, 512, 512), np.eye(512)[RNG.permutation(512)]
    c, b = cupy.asarray(start), cupy.asarray(shuffle.astype(dtype))
    for _ in range(64):
        c = gemm_ladder.matmul(c, b)
    assert_exact(c.get(), start, np.linalg.matrix_power(shuffle, 64))
