"""How stacks and layouts reach a strided launcher, with NumPy standing in for CuPy."""

import ctypes

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm, Strides
from gemm_ladder.core.gpu.operands import multiply_into, product_shape


class Launcher:
    """Holds each call to the contract of StridedGemm, and computes it from the addresses."""

    def __init__(self):
        self.calls = []

    def __call__(self, gemm, a, b, c, alpha, beta):
        self.calls.append((gemm, a, b, c))
        m, n, k = gemm.shape
        assert gemm.aligned == (not (a | b | c) % 16)
        assert gemm.c.col == 1
        assert gemm.c0 == gemm.c
        left, right = self.at(a, gemm, gemm.a, m, k), self.at(b, gemm, gemm.b, k, n)
        result = self.at(c, gemm, gemm.c, m, n)
        assert not np.shares_memory(result, left)
        assert not np.shares_memory(result, right)
        result[...] = alpha * (left @ right) + (beta * result if beta else 0)
        return True

    @staticmethod
    def at(address, gemm, strides, rows, cols):
        assert strides.for_matrix(rows, cols) == strides
        assert gemm.batch > 1 or strides.batch == 0
        first = np.ctypeslib.as_array((ctypes.c_float * 1).from_address(address))
        steps = [4 * stride for stride in strides]
        return np.lib.stride_tricks.as_strided(first, (gemm.batch, rows, cols), steps)


def one_matrix(a, b, c, alpha, beta):
    assert all(matrix.ndim == 2 and matrix.flags.c_contiguous for matrix in (a, b, c))
    c[...] = alpha * (a @ b) + (beta * c if beta else 0)


@st.composite
def laid_out(draw, shape):
    """With its axes in any order, and any of them reversed, stepped or cut from a longer one."""
    order = draw(st.just(range(len(shape))) | st.permutations(range(len(shape))))
    ways = [draw(st.sampled_from([(0, 1)] * 6 + [(1, 1), (0, 2), (0, -1)])) for _ in shape]
    sides = [abs(step) * size + gap for size, (gap, step) in zip(shape, ways, strict=True)]
    values = np.random.default_rng(sides).integers(-8, 9, [sides[axis] for axis in order])
    whole = values.astype("f4").transpose(np.argsort(order))
    return whole[tuple(slice(gap or None, None, step) for gap, step in ways)]


@settings(max_examples=400)
@given(st.data(), st.sampled_from([0.0, 2.0, 2.0]), st.sampled_from([0.0, -1.0]), st.booleans())
def test_any_stack_in_any_layout_gives_numpys_answer(data, alpha, beta, strided):
    m, n, k = (data.draw(st.sampled_from([1, 2, 3, 1, 4, 0])) for _ in "mnk")
    stacks = data.draw(mutually_broadcastable_shapes(num_shapes=2, max_dims=2, max_side=3))
    (of_a, of_b), of_c = stacks
    a, b, c = (data.draw(laid_out(s)) for s in ((*of_a, m, k), (*of_b, k, n), (*of_c, m, n)))
    expected, launcher = alpha * (a @ b) + beta * c, Launcher()
    assert product_shape(a.shape, b.shape) == expected.shape
    multiply_into(np, one_matrix, a, b, c, alpha, beta, launcher if strided else None)
    np.testing.assert_array_equal(c, expected)
    assert len(launcher.calls) == (strided and c.size > 0)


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
    ],
)
def test_what_strides_can_describe_is_not_copied(a, b, c, shape, batch):
    multiply_into(np, None, a, b, c, 1.0, 0.0, launcher := Launcher())
    ((gemm, *addresses),) = launcher.calls
    assert set(addresses) == {each.ctypes.data for each in (a, b, c)}
    assert (gemm.shape, gemm.batch) == (shape, batch)


@pytest.mark.parametrize("shape", [Shape(1, 4, 3), Shape(4, 1, 3), Shape(4, 1, 1), Shape(1, 1, 3)])
def test_a_vector_is_plain_whichever_way_it_was_made(shape):
    m, n, k = shape
    a = ones(k, m).T if 1 in (m, k) else ones(m, k)
    b = ones(n, k).T if 1 in (k, n) else ones(k, n)
    multiply_into(np, None, a, b, ones(n, m).T, 1.0, 0.0, launcher := Launcher())
    assert launcher.calls[0][0].is_plain
    assert launcher.calls[0][0].shape == shape


def test_a_bias_stays_one_when_a_stack_is_folded():
    stack = StridedGemm.without_gaps(Shape(2, 4, 3), 5)
    gemm = stack._replace(b=Strides(0, 4, 1), c0=Strides(0, 0, 1))
    assert gemm.folded() == StridedGemm.without_gaps(Shape(10, 4, 3))._replace(c0=gemm.c0)
    assert gemm._replace(c0=Strides(0, 4, 1)).folded().batch == 5


def test_a_stack_may_be_written_over_its_input():
    a = np.arange(18, dtype="f4").reshape(2, 3, 3)
    expected = a @ a[0] + a
    multiply_into(np, None, a, a[0], a, 1.0, 1.0, Launcher())
    np.testing.assert_array_equal(a, expected)
