"""The vector kernels' own sources, run on the CPU under AddressSanitizer."""

import pytest
from fake_gpu import HostDevice
from host_runner import build_vectors_for_host
from studies import REPOSITORY

from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.study.check.comparison import WrongResultError
from gemm_ladder.study.check.vectors import RAGGED, VectorChecker
from gemm_ladder.study.describe.launch_shapes import LaunchShape

KERNELS = load_kernels(REPOSITORY)
# Each place costs a process here. Cards try them all before each timing.
PLANTED = [0, 1, 2, 3, *range(97, RAGGED, 333), RAGGED - 1]


def check(name, launch, folder, edit=lambda text: text):
    kernel = launch.given_to(KERNELS[name]) if launch else KERNELS[name]
    compute = build_vectors_for_host(kernel, folder, edit)
    VectorChecker(
        HostDevice(), compute, precision=kernel.precision, operation=kernel.operation
    ).check_contract(PLANTED)


@pytest.mark.parametrize(
    ("name", "launch"),
    [
        ("add", None),
        ("add", LaunchShape(33, blocks=3)),
        ("subtract", LaunchShape(100, one_each=True)),
        ("minimum", None),
        ("minimum", LaunchShape(1, blocks=2)),
        ("minimum", LaunchShape(100, one_each=True)),
    ],
    ids=str,
)
def test_a_kernel_is_exact_and_stays_in_bounds(name, launch, tmp_path):
    check(name, launch, tmp_path)


@pytest.mark.parametrize(
    ("name", "old", "new", "says"),
    [
        ("add", "i < n; i += 4 * stride", "i + 3 < n; i += 4 * stride", r"z\[0\] is"),
        ("minimum", "largest = 0x7FFFFFFF", "largest = 0", "the minimum is 0"),
        ("minimum", "*p.result = largest;", "", "the minimum is -2147483648"),
    ],
    ids=["dropped tail", "starts from zero", "result not set"],
)
def test_a_fault_planted_in_the_source_is_caught(name, old, new, says, tmp_path):
    with pytest.raises(WrongResultError, match=says):
        check(name, None, tmp_path, lambda text: text.replace(old, new))
