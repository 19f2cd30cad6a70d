"""The corner cases that code as its author wrote it may fail, or crash on, and still be timed."""

import importlib
import math
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import cache

import numpy as np

from gemm_ladder.core.describe.as_written import imports_torch
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.problems import Gemm, Problem
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.check.accuracy import Product
from gemm_ladder.study.check.cases import ALIGNED_ROWS, PRIMES, Case, contract_cases
from gemm_ladder.study.check.causes import LIKELY, cause_in_size
from gemm_ladder.study.check.checker import Checker
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.measure.benchmark import require_card
from gemm_ladder.study.measure.isolate import HARMLESS, NoTimeError, Worker, explain, outcome_of
from gemm_ladder.study.results.rows import PASSING_TROUBLES, Status

WHOLE_TILES = 512  # for any likely tile, and no smaller than a case of the contract
OTHER_SIZES = "other sizes"
READS_C = "a C that holds NaN when beta is 0"


def corner_cases(kernel: Kernel) -> dict[str, list[Case]]:
    """By what they try. Each tries one thing, so all but those of shape are whole square tiles."""
    side = math.lcm(WHOLE_TILES, *kernel.multiples)
    rng, cube = np.random.default_rng(0), Shape(side, side, side)

    def integers(name: str, *shapes: Shape) -> Iterator[Case]:
        for m, n, k in (shape.rounded_up(kernel.multiples) for shape in shapes):
            a, b = (rng.integers(-8, 9, size) for size in ((m, k), (k, n)))
            dtype = kernel.precision.dtype
            yield Case(name, Product(a.astype(dtype), b.astype(dtype)), "integers")

    cases = [
        *integers(OTHER_SIZES, cube),
        *integers(READS_C, cube),
        *integers("matrices that are not square", Shape(2 * side, side, 3 * side)),
        *integers("sizes that are not whole tiles", PRIMES, ALIGNED_ROWS, Shape(37, 5, 3)),
        *_of_the_contract(kernel, side),
    ]
    return grouped(cases, lambda case: case.name)


def _of_the_contract(kernel: Kernel, side: int) -> Iterator[Case]:
    def padded(matrix: Array | None) -> Array | None:
        if matrix is None:
            return None
        whole = np.zeros((side, side), matrix.dtype)
        whole[: len(matrix), : matrix.shape[1]] = matrix
        return whole

    described = kernel.description
    for case in contract_cases(precision=kernel.precision):
        a, b, c, alpha, beta = case.product
        if case.name in ("integers", "normal values") or (case.offset and described.multiple_of):
            continue
        if described.inexact and case.values == "other":
            continue
        if not described.scales and alpha not in (0, 1):
            continue
        product = Product(padded(a), padded(b), padded(c), alpha, beta)
        if not described.scales:
            product = Product(*product[:2])
        if not alpha:
            product = product._replace(a=product.a[:, :0], b=product.b[:0])
        yield case._replace(name=case.name if alpha else "K = 0", product=product)


def preload(kernel: Kernel) -> None:
    """PyTorch takes seconds to import and starts no CUDA then, so all forks can share one."""
    if kernel.description.function and imports_torch(kernel.files):
        with suppress(Exception):  # the process that needs it will say so
            importlib.import_module("torch")


def failed_corners(kernel: Kernel, card: Worker) -> list[str]:
    """Raises NoTimeError if the code cannot even be loaded."""
    if not kernel.description.as_written:
        return []
    cases, failed = corner_cases(kernel), []

    @cache
    def loaded() -> Checker:
        require_card(kernel, card.device)
        compute, inexact = card.device.as_written(kernel), kernel.description.inexact
        return Checker(card.device, compute, card.log, kernel.precision, inexact=inexact)

    def attempt(name: str) -> None:
        try:
            for case in cases[name]:
                replace(loaded(), zeroes_c=name != READS_C).check_case(case)
        except Exception as error:
            card.log(f"failed: {name}: {explain(error).detail}")
            raise

    load, run = card.remote(lambda: bool(loaded())), card.remote(attempt, HARMLESS | {Status.WRONG})
    with closing(card):  # no time is taken in a process that has met these
        for name in cases:
            load()
            if failure := outcome_of(run, name):
                if (status := failure.status) in PASSING_TROUBLES:
                    raise failure
                failed.append(name if status == Status.WRONG else f"{name} ({status})")
                if name == OTHER_SIZES:  # the rest would only fail for the same reason
                    break
    return failed


def with_cause(failure: NoTimeError, kernel: Kernel, problem: Problem) -> NoTimeError:
    """A crash leaves no result to look at, but its size may still tell."""
    if not (kernel.description.as_written and isinstance(problem, Gemm)):
        return failure
    its_own = failure.status in (Status.WRONG, Status.CRASHED, Status.HUNG)
    at_the_size = f" at {problem}: " in failure.detail and "it returns" not in failure.detail
    if its_own and at_the_size and LIKELY not in failure.detail:
        return NoTimeError(failure.status, failure.detail + cause_in_size(problem.shape, kernel))
    return failure
