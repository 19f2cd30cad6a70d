"""The faults of the three small programs that the basics replaces. Each must be caught."""

import numpy as np
import pytest
from fake_gpu import RIGHT_ON_VECTORS, HostDevice, right
from host_runner import SanitizerError, build_for_host, build_vectors_for_host
from rows import timing
from studies import REPOSITORY

from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.describe.precisions import FP64, INT32
from gemm_ladder.core.describe.problems import Gemm
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.check.accuracy import Product
from gemm_ladder.study.check.buffers import Operands
from gemm_ladder.study.check.cases import Case
from gemm_ladder.study.check.checker import Checker
from gemm_ladder.study.check.comparison import WrongResultError
from gemm_ladder.study.check.vectors import VectorChecker
from gemm_ladder.study.describe.launch_shapes import LaunchShape, block_count
from gemm_ladder.study.results.rows import Timing

KERNELS = load_kernels(REPOSITORY)
DEVICE = HostDevice()


def spoiled_basic(dtype, old, new, folder):
    kernel = KERNELS["basic"].in_type(dtype)
    assert old in kernel.sources["basic.cu"]
    multiply = build_for_host(kernel, folder, lambda text: text.replace(old, new))
    return Checker(DEVICE, multiply, precision=kernel.precision)


def check_at(checker, problem):
    if isinstance(problem, Shape):
        problem = Gemm(problem, dtype=checker.precision.dtype)
    return checker.check_shape(Operands.allocate(DEVICE, problem))


def test_indexing_b_with_k_passes_on_a_constant_b_and_is_caught_on_ours(tmp_path):
    checker = spoiled_basic("float32", "b[step * n + col]", "b[step * k + col]", tmp_path)
    a = np.arange(64 * 16, dtype="f4").reshape(64, 16)
    checker.check_case(Case("a constant B", Product(a, np.full((16, 32), 2, "f4")), "integers"))
    with pytest.raises(WrongResultError, match="on integers"):
        check_at(checker, Shape(64, 32, 16))


@pytest.mark.parametrize(("dtype", "says"), [("float64", "normal values"), ("int32", "integers")])
def test_summing_every_type_in_float_is_caught(dtype, says, tmp_path):
    checker = spoiled_basic(dtype, "Number acc = 0", "float acc = 0", tmp_path)
    with pytest.raises(WrongResultError, match=f"on {says}"):
        check_at(checker, Shape(20, 30, 40))


def test_float64_is_held_to_a_reference_wider_than_itself():
    def loses_three_bits(a, b, c, alpha, beta):
        c[...] = (a @ b) * (1 + 2.0**-48 * (a[0, 0] % 1 != 0))

    shape = Shape(40, 50, 64)
    assert 0 < check_at(Checker(DEVICE, right, precision=FP64), shape) < 12 * 2.0**-53
    with pytest.raises(WrongResultError, match="the relative error"):
        check_at(Checker(DEVICE, loses_three_bits, precision=FP64), shape)


@pytest.mark.parametrize("vector", [{}, {"n": 1, "k": 1, "gbps": 12.0, "gflops": 1.0}])
def test_a_rate_that_does_not_match_its_time_is_refused(vector):
    cells = timing("basic").model_dump() | vector
    cells["seconds"] = cells["m"] / 1e9 if vector else cells["seconds"]
    Timing(**cells)
    with pytest.raises(ValueError, match="but the size and seconds give"):
        Timing(**cells | {"gflops": 1.1 * cells["gflops"]})


def test_the_tolerance_is_not_a_fixed_thousandth():
    def zeros(a, b, c, alpha, beta):
        c[...] = 0

    a, b = np.random.default_rng(0).standard_normal((2, 40, 40), np.float32)
    small, large = Product(a / 1e3, b / 1e3), Product(a * 1e3, b * 1e3)
    assert abs(small.a @ small.b).max() < 0.001
    with pytest.raises(WrongResultError):
        Checker(DEVICE, zeros).check_case(Case("small values", small))
    exact = large.a.astype(float) @ large.b
    assert abs(exact.astype("f4") - exact).max() > 0.001
    Checker(DEVICE, right).check_case(Case("large values", large))


@pytest.mark.parametrize("padded", [False, True])
def test_tiled16_does_no_work_on_padding_to_a_square(padded, tmp_path):
    """The host's barrier is made to count, and to fail beyond what 17 x 40 x 20 needs."""
    kernel, shape = KERNELS["tiled16"], Shape(17, 40, 20)
    most = 2 * 3 * 2 * 2 * 256  # tiles down, across and along K; two barriers; threads
    counting = (
        f"static int met; \n#define __syncthreads() (++met > {most} ? abort() : host::yield())\n"
    )

    def edit(text):
        text = text.replace("k0 < k;", "k0 < max(m, max(n, k));") if padded else text
        return text.replace('#include "gemm.cuh"', f'#include "gemm.cuh"\n{counting}')

    assert block_count(kernel, shape) == 2 * 3
    checker = Checker(DEVICE, build_for_host(kernel, tmp_path, edit))
    if padded:
        with pytest.raises(SanitizerError):
            check_at(checker, shape)
    else:
        check_at(checker, shape)


@pytest.mark.parametrize(("threads", "caught"), [(128, False), (100, True)])
def test_a_fold_that_needs_a_power_of_two_is_caught_on_another_block(threads, caught, tmp_path):
    def halving(text):
        return text.replace("(count + 1) / 2", "count / 2").replace("+ kept < count", "< kept")

    kernel = LaunchShape(threads).given_to(KERNELS["minimum"])
    compute = build_vectors_for_host(kernel, tmp_path, halving)
    checker = VectorChecker(DEVICE, compute, precision=kernel.precision, operation=kernel.operation)
    if caught:
        with pytest.raises(WrongResultError, match="a planted minimum"):
            check_at(checker, kernel.problem(5000))
    else:
        check_at(checker, kernel.problem(5000))


def test_a_minimum_that_skips_any_one_place_is_caught():
    def skips_one(x, result):
        RIGHT_ON_VECTORS["minimum"](np.delete(x, 2500) if x.size == 4099 else x, result)

    with pytest.raises(WrongResultError, match=r"but x\[2500\] is"):
        VectorChecker(DEVICE, skips_one, precision=INT32, operation="minimum").check_contract()


@pytest.mark.parametrize("index", ["Index", "int"])
def test_an_index_of_32_bits_is_caught_past_2_to_the_31_elements(index, tmp_path):
    def edit(text):
        return text.replace(
            "return Index(blockIdx.x) * blockDim.x",
            f"return {index}(blockIdx.x) * {index}(blockDim.x)",
        )

    kernel = LaunchShape(256, one_each=True).given_to(KERNELS["add"])
    compute = build_vectors_for_host(kernel, tmp_path, edit, skipped_blocks=2**31 // 256 - 1)
    checker = VectorChecker(DEVICE, compute, precision=kernel.precision, operation=kernel.operation)
    if index == "int":
        with pytest.raises(SanitizerError, match="signed integer overflow"):
            check_at(checker, kernel.problem(1000))
    else:
        check_at(checker, kernel.problem(1000))
