"""`try --profile`: one call under ncu, and its diagnosis. Run as a module, this is that call."""

import argparse
import pickle
import sys
import tempfile
from pathlib import Path

from gemm_ladder.core.describe.cards import DriverFacts
from gemm_ladder.study import gpu
from gemm_ladder.study.cli import diagnosis_output
from gemm_ladder.study.cli.try_request import Request, read_requests
from gemm_ladder.study.cli.try_run import on_this_card
from gemm_ladder.study.measure.benchmark import profile_once
from gemm_ladder.study.measure.isolate import OPENING_SECONDS
from gemm_ladder.study.profile.ncu import NoProfileError, profile


def diagnosis(arguments: argparse.Namespace, request: Request, card: DriverFacts) -> str:
    with tempfile.TemporaryDirectory() as folder:
        given = Path(folder, "arguments.pickle")
        given.write_bytes(pickle.dumps(vars(arguments) | {"main": None, "save": None}))
        command = [sys.executable, "-m", "gemm_ladder.study.cli.try_profile", str(given)]
        timeout = OPENING_SECONDS + request.method.hang_seconds
        try:
            calls = profile(command, card.sm, Path(folder, "export.csv"), timeout)
        except NoProfileError as error:
            return str(error)
    return diagnosis_output.as_text([launch for call in calls for launch in call], show_all=False)


if __name__ == "__main__":
    (request,) = read_requests(argparse.Namespace(**pickle.loads(Path(sys.argv[1]).read_bytes())))
    device = gpu.open_device()
    profile_once(device, on_this_card(request, device.facts).launched, request.problem)
