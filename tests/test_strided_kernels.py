"""The real sources and launchers of `pipelined` and `thin` on the CPU, in every layout."""

import numpy as np
import pytest
from host_runner import HostProgram
from hypothesis import given
from hypothesis import strategies as st
from test_pipelined import KERNELS, card_like, check

from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm, Strides
from gemm_ladder.core.gpu.choice import choose
from gemm_ladder.study.check.cases import contract_cases

CARD = card_like("h100", sm_count=4)
RNG = np.random.default_rng(0)


def stack(batch, rows, cols, letter, gap):
    """With gaps that hold NaN, after each row and each matrix."""
    size = (rows, cols) if letter == "n" else (cols, rows)
    whole = np.full((batch, size[0] + 1, size[1] + gap), np.nan, np.float32)
    matrices = whole[:, :-1, : size[1]]
    matrices[...] = RNG.integers(-8, 9, matrices.shape)
    return matrices if letter == "n" else matrices.swapaxes(1, 2)


def check_stacks(program, shape, layout):
    m, n, k = shape
    for gap, shared in ((4, False), (1, True)):
        a = stack(3, m, k, layout[0], gap)
        b = np.broadcast_to(stack(1 if shared else 3, k, n, layout[1], gap), (3, k, n))
        c = stack(3, m, n, "n", gap)
        c0 = np.broadcast_to(stack(1, 1, n, "n", gap), c.shape) if shared else c  # a bias, or C
        wanted = 2 * a @ b - c0
        strides = (Strides(*(step // 4 for step in each.strides)) for each in (a, b, c, c0))
        gemm = StridedGemm(m, n, k, 3, *strides)
        program.start(gemm, *(each.ctypes.data for each in (a, b, c, c0)), 2.0, -1.0)
        np.testing.assert_array_equal(c, wanted)
        assert np.isnan(c.base).sum() == c.base.size - c.size


@pytest.mark.parametrize(
    ("name", "layout"), [("16x32", "nn"), ("16x32", "tt"), ("64x64", "nt"), ("128x32", "tn")]
)
def test_pipelined_takes_stacks_gaps_transposes_and_a_bias(name, layout, tmp_path):
    program = HostProgram(KERNELS["pipelined"].configurations[name], CARD.facts, tmp_path)
    check_stacks(program, Shape(36, 40, 700), layout)
    assert {launches[0] for launches in program.started} == {"multiply_float4s", "multiply_floats"}


@pytest.mark.parametrize(
    ("shape", "layout"),
    [
        (Shape(2, 12, 9000), "nn"),
        (Shape(4, 260, 300), "tt"),
        (Shape(301, 3, 3), "nn"),
        (Shape(70, 8, 600), "tn"),
        (Shape(37, 70, 32), "nt"),
        (Shape(70, 33, 13), "tn"),
        (Shape(140, 11, 7), "tt"),
    ],
    ids=str,
)
def test_thin_takes_them_too(shape, layout, tmp_path):
    check_stacks(HostProgram(KERNELS["thin"], CARD.facts, tmp_path), shape, layout)


def test_thin_keeps_the_contract_at_any_shape_and_with_split_k(tmp_path):
    program = HostProgram(KERNELS["thin"], CARD.facts, tmp_path)
    check(program, contract_cases())
    assert {("multiply",), ("multiply", "reduce"), ("multiply_shallow",)} == set(program.started)


@given(st.integers(1, 8), st.integers(512, 10**5), st.integers(128, 10**4), st.booleans())
def test_auto_takes_thin_for_a_matrix_times_a_few_vectors(few, many, k, on_the_right):
    shape = Shape(many, few, k) if on_the_right else Shape(few, many, k)
    assert (
        choose(KERNELS["auto"], card_like("h100"), StridedGemm.without_gaps(shape)).name == "thin"
    )


def test_auto_passes_over_thin_where_k_is_too_short_for_its_vectors_and_too_long_for_registers():
    gemm = StridedGemm.without_gaps(Shape(10**6, 8, 48))
    assert choose(KERNELS["auto"], card_like("h100"), gemm).name != "thin"


@pytest.mark.parametrize(
    ("shape", "batch"), [(Shape(3 * 10**6, 4, 2), 1), (Shape(24, 24, 24), 9999)]
)
def test_auto_takes_thin_for_a_short_k(shape, batch):
    gemm = StridedGemm.without_gaps(shape, batch)
    assert choose(KERNELS["auto"], card_like("h100"), gemm).name == "thin"
