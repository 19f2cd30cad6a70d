"""Finds the corner cases that code as written fails, in processes that it may crash."""

import importlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from gemm_ladder.core.describe.as_written import imports_torch
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.check.as_written import OTHER_SIZES, READS_C, corner_cases
from gemm_ladder.study.check.causes import LIKELY, cause_in_size
from gemm_ladder.study.check.checker import Checker
from gemm_ladder.study.check.comparison import WrongResultError
from gemm_ladder.study.gpu.interface import Device
from gemm_ladder.study.measure.benchmark import require_card
from gemm_ladder.study.measure.isolate import NoTimeError, Send, explain
from gemm_ladder.study.results.rows import PASSING_TROUBLES, Status

# Runs work on the card in a new process, and yields what that sends.
OnTheCard = Callable[[Callable[[Device, Send], None]], Iterator[Any]]


class Verdict(NamedTuple):
    failure: NoTimeError | None


class Loaded(NamedTuple):
    """What goes wrong after this is a case's doing."""


def preload(kernel: Kernel) -> None:
    """PyTorch takes seconds to import and starts no CUDA then, so all forks can share one."""
    if kernel.description.function and imports_torch(kernel.files):
        with suppress(Exception):  # the process that needs it will say so
            importlib.import_module("torch")


def failed_corners(kernel: Kernel, on_the_card: OnTheCard) -> list[str]:
    """Raises NoTimeError if the code cannot even be loaded."""
    if not kernel.description.as_written:
        return []
    cases = corner_cases(kernel)
    pending, failed = list(cases), []

    def work(names: list[str], device: Device, send: Send) -> None:
        require_card(kernel, device)
        checker = Checker(device, device.as_written(kernel), lambda line="": send(line))
        checker = replace(checker, precision=kernel.precision, inexact=kernel.description.inexact)
        send(Loaded())
        for name in names:
            try:
                for case in cases[name]:
                    replace(checker, zeroes_c=name != READS_C).check_case(case)
            except Exception as error:
                send(f"failed: {name}: {explain(error).detail}")
                if not isinstance(error, WrongResultError):
                    device.wait()  # raises if the context is ruined, and a refusal leaves it whole
                send(Verdict(explain(error)))
            else:
                send(Verdict(None))

    def record(failure: NoTimeError | None) -> None:
        name = pending.pop(0)
        if failure and failure.status in PASSING_TROUBLES:
            raise failure
        if failure:
            failed.append(name if failure.status == Status.WRONG else f"{name} ({failure.status})")
            if name == OTHER_SIZES:  # the rest would only fail for the same reason
                pending.clear()

    while pending:
        loaded = False
        try:
            for message in on_the_card(partial(work, list(pending))):
                loaded = loaded or isinstance(message, Loaded)
                if isinstance(message, Verdict):
                    record(message.failure)
                if not pending:
                    break
        except NoTimeError as failure:
            if not loaded or failure.status in PASSING_TROUBLES:
                raise
            record(failure)
    return failed


def with_cause(failure: NoTimeError, kernel: Kernel, shape: Shape) -> NoTimeError:
    """A crash leaves no result to look at, but its size may still tell."""
    its_own = failure.status in (Status.WRONG, Status.CRASHED, Status.HUNG)
    at_the_size = f" at {shape}: " in failure.detail and "it returns" not in failure.detail
    if kernel.description.as_written and its_own and at_the_size and LIKELY not in failure.detail:
        return NoTimeError(failure.status, failure.detail + cause_in_size(shape, kernel))
    return failure
