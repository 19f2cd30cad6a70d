"""Kernels that have fooled other harnesses, each of which must be caught."""

from functools import partial

import numpy as np
import pytest
from fake_gpu import HostDevice, multiply_into, right, to_tf32
from hypothesis import given
from hypothesis import strategies as st
from judging import U, judge
from numpy.lib.stride_tricks import as_strided

from gemm_ladder.core.describe.problems import Gemm
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.check import accuracy
from gemm_ladder.study.check.accuracy import Product
from gemm_ladder.study.check.buffers import Operands
from gemm_ladder.study.check.checker import Checker
from gemm_ladder.study.check.comparison import WrongResultError


def check_cases(multiply, inexact=False):
    Checker(HostDevice(), partial(multiply_into, np, multiply), inexact=inexact).check_contract()


def check_at(shape, multiply):
    device = HostDevice()
    return Checker(device, multiply).check_shape(Operands.allocate(device, Gemm(shape)))


def writes_nan(a, b, c, alpha, beta):
    c[...] = np.nan


def writes_zeros(a, b, c, alpha, beta):
    c[...] = 0


def does_nothing(a, b, c, alpha, beta):
    pass


def alters_its_inputs(a, b, c, alpha, beta):
    a[...] = c[...] = 0


def writes_past_the_end(a, b, c, alpha, beta):
    right(a, b, c, alpha, beta)
    as_strided(c, (c.size + 1,), (4,))[-1] = 0


def reads_past_the_end(a, b, c, alpha, beta):
    right(a, b, c, alpha, beta)
    with np.errstate(invalid="ignore"):
        c[-1, -1] += 0 * as_strided(a, (a.size + 1,), (4,))[-1]


def right_only_on_squares(a, b, c, alpha, beta):
    right(a, np.resize(b, (b.shape[1], b.shape[0])).T if c.shape != a.shape else b, c, alpha, beta)


def drops_the_tail_of_k(a, b, c, alpha, beta):
    whole = a.shape[1] // 8 * 8
    right(a[:, :whole], b[:whole], c, alpha, beta)


def rounds_to_tf32(a, b, c, alpha, beta):
    right(to_tf32(a), to_tf32(b), c, alpha, beta)


def ignores_alpha(a, b, c, alpha, beta):
    right(a, b, c, 1.0, beta)


def ignores_beta(a, b, c, alpha, beta):
    right(a, b, c, alpha, 0.0)


def always_reads_c(a, b, c, alpha, beta):
    right(a, b, c, alpha, beta or 1e-50)


def flushes_subnormals(a, b, c, alpha, beta):
    right(np.where(abs(a) < np.finfo(np.float32).tiny, 0, a), b, c, alpha, beta)


def loses_nan(a, b, c, alpha, beta):
    right(np.nan_to_num(a, posinf=np.inf, neginf=-np.inf), b, c, alpha, beta)


def turns_inf_into_nan(a, b, c, alpha, beta):
    right(a, b, c, alpha, beta)
    c[np.isinf(c)] = np.nan


AT_ANY_SIZE = [
    (writes_nan, "is nan"),
    (writes_zeros, "is 0"),
    (does_nothing, "is nan"),
    (alters_its_inputs, "changed A or B"),
    (writes_past_the_end, "wrote outside C, past its end"),
    (reads_past_the_end, "is nan"),
    (right_only_on_squares, "on integers"),
    (drops_the_tail_of_k, "on integers"),
    (rounds_to_tf32, "on normal values"),
]
ON_SPECIAL_INPUT = [
    (ignores_alpha, "on alpha and beta"),
    (ignores_beta, "on alpha and beta"),
    (always_reads_c, "is nan"),
    (flushes_subnormals, "on subnormal inputs"),
    (loses_nan, "on Inf and NaN"),
    (turns_inf_into_nan, "on Inf and NaN"),
]


def test_a_right_kernel_passes_with_the_error_of_one_rounding():
    check_cases(right)
    assert 0.1 * U < check_at(Shape(70, 50, 300), right) < U


@pytest.mark.parametrize(("kernel", "says"), AT_ANY_SIZE + ON_SPECIAL_INPUT)
def test_the_contract_cases_catch(kernel, says):
    with pytest.raises(WrongResultError, match=says):
        check_cases(kernel)


@pytest.mark.parametrize(("kernel", "says"), AT_ANY_SIZE)
def test_the_check_at_the_timed_size_catches(kernel, says):
    with pytest.raises(WrongResultError, match=says):
        check_at(Shape(40, 50, 4099), kernel)


def test_the_inexact_reference_may_round_to_tf32_but_not_be_wrong():
    check_cases(rounds_to_tf32, inexact=True)
    with pytest.raises(WrongResultError):
        check_cases(drops_the_tail_of_k, inexact=True)


def test_one_lost_product_in_a_long_sum_is_caught_and_located():
    def loses_one(a, b, c, alpha, beta):
        right(a, b, c, alpha, beta)
        c[3, 4] -= (a[3] * b[:, 4]).max()

    with pytest.raises(WrongResultError, match=r"1 of 1600 elements are wrong; C\[3, 4\]"):
        check_at(Shape(40, 40, 16384), loses_one)


def test_work_that_the_stream_does_not_wait_for_is_caught():
    class TwoStreams(HostDevice):
        def __init__(self):
            super().__init__()
            self.elsewhere = []

        def wait(self):
            while self.elsewhere:
                right(*self.elsewhere.pop())

    device = TwoStreams()
    with pytest.raises(WrongResultError, match="stream"):
        Checker(device, lambda *arguments: device.elsewhere.append(arguments)).check_stream_order(
            Gemm(Shape(8, 8, 8))
        )


@pytest.mark.parametrize(("error_in_u", "passes"), [(34, True), (36, False)])
def test_the_bound_is_the_contracts(error_in_u, passes):
    one = np.ones((1, 1), np.float32)  # K = 1, so the bound is 2 (1 + 16) u
    try:
        judge(Product(one, one), one + error_in_u * U)
    except WrongResultError:
        assert not passes
    else:
        assert passes


@given(st.builds(Shape, *[st.integers(1, 40)] * 3), st.data())
def test_a_sliced_reference_sees_every_element(shape, data):
    rng = np.random.default_rng(0)
    a, b = rng.random((shape.m, shape.k), np.float32), rng.random((shape.k, shape.n), np.float32)
    c = a @ b
    i, j = data.draw(st.integers(0, shape.m - 1)), data.draw(st.integers(0, shape.n - 1))
    whole = judge(Product(a, b), c)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(accuracy, "SLICE_ELEMENTS", 64)
        assert judge(Product(a, b), c) == pytest.approx(whole, rel=1e-5)
        c[i, j] += 1
        with pytest.raises(WrongResultError, match=rf"^1 of .* C\[{i}, {j}\]"):
            judge(Product(a, b), c)
