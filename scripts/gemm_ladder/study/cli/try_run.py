"""Runs what `try` was asked in processes of its own, so that a crash ends in a message."""

import argparse
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from gemm_ladder.core.describe.kernels import BASELINE
from gemm_ladder.core.describe.problems import Problem
from gemm_ladder.study import gpu
from gemm_ladder.study.cli.try_request import Request, read_request
from gemm_ladder.study.gpu.interface import Device
from gemm_ladder.study.measure.benchmark import Benchmark, profile_once
from gemm_ladder.study.measure.corners import failed_corners, preload, with_cause
from gemm_ladder.study.measure.isolate import OPENING_SECONDS, NoTimeError, Send, isolated
from gemm_ladder.study.measure.one_off import Outcome, try_once
from gemm_ladder.study.profile.ncu import profile
from gemm_ladder.study.profile.ncu_export import Launch


def run(request: Request) -> Iterator[Outcome | NoTimeError]:
    """For each size. The corner cases are tried once, and go with the first that is right."""
    kernel, method, tried_corners = request.kernel, request.method, False
    patience = method.hang_seconds + method.max_call_seconds + 2 * method.cpu_seconds

    def on_the_card(work: Callable[[Device, Send], None]) -> Iterator[Any]:
        def open_and_work(send: Send) -> None:
            device = gpu.open_device()
            send("opened")
            work(device, send)

        return isolated(open_and_work, OPENING_SECONDS, patience)

    def judge(problem: Problem, device: Device, send: Send) -> None:
        baseline = request.kernels[BASELINE]
        benchmark = Benchmark(device, request.launched, baseline, method, send, False)
        send(try_once(benchmark, kernel, problem, request.inputs, bool(request.files)))

    preload(kernel)
    for problem in request.problems:
        try:
            *_, outcome = on_the_card(partial(judge, problem))
            if not (outcome.fault or tried_corners):
                outcome.failed_cases.extend(failed_corners(kernel, on_the_card))
                tried_corners = True
        except NoTimeError as failure:
            outcome = with_cause(failure, kernel, problem)
        yield outcome


def profiled(arguments: argparse.Namespace, request: Request, sm: int) -> list[Launch]:
    """The launches of one call. ncu runs this module, which reads the request anew and makes it."""
    with tempfile.NamedTemporaryFile(buffering=0) as given:
        pickle.dump(vars(arguments) | {"main": None, "save": None}, given)
        command = [sys.executable, "-m", __name__, given.name]
        calls = profile(command, sm, OPENING_SECONDS + request.method.hang_seconds)
    return [launch for call in calls for launch in call]


if __name__ == "__main__":
    request = read_request(argparse.Namespace(**pickle.loads(Path(sys.argv[1]).read_bytes())))
    device = gpu.open_device()
    profile_once(device, request.tuned(device.facts).launched, *request.problems)
