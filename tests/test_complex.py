"""complex64: a type that FP32 kernels serve too, and its checks."""

from functools import partial

import numpy as np
import pytest
from fake_gpu import HostDevice, multiply_into, right, to_tf32
from judging import U

from gemm_ladder.core.describe.descriptions import Description
from gemm_ladder.core.describe.precisions import COMPLEX64
from gemm_ladder.core.describe.problems import Gemm
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.check.accuracy import HOST, Product, compare_product
from gemm_ladder.study.check.buffers import Operands
from gemm_ladder.study.check.checker import Checker
from gemm_ladder.study.check.comparison import WrongResultError

RUNG = {"title": "T", "idea": "I", "rung": 1, "entries": {"main": {"block": ["32"], "grid": ["1"]}}}


def test_a_rung_with_a_launcher_may_serve_complex64_from_its_one_source():
    described = Description(**RUNG, launcher="t.py", dtypes=["float32", "complex64"], auto=True)
    assert not described.is_basic


@pytest.mark.parametrize(
    "keys", [{"dtypes": ["float32", "complex64"]}, {"dtypes": ["complex64"], "launcher": "t.py"}]
)
def test_complex64_needs_a_launcher_and_float32_beside_it(keys):
    with pytest.raises(ValueError, match="complex64 needs a launcher"):
        Description(**RUNG, **keys)


def test_a_complex_gemm_counts_8_operations_for_each_term():
    assert Gemm(Shape(2, 3, 5), dtype="complex64").operations == 8 * 2 * 3 * 5


def checker_of(kernel, **keys):
    return Checker(HostDevice(), partial(multiply_into, np, kernel), precision=COMPLEX64, **keys)


def conjugates_b(a, b, c, alpha, beta):
    right(a, b.conj(), c, alpha, beta)


def takes_real_alpha(a, b, c, alpha, beta):
    right(a, b, c, alpha.real, beta)


def skips_c_if_beta_is_imaginary(a, b, c, alpha, beta):
    right(a, b, c, alpha, beta if beta.real else 0.0)


def rounds_the_imaginary_part_to_tf32(a, b, c, alpha, beta):
    right(a, b, c, alpha, beta)
    if (a.real % 1).any():
        c.imag = to_tf32(c.imag.copy())


def multiplies_by_alphas_zero(a, b, c, alpha, beta):
    right(a, b, c, alpha, beta)
    with np.errstate(invalid="ignore"):
        c *= np.complex64(1)


def test_a_right_complex_kernel_passes_with_the_error_of_one_rounding():
    checker = checker_of(right)
    assert checker.check_contract() == []
    problem = Gemm(Shape(40, 50, 60), 2, "tn", dtype="complex64")
    operands = Operands.allocate(checker.device, problem)
    assert 0.1 * U < checker.check_shape(operands) < U
    a, b, c = operands.arrays
    assert a.imag.std() == pytest.approx(1, abs=0.1)
    np.testing.assert_allclose(c, a @ b, atol=1e-4)


@pytest.mark.parametrize(
    ("kernel", "says"),
    [
        (conjugates_b, "on integers"),
        (takes_real_alpha, "on alpha and beta"),
        (skips_c_if_beta_is_imaginary, "on alpha and beta"),
        (rounds_the_imaginary_part_to_tf32, r"on normal values.* Im C\["),
        (multiplies_by_alphas_zero, "on Inf and NaN"),
    ],
)
def test_a_fault_in_either_part_is_caught(kernel, says):
    with pytest.raises(WrongResultError, match=says):
        checker_of(kernel).check_contract()


def test_a_case_that_may_fail_is_named():
    checker = checker_of(multiplies_by_alphas_zero, may_fail=("Inf and NaN",))
    assert checker.check_contract() == ["Inf and NaN"]


@pytest.mark.parametrize(("error_in_u", "passes"), [(36, True), (38, False)])
def test_the_bound_is_that_of_a_real_sum_of_twice_the_length(error_in_u, passes):
    one = np.ones((1, 1), np.complex64)  # K = 1, so the bound is 2 (2 + 16) u
    assert compare_product(HOST, Product(one, one), one + error_in_u * U).wrong != passes
