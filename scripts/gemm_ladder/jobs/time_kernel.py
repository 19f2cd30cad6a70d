"""Checks and times one kernel. Whatever the kernel does, every point ends with a row."""

import itertools
import sys
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from gemm_ladder.describe.kernels import BASELINE, with_variants
from gemm_ladder.describe.shapes import Shape
from gemm_ladder.describe.tasks import Task
from gemm_ladder.gpu.choice import card_in, name_choice
from gemm_ladder.gpu.interface import Device
from gemm_ladder.jobs import run_job
from gemm_ladder.jobs.orders import TimeOrder
from gemm_ladder.jobs.visit import Visit
from gemm_ladder.measure.benchmark import Benchmark, Columns
from gemm_ladder.measure.experiments import EXPERIMENTS
from gemm_ladder.measure.isolate import NoTimeError, Send, explain
from gemm_ladder.results.rows import PASSING_TROUBLES, Status, Timing
from gemm_ladder.results.winners import load_tuned
from gemm_ladder.study import find_study

Point = tuple[Task, Shape, dict[str, Any]]


class Failed(NamedTuple):
    reason: NoTimeError


def main(order: TimeOrder, started: str, output: str, log: str) -> None:
    study, experiment = find_study(), EXPERIMENTS[order.experiment]
    kernels = with_variants(load_tuned(study, order.gpu))
    visit = Visit(study, order, started, log)
    kernel = kernels[order.kernel]
    names = {"kernel": kernel.name} | ({"variant": kernel.variant} if kernel.variant else {})
    pending = list(itertools.product(order.tasks, order.shapes, order.varies))
    rows: list[Timing] = []

    def work(points: list[Point], device: Device, send: Send) -> None:
        def log(line: str = "") -> None:
            send(line)

        @cache
        def checked(task: Task) -> Benchmark:
            return Benchmark(device, kernel.for_task(task), kernels[BASELINE], order.method, log)

        card = card_in(study, device.facts)
        for task, shape, varied in points:
            benchmark = checked(task)
            send(shape)
            try:
                found = experiment.measure(benchmark, shape, **varied)
                choice = {"choice": name_choice(kernel, card, shape)}
                send([choice | each for each in (found if isinstance(found, list) else [found])])
            except Exception as error:
                if (reason := explain(error)).status not in {*PASSING_TROUBLES, Status.UNSUPPORTED}:
                    raise  # the kernel may have damaged this process: go on in a new one
                send(Failed(reason))

    def record(found: list[Columns] | Failed) -> None:
        task, shape, varied = pending.pop(0)
        failure, found = (found.reason, [{}]) if isinstance(found, Failed) else (None, found)
        cells = names | {"dtype": task.dtype} | shape._asdict() | varied | visit.stamp(failure)
        rows.extend(experiment.row(**cells, **columns) for columns in found)
        row = max(rows[-len(found) :], key=lambda row: row.gflops or 0)
        outcome = f"{row.status}: {row.detail}"
        if failure is None:
            outcome = (
                f"{task.rate_text(row.gflops, row.gbps):>17}  "
                f"{row.vs_baseline:6.1%} of {task.baseline}  "
                f"error {row.rel_error:.1e}"
            )
        name = f"{order.kernel} {task.dtype:7}" if len(order.tasks) > 1 else order.kernel
        size = f"{task.size_text(shape):>14}"
        line = "  ".join([name, size, outcome, *map(str, varied.values())])
        visit.log(line)
        print(line, file=sys.stderr, flush=True)

    visit.log(f"{order.kernel}, code {order.code_hash}, on {order.gpu}")
    while pending:
        at_a_point = False
        try:
            for message in visit.isolated(partial(work, list(pending))):
                at_a_point = isinstance(message, Shape)
                if not at_a_point:
                    record(message)
        except NoTimeError as failure:
            # Between points, it was one of the checks that a type needs at every size.
            of_the_type = sum(task == pending[0][0] for task, _, _ in pending)
            for _ in range(1 if at_a_point else of_the_type):
                record(Failed(failure))
    visit.parcel(**{order.experiment: rows}).write(Path(output))


if __name__ == "__main__":
    run_job(main, TimeOrder)
