import cupy
import numpy as np
import pytest
from layouts import integers
from studies import REPOSITORY

from gemm_ladder import matmul
from gemm_ladder.core import api
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.describe.learned import card_in
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.gpu.choice import estimate_seconds
from gemm_ladder.core.gpu.dispatch import Dispatcher
from gemm_ladder.study import gpu

pytestmark = pytest.mark.gpu
CONFIGURATIONS = load_kernels(REPOSITORY)["pipelined"].configurations


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_each_configuration_is_exact_with_each_split_of_k(name):
    card = card_in(REPOSITORY, gpu.find_card())
    if (
        estimate_seconds(CONFIGURATIONS[name], card, StridedGemm.without_gaps(Shape(1, 1, 1)))
        == np.inf
    ):
        pytest.skip("too large for this card")
    for m, n, k in [(70, 132, 9001), (2200, 2307, 1031)]:
        a, b = cupy.asarray(integers(m, k)), cupy.asarray(integers(k, n))
        for rank in range(4):
            prepared = Dispatcher(CONFIGURATIONS[name].with_parameters({"plan_rank": rank}), card)
            assert (api.matmul(a, b, prepared, None, 1, 0) == a.astype("f8") @ b).all()


def test_a_call_that_splits_k_repeats_to_the_bit():
    rng = cupy.random.default_rng(0)
    a, b = (rng.standard_normal(size, np.float32) for size in ((100, 50_000), (50_000, 90)))
    first = matmul(a, b, "pipelined")
    assert all((matmul(a, b, "pipelined") == first).all() for _ in range(20))


def test_auto_runs_none_of_cublas(monkeypatch):
    monkeypatch.setattr("gemm_ladder.core.gpu.cublas.Cublas.plan", None)
    for size in (33, 2048):
        a = integers(size, size)
        np.testing.assert_array_equal(matmul(a, a).get(), a @ a)
