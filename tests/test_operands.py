"""How `matmul` treats its arguments."""

import numpy as np
import pytest
from layouts import integers

import gemm_ladder
from gemm_ladder.core.gpu.streams import as_array

DOUBLES, INT32S = ({"a": np.ones((2, 3), t), "b": np.ones((3, 4), t)} for t in ("f8", "i4"))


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
        ({"a": np.ones((), "f4")}, ValueError, "not scalars"),
        ({"alpha": 1j}, TypeError, "alpha must be a real number"),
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


def test_pinned_host_memory_through_dlpack_is_a_host_array():
    class Pinned:
        def __dlpack_device__(self):
            return 3, 0

        def __dlpack__(self, **options):
            return np.ones((2, 2), np.float32).__dlpack__()

    assert isinstance(as_array("a", Pinned()), np.ndarray)
