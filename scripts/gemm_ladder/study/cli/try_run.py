"""Runs what `try` was asked in processes of its own, so that a crash ends in a message."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from gemm_ladder.core.describe.cards import DriverFacts
from gemm_ladder.core.describe.kernels import BASELINE, Kernel, with_variants
from gemm_ladder.core.describe.learned import folder_of
from gemm_ladder.core.gpu.interface import NoCardError
from gemm_ladder.study import gpu
from gemm_ladder.study.cli.try_request import Request
from gemm_ladder.study.gpu.interface import Device
from gemm_ladder.study.measure.benchmark import Benchmark
from gemm_ladder.study.measure.corners import failed_corners, preload, with_cause
from gemm_ladder.study.measure.isolate import OPENING_SECONDS, NoTimeError, Send, isolated
from gemm_ladder.study.measure.one_off import Outcome, try_once
from gemm_ladder.study.results.winners import tuned_for


class Tuned(NamedTuple):
    described: Kernel
    launched: Kernel  # with the launch shape that was asked for
    baseline: Kernel


def find_card() -> DriverFacts:
    """Without starting CUDA in this process, which could then not fork."""

    try:
        (found,) = isolated(lambda send: send(gpu.find_card()), OPENING_SECONDS, OPENING_SECONDS)
    except NoTimeError as failure:
        raise NoCardError(failure.detail.removeprefix("NoCardError: ")) from None
    assert isinstance(found, DriverFacts)
    return found


def on_this_card(request: Request, card: DriverFacts) -> Tuned:
    folder = request.study.results / folder_of(request.study, card)
    kernels = with_variants(tuned_for(folder, request.kernels))
    kernel = kernels.get(request.name, request.kernel).in_type(request.problem.dtype)
    kernel = kernel.with_setting(request.changes)
    launched = request.launch.given_to(kernel) if request.launch else kernel
    return Tuned(kernel, launched, kernels[BASELINE])


def run(requests: list[Request], tuned: Tuned) -> list[Outcome | NoTimeError]:
    """The corner cases are tried once, and go with the first size that is right."""
    preload(tuned.described)
    outcomes: list[Outcome | NoTimeError] = []
    tried_corners = False
    for request in requests:
        on_the_card = partial(_on_the_card, request)
        try:
            *_, outcome = on_the_card(partial(_work, request, tuned))
            if not (outcome.fault or tried_corners):
                outcome.failed_cases.extend(failed_corners(tuned.described, on_the_card))
                tried_corners = True
        except NoTimeError as failure:
            outcome = with_cause(failure, tuned.described, request.problem)
        outcomes.append(outcome)
    return outcomes


def _work(request: Request, tuned: Tuned, device: Device, send: Send) -> None:
    benchmark = Benchmark(device, tuned.launched, tuned.baseline, request.method, send, False)
    send(try_once(benchmark, tuned.described, request.problem, request.inputs, bool(request.files)))


def _on_the_card(request: Request, work: Callable[[Device, Send], None]) -> Iterator[Any]:
    def open_and_work(send: Send) -> None:
        device = gpu.open_device()
        send("opened")
        work(device, send)

    method = request.method
    patience = method.hang_seconds + method.max_call_seconds + 2 * method.cpu_seconds
    return isolated(open_and_work, OPENING_SECONDS, patience)
