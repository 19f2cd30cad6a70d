"""The typed products, the vector operations and the one-off commands, on a card."""

import itertools
import subprocess
import sys

import cupy
import numpy as np
import pytest
from layouts import LAYOUTS
from studies import REPOSITORY, copy_study

import gemm_ladder
from gemm_ladder.core import vectors
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.describe.learned import card_in
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.gpu.dispatch import Dispatcher
from gemm_ladder.study import gpu
from gemm_ladder.study.check.cases import whole_range
from gemm_ladder.study.describe.launch_shapes import LaunchShape

pytestmark = pytest.mark.gpu
KERNELS = load_kernels(REPOSITORY)
LONG = 2**31 + 2**20 + 3


def integers(*size):
    return whole_range(np.random.default_rng(size), *size)


def need_memory(size):
    cupy.get_default_memory_pool().free_all_blocks()
    if cupy.cuda.runtime.memGetInfo()[0] < size:
        pytest.skip("too little memory")


def command(*words):
    program = [sys.executable, "-m", "gemm_ladder", *map(str, words)]
    return subprocess.run(program, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("shape", [(37, 29, 41), (0, 3, 2), (3, 2, 0)])
@pytest.mark.parametrize(
    ("kernel", "dtype"),
    [*itertools.product(["auto", "basic"], ["float64", "int32"]), ("matmul_int32", "int32")],
)
def test_a_typed_product_gives_numpys_answer_in_any_layout(kernel, dtype, shape):
    m, n, k = shape
    shift = 0 if dtype == "int32" else 12  # so that float64 is exact
    a, b, c = ((integers(*size) >> shift).astype(dtype) for size in ((m, k), (k, n), (m, n)))
    assert gemm_ladder.matmul(a, b, kernel).dtype == dtype
    for inputs, output in itertools.product(LAYOUTS, repeat=2):
        out = output(cupy, c)
        assert gemm_ladder.matmul(inputs(cupy, a), inputs(cupy, b), kernel, out, 2, -1) is out
        np.testing.assert_array_equal(out.get(), 2 * (a @ b) - c, strict=True)


@pytest.mark.parametrize("length", [1, 2, 3, 4, 5, 1023, 70_001])
def test_vectors_give_numpys_answer_at_any_offset(length):
    x, y = integers(2, length + 3)
    for i, j in itertools.product(range(4), repeat=2):
        ours = cupy.asarray(x)[i : i + length], cupy.asarray(y)[j : j + length]
        p, q = x[i : i + length], y[j : j + length]
        np.testing.assert_array_equal(gemm_ladder.add(*ours).get(), p + q, strict=True)
        np.testing.assert_array_equal(gemm_ladder.subtract(*ours).get(), p - q, strict=True)
        np.testing.assert_array_equal(gemm_ladder.minimum(ours[0]).get(), p.min(), strict=True)


@pytest.mark.parametrize("size", [(13, 17), (0, 5)])
def test_arrays_of_any_layout_are_vectors_too(size):
    x, y = integers(2, *size)
    for one, other in itertools.product(LAYOUTS, repeat=2):
        difference = gemm_ladder.subtract(one(cupy, x), other(cupy, y))
        np.testing.assert_array_equal(difference.get(), x - y, strict=True)
        assert not x.size or int(gemm_ladder.minimum(one(cupy, x))) == x.min()
    np.testing.assert_array_equal(gemm_ladder.add(x, y).get(), x + y)


@pytest.mark.parametrize("one_each", [False, True])
@pytest.mark.parametrize("threads", [1, 3, 31, 33, 100, 257, 1000, 1023, 1024])
def test_the_minimum_is_found_by_every_thread_of_a_block_of_any_size(threads, one_each):
    kernel = LaunchShape(threads, one_each=one_each).given_to(KERNELS["minimum"])
    prepared = Dispatcher(kernel, card_in(REPOSITORY, gpu.find_card()))
    x, step = cupy.zeros(4 * threads + 3, "i4"), 1 if one_each else 4
    found = cupy.zeros(threads + 1, "i4")
    for thread in range(threads + 1):
        x[step * thread] = -1 - thread
        found[thread] = vectors.on_vectors(kernel.operation, [x], prepared)
    np.testing.assert_array_equal(found.get(), -1 - np.arange(threads + 1))


@pytest.mark.parametrize("offset", [0, 1])
def test_vectors_of_more_than_2_to_the_31_elements(offset):
    need_memory(3 * 4 * LONG)
    x = cupy.arange(offset + LONG, dtype="u4").view("i4")[offset:]
    z = gemm_ladder.add(x, x)
    for start in range(0, LONG, step := 2**28):
        assert (z[start : start + step] == 2 * x[start : start + step]).all()
    z.fill(7)
    z[-1] = 6
    assert int(gemm_ladder.minimum(z[offset:])) == 6
    z[2**31 + 5] = 5
    assert int(gemm_ladder.minimum(z[offset:])) == 5


@pytest.mark.parametrize("shape", [Shape(46_349, 46_349, 3), Shape(3, 46_349, 46_349)], ids=str)
def test_an_int32_product_of_more_than_2_to_the_31_elements(shape):
    need_memory(2 * shape.float32_bytes)
    rows, cols, depth = (cupy.asarray(integers(size)) for size in shape)
    c = gemm_ladder.matmul(rows[:, None] * depth, depth[:, None] * cols)
    cols *= (depth * depth).sum().astype("i4")
    for start in range(0, shape.m, step := 2**26 // shape.n):
        assert (c[start : start + step] == rows[start : start + step, None] * cols).all()


def test_the_command_try_saves_results_that_read_back(tmp_path):
    done = command("try", "tiled16", "50x30x70", "--fill", "sincos", "--save", tmp_path)
    assert done.returncode == 0, done.stderr
    a, b, ours, cpus = (np.loadtxt(tmp_path / f"{name}.txt") for name in ("a", "b", "gpu", "cpu"))
    np.testing.assert_allclose(a.ravel(), np.sin(np.arange(50 * 70)), atol=1e-7)
    np.testing.assert_allclose([ours, cpus], [a @ b] * 2, atol=1e-4)
    again = command("try", "basic", "--inputs", tmp_path / "a.txt", tmp_path / "b.txt")
    assert (again.returncode, "0 of 1,500" in again.stdout) == (0, True), again.stderr


def test_the_command_try_locates_a_real_fault(study):
    copy_study(study.root, "kernels/basics")
    header = study.kernels / "basics/elementwise.cuh"
    header.write_text(
        header.read_text()
        .replace("0 : n / 4;", "0 : n / 4 - 1;")
        .replace("= 4 * vectors +", "= 4 * vectors + 4 +")
    )
    done = command("try", "add", 1002)
    assert done.returncode == 1, done.stderr
    assert "4 of 1002 elements are wrong; z[996] is -2147483648" in done.stdout
    assert "places 996 to 999" in done.stdout


def test_the_command_info_finds_the_card_and_its_libraries():
    said = command("info").stdout
    assert gpu.find_card().name in said
    assert "its product is true FP32" in said
