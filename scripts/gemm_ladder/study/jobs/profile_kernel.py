"""Profiles a kernel that has passed its checks: one call at each size."""

import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from gemm_ladder.core.folders import find_study
from gemm_ladder.study import gpu
from gemm_ladder.study.jobs.context import DeviceContext
from gemm_ladder.study.measure.benchmark import profile_once
from gemm_ladder.study.measure.isolate import OPENING_SECONDS
from gemm_ladder.study.measure.turns import closed_gate, wait_at_gate
from gemm_ladder.study.plan.params import ProfileParams
from gemm_ladder.study.profile.ncu import NoProfileError, profile
from gemm_ladder.study.profile.ncu_export import Launch
from gemm_ladder.study.results.rows import Counter
from gemm_ladder.study.results.runs import Run, Setup
from gemm_ladder.study.results.staged import StagedRows
from gemm_ladder.study.results.winners import load_tuned


def main(params: ProfileParams, started: str, output: str, log: str, *timed: str) -> None:
    """Without `timed`, the kernel has passed in an earlier call."""
    context = DeviceContext(params, started, log)
    kept = Path(output).with_suffix(".ncu-rep") if params.keep else None
    passed = all(StagedRows.read(Path(path)).passed for path in timed)
    try:
        staged = context.staged(rows=_counters(params, context, kept) if passed else [])
    except NoProfileError as error:
        context.log(str(error))
        staged = StagedRows(notices=[str(error)])
    staged.write(Path(output))


def _calls(params: ProfileParams, context: DeviceContext, kept: Path | None) -> list[list[Launch]]:
    """ncu and its program start up before the job's turn, and wait at a gate for that."""
    sm = (params.slot.card or context.look_here().card).sm
    runs: list[Run] = []
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        given, setup, gate = (Path(folder, name) for name in ("params.json", "setup.json", "gate"))
        params.write(given)
        open_gate = stack.enter_context(closed_gate(gate))

        def take_the_card() -> None:
            stack.enter_context(context.turn())
            runs.append(context.look_here())  # later, the profiler would count as another process
            open_gate()

        job = [sys.executable, "-m", __package__, ".profile_kernel:launch_once"]
        command = [*job, *map(str, (given, gate, setup))]
        timeout = OPENING_SECONDS + params.method.hang_seconds
        calls = profile(command, sm, timeout, kept, take_the_card)
        opened = Setup.model_validate_json(setup.read_text())
    context.note(runs[0].model_copy(update={"setup": opened}))
    return calls


def _counters(params: ProfileParams, context: DeviceContext, kept: Path | None) -> list[Counter]:
    calls = _calls(params, context, kept)
    if len(calls) != len(params.problems):
        raise NoProfileError(f"A profile is missing: ncu saw {len(calls)} whole calls.")
    stamp, rows = context.stamp() | {"kernel": params.kernel}, []
    for problem, launches in zip(params.problems, calls, strict=True):
        for number, launch in enumerate(launches):
            context.log(f"profiled at {problem} in {problem.dtype}: {launch.name}")
            cells = Counter.cells_of(problem) | {"launch": number, "launch_name": launch.name}
            for name, value in launch.readings.items():
                rows.append(Counter(metric=name, **value._asdict(), **cells, **stamp))
    return rows


def launch_once(params: ProfileParams, gate: str, setup: str) -> None:
    """The program that ncu runs: a warm call at each size."""
    kernel = load_tuned(find_study(), params.gpu)[params.kernel]
    gpu.load_libraries()
    wait_at_gate(Path(gate))
    device = gpu.open_device()
    params.confirm_card(device.facts.name)
    Path(setup).write_text(device.setup.model_dump_json())
    for problem in params.problems:
        profile_once(device, kernel.in_type(problem.dtype), problem)
