"""Profiles a kernel that has passed its checks: one call at each size."""

import sys
import tempfile
from pathlib import Path

from gemm_ladder.jobs.context import DeviceContext
from gemm_ladder.measure.isolate import OPENING_SECONDS
from gemm_ladder.plan.params import ProfileParams
from gemm_ladder.profile.ncu import NoProfileError, profile
from gemm_ladder.results.rows import Counter
from gemm_ladder.results.runs import Setup
from gemm_ladder.results.staged import StagedRows
from gemm_ladder.study import find_study


def main(params: ProfileParams, started: str, timed: str, output: str, log: str) -> None:
    context = DeviceContext(find_study(), params, started, log)
    kept = Path(output).with_suffix(".ncu-rep") if params.keep else None
    try:
        rows = _counters(params, context, kept) if StagedRows.read(Path(timed)).passed else []
    except NoProfileError as error:
        context.log(str(error))
        staged = StagedRows(notices=[str(error)])
    else:
        staged = context.staged(rows=rows)
    staged.write(Path(output))


def _counters(params: ProfileParams, context: DeviceContext, kept: Path | None) -> list[Counter]:
    state = context.look_here()  # under ncu, the profiler itself would count as another process
    with tempfile.TemporaryDirectory() as folder:
        setup, given = Path(folder, "setup.json"), Path(folder, "params.json")
        given.write_text(params.model_dump_json())
        command = [sys.executable, "-m", "gemm_ladder.jobs", ".launch_once", str(given), str(setup)]
        timeout = OPENING_SECONDS + params.method.hang_seconds
        calls = profile(command, state.card.sm, Path(folder, "export.csv"), timeout, kept)
        context.note(state._replace(setup=Setup.model_validate_json(setup.read_text())))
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
