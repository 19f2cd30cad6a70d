"""Checks and times one kernel. Whatever the kernel does, every point ends with a row."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from gemm_ladder.core.describe.cards import Card
from gemm_ladder.core.describe.kernels import BASELINE, Kernel, with_variants
from gemm_ladder.core.describe.learned import card_in
from gemm_ladder.core.describe.problems import Gemm, Problem
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.gpu.choice import choose
from gemm_ladder.study.experiments import EXPERIMENTS
from gemm_ladder.study.experiments.experiment import Point
from gemm_ladder.study.gpu.interface import Device
from gemm_ladder.study.jobs.context import DeviceContext
from gemm_ladder.study.measure.ahead import get_ready
from gemm_ladder.study.measure.benchmark import Benchmark, Columns
from gemm_ladder.study.measure.corners import failed_corners, preload, with_cause
from gemm_ladder.study.measure.isolate import NoTimeError, Send, explain, one_by_one
from gemm_ladder.study.plan.params import TimeParams
from gemm_ladder.study.results.rows import PASSING_TROUBLES, Status, Timing, fails_on
from gemm_ladder.study.results.staged import StagedRows
from gemm_ladder.study.results.winners import load_tuned

Found = list[Columns] | NoTimeError


def main(params: TimeParams, started: str, output: str, log: str, *offered: str) -> None:
    """`offered` are this call's timings of the kernels that `auto` chooses from."""
    context, experiment = DeviceContext(params, started, log), EXPERIMENTS[params.experiment]
    staged = (row for path in offered for row in StagedRows.read(Path(path)).of(Timing))
    kernels = with_variants(load_tuned(context.study, params.gpu, staged))
    kernel = kernels[params.kernel]
    names = {"kernel": kernel.name} | ({"variant": kernel.variant} if kernel.variant else {})
    pending = list(params.points)
    has_several_types = len({problem.dtype for problem, _ in pending}) > 1
    rows: list[Timing] = []

    @cache
    def corners() -> list[str]:
        return failed_corners(kernel, context.isolated)

    @cache
    def checked(device: Device, log: Send, dtype: str) -> Benchmark:
        return Benchmark(device, kernel.in_type(dtype), kernels[BASELINE], params.method, log)

    def prepare(device: Device, log: Send, point: Point) -> Callable[[], Found]:
        return partial(measure, checked(device, log, point[0].dtype), *point)

    def measure(benchmark: Benchmark, problem: Problem, varied: Columns) -> Found:
        try:
            found = experiment.measure(benchmark, problem, **varied)
        except Exception as error:
            if (reason := explain(error)).status not in {*PASSING_TROUBLES, Status.UNSUPPORTED}:
                raise  # the kernel may have damaged this process: go on in a new one
            return reason
        shared = {"detail": fails_on([*benchmark.failed_cases, *corners()])}
        if isinstance(problem, Gemm):
            shared["choice"] = name_choice(benchmark.kernel, benchmark.card, problem.strided)
        return [shared | each for each in (found if isinstance(found, list) else [found])]

    def record(point: Point, found: Found) -> None:
        (problem, varied), failure = point, None
        if isinstance(found, NoTimeError):
            failure, found = with_cause(found, kernel, problem), [{}]
        cells = experiment.cells_of(problem) | names | varied | context.stamp(failure)
        cells["code_hash"] = params.hashes_by_type[problem.dtype]
        rows.extend(experiment.row()(**(cells | columns)) for columns in found)
        row = max(rows[-len(found) :], key=lambda row: row.gflops or 0)
        outcome = f"{row.status}: {row.detail}"
        if row.seconds:
            share = f"{row.vs_baseline:6.1%} of {problem.precision.baseline_title}"
            outcome = f"{problem.rate_text(row.seconds):>17}  {share}  error {row.rel_error:.1e}"
        name = f"{params.kernel} {problem.dtype:8}" if has_several_types else params.kernel
        context.log("  ".join([name, f"{problem!s:>14}", outcome, *map(str, varied.values())]))

    context.log(f"{params.kernel}, code {params.code_hash}, on {params.gpu}")
    preload(kernel)
    if facts := params.slot.card:
        problems = [problem for problem, _ in pending]
        get_ready(kernel, card_in(context.study, facts), problems, params.method.hang_seconds)
    while pending:
        try:
            corners()  # now, so that the processes below find them known
            for point, found in one_by_one(pending, context.isolated, prepare):
                record(point, found)
        except NoTimeError as failure:  # in one of the checks that a type needs at every size
            for point in [each for each in pending if each[0].dtype == pending[0][0].dtype]:
                pending.remove(point)
                record(point, failure)
    context.staged(rows=rows).write(Path(output))


def name_choice(kernel: Kernel, card: Card, gemm: StridedGemm) -> str:
    """Empty for a kernel that has no choice to make."""
    chosen = choose(kernel, card, gemm)
    return f"{chosen.name if kernel.offered else ''} {chosen.configuration}".strip()
