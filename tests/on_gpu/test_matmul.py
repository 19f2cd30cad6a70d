import itertools
import os
import subprocess
import sys

import cupy
import numpy as np
import pytest
from layouts import LAYOUTS, integers
from studies import REPOSITORY

from gemm_ladder import matmul
from gemm_ladder.core.describe.kernels import load_kernels, with_variants
from gemm_ladder.core.describe.precisions import FP32
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study import gpu

pytestmark = pytest.mark.gpu
KERNELS = {
    n: k
    for n, k in with_variants(load_kernels(REPOSITORY)).items()
    if k.precision == FP32 and not k.description.rival
}


@pytest.fixture(params=KERNELS)
def kernel(request):
    if not KERNELS[request.param].runs_on(gpu.find_card().sm):
        pytest.skip("not for this card")
    return request.param


@pytest.mark.parametrize("shape", [(37, 29, 41), (0, 3, 2), (3, 0, 2), (3, 2, 0)])
def test_any_layout_gives_numpys_answer(kernel, shape):
    m, n, k = shape
    a, b, c = integers(m, k), integers(k, n), integers(m, n)
    for inputs, output in itertools.product(LAYOUTS, repeat=2):
        out = output(cupy, c)
        assert matmul(inputs(cupy, a), inputs(cupy, b), kernel, out, 2, -1) is out
        np.testing.assert_array_equal(out.get(), 2 * a @ b - c)


@pytest.mark.parametrize(
    ("of_a", "of_b"), [((3,), (3,)), ((2, 3), ()), ((), (3,)), ((2, 1), (3,)), ((0,), ())], ids=str
)
def test_stacks_broadcast_as_numpys_do(kernel, of_a, of_b):
    def stack(sizes, rows, cols, turned):
        values = np.random.default_rng(rows).integers(-8, 9, (*sizes, rows, cols)).astype("f4")
        in_memory = values.swapaxes(-1, -2).copy() if turned else values
        return values, cupy.asarray(in_memory).swapaxes(-1, -2 if turned else -1)

    for (m, n, k), turned in itertools.product(
        [(37, 29, 70), (5, 1, 7), (1, 5, 7), (3, 2, 0)], itertools.product([False, True], repeat=3)
    ):
        sides = (of_a, m, k), (of_b, k, n), (np.broadcast_shapes(of_a, of_b), m, n)
        (a, left), (b, right), (c, out) = (stack(*s, t) for s, t in zip(sides, turned, strict=True))
        matmul(left, right, kernel, out, 2, -1)
        np.testing.assert_array_equal(out.get(), 2 * a @ b - c)


def test_auto_multiplies_float64_in_float64():
    a = np.random.default_rng(0).standard_normal((3, 70, 50))
    np.testing.assert_allclose(matmul(a, a[0].T).get(), a @ a[0].T, atol=1e-12)


def test_anything_with_dlpack_will_do():
    class Foreign:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    a, b, c = integers(5, 7), integers(7, 3), cupy.empty((5, 3), "f4")
    matmul(Foreign(cupy.asarray(a)), Foreign(b), out=Foreign(c))
    np.testing.assert_array_equal(c.get(), a @ b)
    np.testing.assert_array_equal(matmul(a, b).get(), a @ b)


def test_the_output_may_be_an_input():
    a = integers(300, 300)
    on_gpu = cupy.asarray(a)
    np.testing.assert_array_equal(matmul(on_gpu, on_gpu, out=on_gpu).get(), a @ a)


SIDE = 46_349  # a prime whose square passes 2^31


@pytest.mark.parametrize(
    "shape",
    [Shape(SIDE, SIDE, 67), Shape(SIDE, 67, SIDE), Shape(67, SIDE, SIDE), Shape(2**24, 1, 1)],
    ids=str,
)
def test_matrices_of_more_than_2_to_the_31_elements_and_very_tall_ones(kernel, shape):
    cupy.get_default_memory_pool().free_all_blocks()
    if cupy.cuda.runtime.memGetInfo()[0] < 3 * shape.float32_bytes:
        pytest.skip("too little memory")
    # An outer product has a known answer, which differs from row to row and column to column.
    rows, cols, depth = (cupy.asarray(integers(1, size)[0]) for size in shape)
    c = matmul(rows[:, None] * depth, cupy.sign(depth)[:, None] * cols, kernel)
    cols *= abs(depth).sum()
    for start in range(0, shape.m, step := 2**26 // shape.n):
        assert (c[start : start + step] == rows[start : start + step, None] * cols).all()


BASELINE_ERROR = """
import numpy as np, gemm_ladder
a = np.random.default_rng(0).standard_normal((1024, 1024), np.float32)
exact = a.astype(float) @ a.astype(float)
print(np.linalg.norm(gemm_ladder.matmul(a, a, "cublas").get() - exact) / np.linalg.norm(exact))
"""


def test_the_baseline_is_true_fp32_whatever_the_environment_says():
    switches = {"CUPY_TF32": "1", "NVIDIA_TF32_OVERRIDE": "1"}
    error = subprocess.check_output(
        [sys.executable, "-c", BASELINE_ERROR], env=os.environ | switches
    )
    assert float(error) < 36 * 2**-24
