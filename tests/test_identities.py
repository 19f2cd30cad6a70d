"""Clauses 5 to 7: faults that keep the first four clauses, each of which must be caught."""

from contextlib import nullcontext

import fake_gpu
import numpy as np
import pytest
from fake_gpu import FakeDevice, HostDevice, right
from judging import check_identities
from studies import REPOSITORY, add_kernel

from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.describe.problems import Gemm
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.check.buffers import Operands
from gemm_ladder.study.check.checker import Checker, checker_for
from gemm_ladder.study.check.comparison import WrongResultError
from gemm_ladder.study.check.identities import shapes_for

SHAPE = Shape(70, 90, 200)
KERNELS = load_kernels(REPOSITORY)


def to_22_bits(matrix):
    is_normal = abs(matrix) >= np.finfo(np.float32).tiny
    return np.where(is_normal, (matrix.view(np.int32) & ~3).view(np.float32), matrix)


def in_two_halves(a, b):
    first, second = (np.empty((len(a), b.shape[1]), np.float32) for _ in range(2))
    right(a[:, ::2], b[::2], first, 1.0, 0.0)
    right(a[:, 1::2], b[1::2], second, 1.0, 0.0)
    return first + second


def keeps_22_bits_of_b(a, b, c, *scalars):
    right(a, to_22_bits(b), c, *scalars)


def keeps_22_bits_of_a(a, b, c, *scalars):
    right(to_22_bits(a), b, c, *scalars)


def is_exact_only_on_ones(a, b, c, *scalars):
    has_ones = any(np.isin(matrix, (0, 1)).all() for matrix in (a, b))
    right(*((a, b) if has_ones else map(to_22_bits, (a, b))), c, *scalars)


def sums_one_triangle_in_another_order(a, b, c, *scalars):
    right(a, b, c, *scalars)
    np.copyto(c, in_two_halves(a, b), where=np.tri(*c.shape, dtype=bool))


def computes_one_triangle_only(a, b, c, *scalars):
    right(a, b, c, *scalars)
    if np.shares_memory(a, b):
        c[...] = np.diag(c.diagonal())


def splits_k_in(tiles):
    def kernel(a, b, c, *scalars):
        right(a, b, c, *scalars)
        if not np.shares_memory(a, b):
            c[tiles] = in_two_halves(a, b)[tiles]

    return kernel


@pytest.mark.parametrize(
    ("kernel", "says"),
    [
        (keeps_22_bits_of_b, "the bits of a permutation of rows"),
        (keeps_22_bits_of_a, "the bits of a permutation of columns"),
        (is_exact_only_on_ones, "the bits of lines with one nonzero"),
        (sums_one_triangle_in_another_order, "the bits of a matrix times its transpose"),
        (computes_one_triangle_only, "on a matrix times its transpose at 70x70x200 nt"),
        (splits_k_in(np.s_[64:]), "the bits of equal rows and columns.* rows 64 to 69"),
        (splits_k_in(np.s_[:, 64:]), "the bits of equal rows and columns.* columns 64 to 89"),
    ],
)
def test_a_kernel_that_keeps_the_bounds_and_breaks_a_clause_is_caught(kernel, says):
    checker = Checker(device := HostDevice(), kernel)
    checker.check_shape(Operands.allocate(device, Gemm(SHAPE)))
    with pytest.raises(WrongResultError, match=says):
        checker.check_identities(SHAPE)


@pytest.mark.parametrize("shape", [SHAPE, Shape(1, 1, 1), Shape(3, 50, 2), Shape(50, 1, 7)])
def test_one_order_of_summing_passes_at_any_shape(shape):
    check_identities(lambda a, b: sum(map(np.outer, a.T, b)), shape, np.array, np.asarray)


def test_they_bind_auto_in_float32_and_what_it_may_choose_and_nothing_else():
    bound = {
        (name, dtype)
        for name, kernel in KERNELS.items()
        for dtype, typed in kernel.types.items()
        if shapes_for(typed)
    }
    offered = [kernel.name for kernel in KERNELS["auto"].offered]
    assert bound == {(name, "float32") for name in ["auto", *offered]}


@pytest.mark.parametrize("is_offered", [False, True])
def test_a_kernel_that_breaks_one_loses_its_time_only_if_auto_may_choose_it(
    fake_card, study, monkeypatch, is_offered
):
    add_kernel(study, "mine")
    with (study.kernels / "mine.yaml").open("a") as description:
        description.write(f"auto: {is_offered}\n")
    monkeypatch.setattr(fake_gpu, "right", keeps_22_bits_of_b)
    checker = checker_for(FakeDevice(), load_kernels(study)["mine"], lambda line="": None)
    with pytest.raises(WrongResultError, match="permutation") if is_offered else nullcontext():
        assert checker.check_contract() == []
