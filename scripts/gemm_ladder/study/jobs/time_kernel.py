"""Checks and times one kernel. Whatever the kernel does, every point ends with a row."""

from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from gemm_ladder.core.describe.kernels import BASELINE, with_variants
from gemm_ladder.core.describe.learned import card_in
from gemm_ladder.core.describe.problems import Problem
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.folders import find_study
from gemm_ladder.core.gpu.choice import name_choice
from gemm_ladder.study.experiments import EXPERIMENTS
from gemm_ladder.study.experiments.experiment import Point
from gemm_ladder.study.gpu.interface import Device
from gemm_ladder.study.jobs.context import DeviceContext
from gemm_ladder.study.measure.ahead import get_ready
from gemm_ladder.study.measure.benchmark import Benchmark, Columns
from gemm_ladder.study.measure.corners import failed_corners, preload, with_cause
from gemm_ladder.study.measure.isolate import NoTimeError, Send, explain
from gemm_ladder.study.plan.params import TimeParams
from gemm_ladder.study.results.rows import PASSING_TROUBLES, Status, Timing, fails_on
from gemm_ladder.study.results.staged import StagedRows
from gemm_ladder.study.results.winners import load_tuned


class Failed(NamedTuple):
    reason: NoTimeError


def main(params: TimeParams, started: str, output: str, log: str, *offered: str) -> None:
    """`offered` are this call's timings of the kernels that `auto` chooses from."""
    study, experiment = find_study(), EXPERIMENTS[params.experiment]
    staged = (row for path in offered for row in StagedRows.read(Path(path)).rows)
    timings = [row for row in staged if type(row) is Timing]
    kernels = with_variants(load_tuned(study, params.gpu, timings))
    context = DeviceContext(study, params, started, log)
    kernel = kernels[params.kernel]
    names = {"kernel": kernel.name} | ({"variant": kernel.variant} if kernel.variant else {})
    pending: list[Point] = list(params.points)
    has_several_types = len({problem.dtype for problem, _ in pending}) > 1
    rows: list[Timing] = []

    @cache
    def corners() -> list[str]:
        return failed_corners(kernel, context.isolated)

    def work(points: list[Point], device: Device, send: Send) -> None:
        def log(line: str = "") -> None:
            send(line)

        @cache
        def checked(dtype: str) -> Benchmark:
            return Benchmark(device, kernel.in_type(dtype), kernels[BASELINE], params.method, log)

        for problem, varied in points:
            benchmark = checked(problem.dtype)
            send(problem)
            try:
                found = experiment.measure(benchmark, problem, **varied)
                shared = {
                    "choice": name_choice(
                        benchmark.kernel, benchmark.card, StridedGemm.of(problem)
                    ),
                    "detail": fails_on([*benchmark.failed_cases, *corners()]),
                }
                send([shared | each for each in (found if isinstance(found, list) else [found])])
            except Exception as error:
                if (reason := explain(error)).status not in {*PASSING_TROUBLES, Status.UNSUPPORTED}:
                    raise  # the kernel may have damaged this process: go on in a new one
                send(Failed(reason))

    def record(found: list[Columns] | Failed) -> None:
        problem, varied = pending.pop(0)
        failure, found = (found.reason, [{}]) if isinstance(found, Failed) else (None, found)
        failure = failure and with_cause(failure, kernel, problem.mnk)
        cells = {k: v for k, v in problem.columns.items() if k in experiment.row.model_fields}
        cells |= names | varied | context.stamp(failure)
        cells["code_hash"] = params.hashes_by_type[problem.dtype]
        rows.extend(experiment.row(**(cells | columns)) for columns in found)
        row = max(rows[-len(found) :], key=lambda row: row.gflops or 0)
        outcome = f"{row.status}: {row.detail}"
        if row.seconds:
            outcome = (
                f"{problem.rate_text(row.seconds):>17}  "
                f"{row.vs_baseline:6.1%} of {problem.precision.baseline_title}  "
                f"error {row.rel_error:.1e}"
            )
        name = f"{params.kernel} {problem.dtype:8}" if has_several_types else params.kernel
        size = f"{problem!s:>14}"
        context.log("  ".join([name, size, outcome, *map(str, varied.values())]))

    context.log(f"{params.kernel}, code {params.code_hash}, on {params.gpu}")
    preload(kernel)
    if facts := params.slot.card:
        problems = [problem for problem, _ in pending]
        get_ready(kernel, card_in(study, facts), problems, params.method.hang_seconds)
    while pending:
        at_a_point = False
        try:
            corners()  # now, so that the process below finds them known
            for message in context.isolated(partial(work, list(pending))):
                at_a_point = isinstance(message, Problem)
                if not at_a_point:
                    record(message)
        except NoTimeError as failure:
            # Between points, it was one of the checks that a type needs at every size.
            of_the_type = sum(each.dtype == pending[0][0].dtype for each, _ in pending)
            for _ in range(1 if at_a_point else of_the_type):
                record(Failed(failure))
    context.staged(rows=rows).write(Path(output))
