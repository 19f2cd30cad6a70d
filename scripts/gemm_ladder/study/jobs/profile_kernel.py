"""Profiles a kernel that has passed its checks: one call at each size."""

import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from gemm_ladder.core.folders import find_study
from gemm_ladder.study.jobs.context import CardState, DeviceContext
from gemm_ladder.study.measure.isolate import OPENING_SECONDS
from gemm_ladder.study.measure.turns import closed_gate
from gemm_ladder.study.plan.params import ProfileParams
from gemm_ladder.study.profile.ncu import NoProfileError, profile
from gemm_ladder.study.profile.ncu_export import Launch
from gemm_ladder.study.results.rows import Counter
from gemm_ladder.study.results.runs import Setup
from gemm_ladder.study.results.staged import StagedRows


def main(params: ProfileParams, started: str, output: str, log: str, *timed: str) -> None:
    """Without `timed`, the kernel has passed in an earlier call."""
    context = DeviceContext(find_study(), params, started, log)
    kept = Path(output).with_suffix(".ncu-rep") if params.keep else None
    passed = all(StagedRows.read(Path(path)).passed for path in timed)
    try:
        rows = _counters(params, context, kept) if passed else []
    except NoProfileError as error:
        context.log(str(error))
        staged = StagedRows(notices=[str(error)])
    else:
        staged = context.staged(rows=rows)
    staged.write(Path(output))


def _calls(params: ProfileParams, context: DeviceContext, kept: Path | None) -> list[list[Launch]]:
    """ncu and its program start up before the job's turn, and wait at a gate for that."""
    sm = (params.slot.card or context.look_here().card).sm
    states: list[CardState] = []
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        given, setup, gate = (Path(folder, name) for name in ("params.json", "setup.json", "gate"))
        given.write_text(params.model_dump_json())
        open_gate = stack.enter_context(closed_gate(gate))

        def take_the_card() -> None:
            stack.enter_context(context.turn())
            states.append(context.look_here())  # later, the profiler would count as another process
            open_gate()

        program = [sys.executable, "-m", "gemm_ladder.study.jobs", ".launch_once"]
        command = [*program, *map(str, (given, gate, setup))]
        timeout = OPENING_SECONDS + params.method.hang_seconds
        calls = profile(command, sm, timeout, kept, take_the_card)
        context.note(states[0]._replace(setup=Setup.model_validate_json(setup.read_text())))
    return calls


def _counters(params: ProfileParams, context: DeviceContext, kept: Path | None) -> list[Counter]:
    calls = _calls(params, context, kept)
    if len(calls) != len(params.problems):
        raise NoProfileError(f"A profile is missing: ncu saw {len(calls)} whole calls.")
    stamp, rows = context.stamp(), []
    for problem, launches in zip(params.problems, calls, strict=True):
        cells = {
            "kernel": params.kernel,
            "dtype": problem.dtype,
            **problem.shape._asdict(),
            **stamp,
        }
        for number, launch in enumerate(launches):
            context.log(f"profiled at {problem} in {problem.dtype}: {launch.name}")
            rows += [
                Counter(
                    launch=number, launch_name=launch.name, metric=name, **value._asdict(), **cells
                )
                for name, value in launch.readings.items()
            ]
    return rows
