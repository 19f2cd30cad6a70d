"""Finds the corner cases that code as written fails, in processes that it may crash."""

import importlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from gemm_ladder.core.describe.as_written import imports_torch
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.problems import Gemm, Problem
from gemm_ladder.study.check.as_written import OTHER_SIZES, READS_C, corner_cases
from gemm_ladder.study.check.causes import LIKELY, cause_in_size
from gemm_ladder.study.check.checker import Checker
from gemm_ladder.study.gpu.interface import Device
from gemm_ladder.study.measure.benchmark import require_card
from gemm_ladder.study.measure.isolate import NoTimeError, Send, explain
from gemm_ladder.study.measure.one_by_one import OnTheCard, one_by_one
from gemm_ladder.study.results.rows import PASSING_TROUBLES, Status


def preload(kernel: Kernel) -> None:
    """PyTorch takes seconds to import and starts no CUDA then, so all forks can share one."""
    if kernel.description.function and imports_torch(kernel.files):
        with suppress(Exception):  # the process that needs it will say so
            importlib.import_module("torch")


def failed_corners(kernel: Kernel, on_the_card: OnTheCard) -> list[str]:
    """Raises NoTimeError if the code cannot even be loaded."""
    if not kernel.description.as_written:
        return []
    cases, failed = corner_cases(kernel), []

    @cache
    def loaded(device: Device, log: Send) -> Checker:
        require_card(kernel, device)
        compute, inexact = device.as_written(kernel), kernel.description.inexact
        return Checker(device, compute, log, kernel.precision, inexact=inexact)

    def attempt(checker: Checker, name: str) -> NoTimeError | None:
        try:
            for case in cases[name]:
                replace(checker, zeroes_c=name != READS_C).check_case(case)
        except Exception as error:
            checker.log(f"failed: {name}: {explain(error).detail}")
            checker.device.wait()  # raises if the context is ruined, and a refusal leaves it whole
            return explain(error)
        return None

    def prepare(device: Device, log: Send, name: str) -> Callable[[], NoTimeError | None]:
        return partial(attempt, loaded(device, log), name)

    for name, failure in one_by_one(list(cases), on_the_card, prepare):
        if failure and failure.status in PASSING_TROUBLES:
            raise failure
        if failure:
            failed.append(name if failure.status == Status.WRONG else f"{name} ({failure.status})")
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
