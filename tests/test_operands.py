"""How `matmul` treats its arguments, with NumPy standing in for CuPy."""

from contextlib import suppress

import cupy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from layouts import LAYOUTS, integers

import gemm_ladder
from gemm_ladder.core.gpu.interface import NoCardError
from gemm_ladder.core.gpu.operands import multiply_into, on_aligned_copies
from gemm_ladder.core.gpu.streams import as_array
from gemm_ladder.study import gpu

DOUBLES, INT32S = ({"a": np.ones((2, 3), t), "b": np.ones((3, 4), t)} for t in ("f8", "i4"))


def strict_kernel(a, b, c, alpha, beta):
    assert c.size
    assert all(matrix.flags.c_contiguous for matrix in (a, b, c))
    for row in range(len(c)):  # a row at a time, so that an overlap would show
        c[row] = alpha * (a[row] @ b) + (beta * c[row] if beta else 0)


@given(st.tuples(*[st.integers(0, 6)] * 3), st.tuples(*[st.sampled_from(LAYOUTS)] * 3))
def test_any_layout_gives_numpys_answer(shape, layouts):
    m, n, k = shape
    a, b, c = (
        lay(np, integers(*s)) for lay, s in zip(layouts, [(m, k), (k, n), (m, n)], strict=True)
    )
    expected = 2 * a @ b - c
    multiply_into(np, strict_kernel, a, b, c, 2.0, -1.0)
    np.testing.assert_array_equal(c, expected)


def test_the_output_may_be_an_input():
    a = integers(5, 5)
    expected = a @ a + a
    multiply_into(np, strict_kernel, a, a, a, 1.0, 1.0)
    np.testing.assert_array_equal(a, expected)


@pytest.mark.parametrize(
    ("arguments", "error", "says"),
    [
        ({"a": [[1.0]]}, TypeError, "a must be a CuPy array"),
        ({"b": np.ones((3, 4))}, TypeError, "b is float64"),
        ({"a": np.ones((2, 3), "f2")}, TypeError, "a is float16"),
        ({**DOUBLES, "kernel": "warptile"}, TypeError, "warptile takes float32, not float64"),
        ({**INT32S, "alpha": 0.5}, ValueError, "it must be an int32 too"),
        ({**INT32S, "alpha": 2**31}, ValueError, "it must be an int32 too"),
        ({"kernel": "add"}, ValueError, "add computes add, not matmul"),
        ({"alpha": "2"}, TypeError, "alpha must be a real number"),
        ({"out": integers(2, 4)}, TypeError, "host memory"),
        ({"a": integers(2, 3)[0]}, ValueError, "takes matrices"),
        ({"b": integers(4, 3)}, ValueError, "must match"),
        ({"out": integers(4, 2)}, ValueError, r"the product is \(2, 4\)"),
        ({"a": np.ones((2, 2, 3), "f4"), "b": np.ones((3, 3, 4), "f4")}, ValueError, "broadcast"),
        ({"beta": 1}, ValueError, "needs out"),
        ({"kernel": "warptiles"}, ValueError, "nearest is warptile"),
    ],
)
def test_a_wrong_argument_is_refused_before_the_card_is_needed(arguments, error, says):
    with pytest.raises(error, match=says):
        gemm_ladder.matmul(**({"a": integers(2, 3), "b": integers(3, 4)} | arguments))


@pytest.mark.parametrize(
    ("function", "vectors", "error", "says"),
    [
        (gemm_ladder.add, ([1], np.ones(1, "i4")), TypeError, "x must be a CuPy array"),
        (gemm_ladder.add, (np.ones(2, "i4"), np.ones(2, "i8")), TypeError, "y is int64"),
        (gemm_ladder.subtract, (np.ones(2, "i4"), np.ones(3, "i4")), ValueError, "must match"),
        (gemm_ladder.minimum, (np.ones(2, "f4"),), TypeError, "minimum takes int32"),
        (gemm_ladder.minimum, (np.ones((3, 0), "i4"),), ValueError, "no minimum of nothing"),
    ],
)
def test_a_wrong_vector_is_refused_before_the_card_is_needed(function, vectors, error, says):
    with pytest.raises(error, match=says):
        function(*vectors)


def test_a_kernel_for_aligned_sizes_gets_aligned_matrices():
    def fussy(a, b, c, alpha, beta):
        assert [matrix.ctypes.data % 16 for matrix in (a, b, c)] == [0, 0, 0]
        c[...] = alpha * a @ b + beta * c

    a, b, c = (np.arange(17, dtype="f4")[1:].reshape(4, 4) for _ in "abc")
    expected = a @ b + 2 * c
    on_aligned_copies(fussy)(a, b, c, 1, 2)
    np.testing.assert_array_equal(c, expected)


def test_pinned_host_memory_through_dlpack_is_a_host_array():
    class Pinned:
        def __dlpack_device__(self):
            return 3, 0

        def __dlpack__(self, **options):
            return np.ones((2, 2), np.float32).__dlpack__()

    assert isinstance(as_array("a", Pinned()), np.ndarray)


@pytest.mark.parametrize(("first_row", "direct"), [(32, False), (63, False), (64, True)])
def test_an_overlap_of_two_imports_is_found_from_their_addresses(first_row, direct):
    """Each DLPack import has a memory object of its own. The addresses are invented."""
    with suppress(NoCardError):
        pytest.skip(f"only for a machine with no card, and this has a {gpu.find_card().name}")

    def imported(address):
        memory = cupy.cuda.UnownedMemory(address, 64 * 64 * 4, None, device_id=0)
        return cupy.ndarray((64, 64), np.float32, cupy.cuda.MemoryPointer(memory, 0))

    a, b, out = imported(2**20), imported(2**21), imported(2**20 + first_row * 64 * 4)
    written = []
    with suppress(cupy.cuda.runtime.CUDARuntimeError):  # from the copy that an overlap calls for
        multiply_into(cupy, lambda a, b, c, *_: written.append(c.data.ptr), a, b, out, 1.0, 0.0)
    assert (written == [out.data.ptr]) == direct
