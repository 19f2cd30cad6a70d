"""How vectors, stacks and layouts reach a launcher, with NumPy in the place of CuPy and kernel."""

import fake_cupy
import numpy as np
import pytest
from fake_cupy import on_card
from fake_dispatcher import NumpyKernel
from fake_driver import FakeDriver
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

from gemm_ladder import matmul
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm, Strides

KINDS = [{}, {}, {"strided": False}, {"multiple_of": {"m": "1"}}]
SIDES = st.sampled_from([1, 2, 3, 1, 4, 0])
BETAS = st.sampled_from([None, 0, -1])  # with None, there is no out
many = settings(max_examples=400, suppress_health_check=list(HealthCheck))


@pytest.fixture(autouse=True)
def card(monkeypatch):
    fake_cupy.put_in(monkeypatch)
    FakeDriver(monkeypatch)


def multiply(a, b, out=None, alpha=1.0, beta=0.0, **kind):
    """The result, and the kernel that has seen the call."""
    kernel = NumpyKernel(**kind)
    a, b, out = (None if each is None else on_card(each) for each in (a, b, out))
    return matmul(a, b, kernel.dispatcher(str(a.dtype)), out, alpha, beta).host, kernel


@st.composite
def laid_out(draw, shape):
    """With its axes in any order, and any of them reversed, stepped or cut from a longer one."""
    order = draw(st.just(range(len(shape))) | st.permutations(range(len(shape))))
    ways = [draw(st.sampled_from([(0, 1)] * 6 + [(1, 1), (0, 2), (0, -1)])) for _ in shape]
    sides = [abs(step) * size + gap for size, (gap, step) in zip(shape, ways, strict=True)]
    values = np.random.default_rng(sides).integers(-8, 9, [sides[axis] for axis in order])
    whole = np.array(values, "f4").transpose(np.argsort(order).astype(int))
    return whole[..., *(slice(gap or None, None, step) for gap, step in ways)]


@many
@given(st.data(), st.sampled_from([0, 2, 2]), BETAS, st.sampled_from(KINDS))
def test_any_vector_or_stack_in_any_layout_gives_numpys_answer(data, alpha, beta, kind):
    m, n, k = (data.draw(SIDES) for _ in "mnk")
    (of_a, of_b), _ = data.draw(mutually_broadcastable_shapes(num_shapes=2, max_dims=2, max_side=3))
    shapes = [(*of_a, m, k)] * 3 + [(k,)], [(*of_b, k, n)] * 3 + [(k,)]
    a, b = (data.draw(laid_out(data.draw(st.sampled_from(each)))) for each in shapes)
    out = None if beta is None else data.draw(laid_out((a @ b).shape))
    expected = np.asarray(alpha * (a @ b) + (beta * out if beta else 0))
    found, kernel = multiply(a, b, out, alpha, beta or 0, **kind)
    np.testing.assert_array_equal(found, expected, strict=True)
    assert out is None or found is out
    assert kind or len(kernel.calls) == (expected.size > 0)


@many
@given(st.data(), st.sampled_from([(), (1,), (3,), (2, 3)]), st.booleans())
def test_a_matrix_times_its_own_transpose_is_known_as_symmetric_in_any_layout(data, stack, has_out):
    m, k = data.draw(st.integers(1, 4)), data.draw(st.integers(1, 4))
    x = data.draw(laid_out((*stack, m, k)))
    found, kernel = multiply(x, x.mT, data.draw(laid_out((*stack, m, m))) if has_out else None)
    np.testing.assert_array_equal(found, x @ x.mT)
    assert [gemm.symmetric for gemm in kernel.calls] == [True]


X = np.arange(48, dtype="f4").reshape(3, 4, 4)


@pytest.mark.parametrize(
    ("a", "b"),
    [(X[0], X[0]), (X[0], X[1].T), (X[0], X[0, :3].T), (X, X[0].T), (X[0], X.mT), (X, X.copy().mT)],
)
def test_no_other_product_is(a, b):
    found, kernel = multiply(a, b)
    np.testing.assert_array_equal(found, a @ b)
    assert not kernel.calls[0].symmetric


def test_complex_matrices_take_complex_scalars_and_strides_count_whole_numbers():
    a, b, out = (X[i] + 1j * X[i - 1] for i in range(3))
    expected = (2 - 1j) * a[:, :3] @ b.T[:3] + 3j * out
    found, kernel = multiply(a[:, :3], b.T[:3], out, np.complex64(2 - 1j), 3j)
    np.testing.assert_array_equal(found, expected, strict=True)
    assert (kernel.calls[0].a, kernel.calls[0].b) == ((0, 4, 1), (0, 1, 4))


def ones(*shape):
    return np.ones(shape, "f4")


@pytest.mark.parametrize(
    ("a", "b", "c", "shape", "batch"),
    [
        (ones(3, 2).T, ones(4, 3).T, ones(2, 4), (2, 4, 3), 1),
        (ones(2, 9)[:, :3], ones(3, 9)[:, 5:], ones(2, 9)[:, 1:5], (2, 4, 3), 1),
        (ones(2, 3), ones(3, 4), ones(4, 2).T, (4, 2, 3), 1),
        (ones(5, 6, 2, 3), ones(5, 6, 4, 3).swapaxes(2, 3), ones(5, 6, 2, 4), (2, 4, 3), 30),
        (ones(2, 5, 3).swapaxes(0, 1), ones(5, 3, 4), ones(2, 5, 4).swapaxes(0, 1), (2, 4, 3), 5),
        (ones(2, 3), ones(5, 3, 4), ones(5, 2, 4), (2, 4, 3), 5),
        (ones(5, 6, 2, 3), ones(3, 4), ones(5, 6, 2, 4), (60, 4, 3), 1),
        (ones(5, 1, 9)[..., :3], ones(1, 3, 4), ones(5, 1, 4), (5, 4, 3), 1),
        (ones(2, 3), ones(5, 3, 1), ones(5, 2, 1), (5, 2, 3), 1),
        (ones(5, 2, 3), ones(6)[::2], ones(5, 2), (10, 1, 3), 1),
    ],
)
def test_what_strides_can_describe_is_not_copied(a, b, c, shape, batch):
    _, kernel = multiply(a, b, c)
    assert list(map(set, kernel.addresses)) == [{each.ctypes.data for each in (a, b, c)}]
    assert (kernel.calls[0].shape, kernel.calls[0].batch) == (shape, batch)


@pytest.mark.parametrize("shape", [Shape(1, 4, 3), Shape(4, 1, 3), Shape(4, 1, 1), Shape(1, 1, 3)])
def test_a_vector_is_plain_whichever_way_it_was_made(shape):
    m, n, k = shape
    a = ones(k, m).T if 1 in (m, k) else ones(m, k)
    b = ones(n, k).T if 1 in (k, n) else ones(k, n)
    (gemm,) = multiply(a, b, ones(n, m).T)[1].calls
    assert (gemm.is_plain, gemm.shape) == (True, shape)


def test_a_bias_stays_one_when_a_stack_is_folded():
    stack = StridedGemm.without_gaps(Shape(2, 4, 3), 5)
    gemm = stack._replace(b=Strides(0, 4, 1), c0=Strides(0, 0, 1))
    assert gemm.folded() == StridedGemm.without_gaps(Shape(10, 4, 3))._replace(c0=gemm.c0)
    assert gemm._replace(c0=Strides(0, 4, 1)).folded().batch == 5


@pytest.mark.parametrize("kind", KINDS[1:], ids=str)
def test_a_stack_may_be_written_over_its_input(kind):
    a = X.copy()
    np.testing.assert_array_equal(multiply(a, a[0], a, 1.0, 1.0, **kind)[0], X @ X[0] + X)


@pytest.mark.parametrize(("first", "direct"), [(0, True), (1, False), (20, False), (21, True)])
def test_only_an_out_that_reaches_into_an_input_is_written_by_way_of_a_copy(first, direct):
    memory = ones(40)
    a, out = memory[8:28].reshape(2, 10)[:, :3], memory[first : first + 8].reshape(2, 4)
    found, kernel = multiply(a, ones(3, 4), out)
    assert (found == 3).all()
    assert (kernel.addresses[0][2] == out.ctypes.data) == direct


def test_alignment_is_taken_from_each_call():
    kernel, memory = NumpyKernel(), ones(40)
    dispatcher, a = kernel.dispatcher(), on_card(ones(2, 2))
    for first in (0, 1, 4):
        matmul(a, a, dispatcher, on_card(memory[first : first + 4].reshape(2, 2)))
    assert [gemm.aligned for gemm in kernel.calls] == [True, False, True]
