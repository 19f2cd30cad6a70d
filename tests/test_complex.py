"""complex64: a type that FP32 kernels serve too, and its checks."""

import pytest

from gemm_ladder.core.describe.descriptions import Description
from gemm_ladder.core.describe.problems import Gemm
from gemm_ladder.core.describe.shapes import Shape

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
