"""The kernels' own sources, run on the CPU under AddressSanitizer."""

import pytest
from fake_gpu import HostDevice
from host_runner import SanitizerError, build_for_host
from studies import REPOSITORY

from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.describe.precisions import FP32
from gemm_ladder.study.check.cases import LONGEST_EXACT, contract_cases
from gemm_ladder.study.check.checker import Checker
from gemm_ladder.study.check.comparison import WrongResultError

KERNELS = load_kernels(REPOSITORY)
PLAIN = {
    f"{name} {precision.dtype}": kernel.in_type(precision.dtype)
    for name, kernel in KERNELS.items()
    for precision in kernel.description.precisions
    if kernel.sources and not kernel.launcher_path and not kernel.on_vectors
    if not precision.half  # those ask for whole tiles: see test_halves_on_host.py
}


def check_contract(multiply, precision=FP32):
    # The longest K would be millions of switches between fibres. Cards run it before each timing.
    cases = [
        case for case in contract_cases(precision=precision) if case.product.shape != LONGEST_EXACT
    ]
    for case in cases:
        Checker(HostDevice(), multiply, precision=precision).check_case(case)
    return len(cases)


@pytest.mark.parametrize("name", PLAIN)
def test_a_kernel_keeps_the_contract_and_stays_in_bounds(name, tmp_path):
    assert check_contract(build_for_host(PLAIN[name], tmp_path), PLAIN[name].precision) >= 10


@pytest.mark.parametrize(
    ("name", "old", "new", "caught_by"),
    [
        ("coalesced", "b_col[step * n]", "b_col[step * k]", (WrongResultError, SanitizerError)),
        ("blocktile_1d", "k0 < k;", "k0 + tile_k <= k;", WrongResultError),
        ("blocktile_1d", "__syncthreads();  // and read", "//", WrongResultError),
        ("blocktile_1d", "row < window.rows && ", "", SanitizerError),
        ("vectorized", " && is_aligned(window.corner)", "", SanitizerError),
    ],
    ids=["wrong index", "dropped tail", "missing barrier", "unused read past the end", "unaligned"],
)
def test_a_fault_planted_in_the_source_is_caught(name, old, new, caught_by, tmp_path):
    spoiled = build_for_host(KERNELS[name], tmp_path, lambda source: source.replace(old, new))
    with pytest.raises(caught_by):
        check_contract(spoiled)


def test_a_threads_own_array_is_still_guarded_after_a_barrier(tmp_path):
    """A switch between fibres must not wipe the red zones on their stacks."""
    sum_starts = "float acc = 0.0f;"
    overrun = "float own[4] = {}, *volatile at = own; __syncthreads(); float acc = at[4];"
    kernel = KERNELS["shared_memory"]
    spoiled = build_for_host(kernel, tmp_path, lambda text: text.replace(sum_starts, overrun))
    with pytest.raises(SanitizerError, match="stack-buffer-overflow"):
        check_contract(spoiled)
