"""`try`: checks and times a kernel in processes of its own, so that a crash ends in a message."""

import pickle
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from gemm_ladder.core.describe.cards import card_id, load_datasheets
from gemm_ladder.core.describe.problems import Problem
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.folders import find_study
from gemm_ladder.study import gpu
from gemm_ladder.study.cli import diagnose, try_compile, try_output
from gemm_ladder.study.cli.try_request import Request
from gemm_ladder.study.measure.benchmark import Benchmark, profile_once
from gemm_ladder.study.measure.corners import failed_corners, preload, with_cause
from gemm_ladder.study.measure.isolate import OPENING_SECONDS, NoTimeError, Worker, answer_of
from gemm_ladder.study.measure.one_off import Outcome, try_once
from gemm_ladder.study.profile.ncu import NoProfileError, profile
from gemm_ladder.study.results.rows import Status


def main(arguments: Namespace) -> int:
    wanted, _ = try_compile.card_named(arguments.gpu) if arguments.gpu else ("", None)
    try:
        card = answer_of(gpu.find_card)
    except NoTimeError as failure:
        return _only_compile(arguments, failure.detail.removeprefix("NoCardError: "))
    if wanted and wanted != card_id(card.name, load_datasheets(find_study())):
        return _only_compile(arguments, f"this machine has the {card.name}")

    request = Request(arguments, card)
    if request.kernel.description.as_written:
        try_compile.compiled(request.kernel, card)
    outcome, *_ = outcomes = list(_outcomes(request))
    if len(outcomes) > 1:
        print(try_output.as_table(request, outcomes))
        ends = {x.status if isinstance(x, NoTimeError) else bool(x.gpu) for x in outcomes}
        return 0 if ends - {Status.UNSUPPORTED} == {True} else 1
    if isinstance(outcome, NoTimeError):
        detail = outcome.detail.rstrip(".")
        raise StudyError(f"{request.name} has no result ({outcome.status}): {detail}.")
    print(try_output.as_text(request, outcome), flush=True)
    if request.files:
        try_output.save(request.files, outcome.arrays)
    if arguments.profile and not outcome.fault:
        print(f"\n{_diagnosis(arguments, card.sm, request.method.hang_seconds)}")
    return 1 if outcome.fault else 0


def _only_compile(arguments: Namespace, reason: str) -> int:
    request = Request(arguments, None)
    print(try_compile.as_text(request.kernel, try_compile.card_named(arguments.gpu)[1]))
    if not (arguments.gpu or request.kernel.description.as_written):
        raise StudyError(f"{request.name} has no result: {reason}. `gemm-ladder info` says more.")
    print(f"\nIt was not run: {reason}.{'' if arguments.gpu else ' --gpu names another card.'}")
    return 0


def _outcomes(request: Request) -> Iterator[Outcome | NoTimeError]:
    """For each size. The corner cases are tried once, and go with the first that is right."""
    kernel, method, tried_corners = request.kernel, request.method, False
    patience = method.hang_seconds + method.max_call_seconds + 2 * method.cpu_seconds
    card = Worker(patience, lambda log: gpu.open_device())

    def judge(problem: Problem) -> Outcome:
        launched, baseline = request.launched, request.baseline
        benchmark = Benchmark(card.device, launched, baseline, method, card.log, False)
        return try_once(benchmark, kernel, problem, request.inputs, bool(request.files))

    preload(kernel)
    for problem in request.problems:
        try:
            with closing(card):
                outcome = card.remote(judge)(problem)
            if not (outcome.fault or tried_corners):
                outcome.failed_cases.extend(failed_corners(kernel, card))
                tried_corners = True
            yield outcome
        except NoTimeError as failure:
            yield with_cause(failure, kernel, problem)


def _diagnosis(arguments: Namespace, sm: int, hang_seconds: float) -> str:
    """Of one call. ncu runs this module, which reads the request anew and makes that call."""
    with tempfile.NamedTemporaryFile(buffering=0) as given:
        pickle.dump(vars(arguments) | {"main": None, "save": None}, given)
        command = [sys.executable, "-m", __name__, given.name]
        try:
            calls = profile(command, sm, OPENING_SECONDS + hang_seconds)
        except NoProfileError as error:
            return str(error)
    return diagnose.as_text([launch for call in calls for launch in call])


if __name__ == "__main__":
    device = gpu.open_device()
    request = Request(Namespace(**pickle.loads(Path(sys.argv[1]).read_bytes())), device.facts)
    profile_once(device, request.launched, *request.problems)
