"""The rungs that need no Hopper instruction, run on the CPU with a model of the warp's own."""

import re

import numpy as np
import pytest
from fake_gpu import HostDevice
from host_runner import SanitizerError, build_for_host
from studies import REPOSITORY

from gemm_ladder.core.describe.kernels import load_kernel, load_kernels
from gemm_ladder.study.check.accuracy import Product
from gemm_ladder.study.check.cases import Case, contract_cases
from gemm_ladder.study.check.checker import Checker
from gemm_ladder.study.check.comparison import WrongResultError
from gemm_ladder.study.cli.new import STARTER

KERNELS = load_kernels(REPOSITORY)
RUNGS = [name for name, k in KERNELS.items() if k.precision.half and not k.launcher_path]
DYNAMIC_SHARED = r"extern (__shared__ __align__\(\d+\) char \w+)\[\];"


def checker_of(kernel, folder, old="", new=""):
    """Shared memory is an array of just the size that the description asks for."""
    (entry,) = kernel.typed_entries
    assert old in "".join(kernel.sources.values())

    def edit(text):
        sized = rf"\1[{kernel.launch(entry).shared_bytes}];"
        return re.sub(DYNAMIC_SHARED, sized, text.replace(old, new))

    multiply = build_for_host(kernel, folder, edit)
    return Checker(HostDevice(), multiply, multiples=kernel.multiples, precision=kernel.precision)


def check_integers(checker):
    """Two blocks, and more steps along K than a ring has stages."""
    rng, (m, n, k) = np.random.default_rng(0), checker.multiples
    sizes = (m, 5 * k), (5 * k, 2 * n), (m, 2 * n)
    a, b, c = (rng.integers(-8, 9, size).astype(checker.precision.dtype) for size in sizes)
    checker.check_case(Case("integers", Product(a, b, c, 2.0, -1.0), "integers"))
    checker.check_case(Case("alpha = 0", Product(a, b, c, 0.0, 2.0), "integers"))


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_the_first_rung_keeps_the_contract(dtype, tmp_path):
    checker = checker_of(KERNELS["bf16_mma"].in_type(dtype), tmp_path)
    cases = [c for c in contract_cases(checker.multiples, checker.precision) if not c.offset]
    short = [case for case in cases if case.product.shape.k < 1000]
    for case in short:
        checker.check_case(case)
    assert len(short) >= 14


@pytest.mark.parametrize("name", RUNGS[1:])
def test_a_rung_multiplies_exactly_and_stays_in_bounds(name, tmp_path):
    check_integers(checker_of(KERNELS[name], tmp_path))


def test_the_starter_for_a_half_type_is_right_at_any_shape(tmp_path, study):
    for path in (STARTER / "half").iterdir():
        (study.kernels / f"mine{path.suffix}").write_text(path.read_text().replace("NAME", "mine"))
    checker = checker_of(load_kernel(study.kernels / "mine.yaml", study), tmp_path)
    for case in contract_cases(precision=checker.precision):
        if case.values == "integers" and case.product.shape.k < 1000:
            checker.check_case(case)


ROUNDED_SUMS = """mma<Half>(acc, a_fragment, b_fragment);
    for (float& sum : acc) sum = to_floats<Half>(to_halves<Half>(sum, 0)).x;"""
FAULTS = {
    "sums kept in a half type": ("mma", "mma<Half>(acc, a_fragment, b_fragment);", ROUNDED_SUMS),
    "dropped tail of K": ("swizzled", "k0 < k;", "k0 + tile_k < k;"),
    "B not transposed": ("shared", "load_matrices_transposed(", "load_matrices("),
    "stored without the swizzle": (
        "swizzled",
        "&tile.at(row, chunk) +",
        "&tile.data[row][chunk] +",
    ),
    "missing barrier": ("shared", "__syncthreads();  // and read", "//"),
    "one wait too few": ("stages", "wait_for_copies<stages - 2>", "wait_for_copies<stages - 1>"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_planted_in_the_source_is_caught(fault, tmp_path):
    name, old, new = FAULTS[fault]
    with pytest.raises(WrongResultError):
        check_integers(checker_of(KERNELS[f"bf16_{name}"], tmp_path, old, new))


def test_a_fetch_past_the_end_of_k_is_caught(tmp_path):
    with pytest.raises(SanitizerError, match="heap-buffer-overflow"):
        check_integers(checker_of(KERNELS["bf16_stages"], tmp_path, "if (k0 < k)", "if (k0 <= k)"))
