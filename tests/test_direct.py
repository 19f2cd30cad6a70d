"""The cached path of a call that needs no copy. The arrays are invented addresses."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from gemm_ladder.core.describe.strided import Plan
from gemm_ladder.core.gpu.direct import prepare_direct
from gemm_ladder.core.gpu.dispatch import Dispatcher

A, B, C = 2**20, 2**21, 2**22
WIDE_A, PLAIN_B = ((2, 3), (40, 4)), ((3, 4), (16, 4))  # A's rows have gaps, and it spans 52 bytes
PLAIN_C, TURNED_C = ((2, 4), (16, 4)), ((2, 4), (4, 8))


def started(of_a=WIDE_A, of_out=PLAIN_C, out=C):
    """The product and the addresses that the launcher gets, or None if the call is declined."""
    calls = []

    def plan(chosen, gemm):
        return Plan(0, lambda stream, a, b, c, *_: calls.append((gemm, a, b, c)))

    choice = SimpleNamespace(is_strided=True, kernel=None)
    kernel = SimpleNamespace(takes_any_strides=True)
    dispatcher = SimpleNamespace(kernel=kernel, choice=lambda gemm: choice, plan=plan)
    dispatcher.plans = partial(Dispatcher.plans, dispatcher)
    if direct := prepare_direct(dispatcher, np.dtype("f4"), of_a, PLAIN_B, of_out):
        direct(*(SimpleNamespace(data=SimpleNamespace(ptr=at)) for at in (A, B, out)), 1.0, 0.0, 0)
    return calls[0] if calls else None


def test_a_transposed_out_swaps_the_operands():
    gemm, *addresses = started(of_out=TURNED_C)
    assert (gemm.shape, gemm.b.leading, addresses) == ((4, 2, 3), 10, [B, A, C])


def test_alignment_is_taken_from_each_call():
    assert [started(out=C + offset)[0].aligned for offset in (0, 4, 16)] == [True, False, True]


@pytest.mark.parametrize(
    ("out", "taken"),
    [(A - 32, True), (A - 28, False), (A + 48, False), (A + 52, True), (B + 44, False)],
)
def test_an_out_that_overlaps_an_input_is_left_to_the_general_path(out, taken):
    assert bool(started(out=out)) == taken


@pytest.mark.parametrize(
    "change",
    [{"of_a": ((2, 3), (-12, 4))}, {"of_a": ((2, 5), (20, 4))}, {"of_out": ((4, 2), (8, 4))}],
    ids=["a copy", "a wrong K", "a wrong out"],
)
def test_so_is_what_needs_a_copy_or_an_error(change):
    assert started(**change) is None
