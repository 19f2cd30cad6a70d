"""Checks and times one kernel. Whatever the kernel does, every point ends with a row."""

import sys
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from gemm_ladder.describe.kernels import BASELINE, with_variants
from gemm_ladder.describe.shapes import Shape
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

Point = tuple[Shape, dict[str, Any]]


class Failed(NamedTuple):
    reason: NoTimeError


def main(order: TimeOrder, started: str, output: str, log: str) -> None:
    study, experiment = find_study(), EXPERIMENTS[order.experiment]
    kernels = with_variants(load_tuned(study, order.gpu))
    visit = Visit(study, order, started, log)
    kernel = kernels[order.kernel]
    names = {"kernel": kernel.name} | ({"variant": kernel.variant} if kernel.variant else {})
    pending = [(shape, varied) for shape in order.shapes for varied in order.varies]
    rows: list[Timing] = []

    def work(points: list[Point], device: Device, send: Send) -> None:
        def log(line: str = "") -> None:
            send(line)

        benchmark = Benchmark(device, kernel, kernels[BASELINE], order.method, log)
        card = card_in(study, device.facts)
        for shape, varied in points:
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
        shape, varied = pending.pop(0)
        failure, found = (found.reason, [{}]) if isinstance(found, Failed) else (None, found)
        cells = names | shape._asdict() | varied | visit.stamp(failure)
        rows.extend(experiment.row(**cells, **columns) for columns in found)
        row = rows[-1]
        outcome = f"{row.status}: {row.detail}"
        if failure is None:
            outcome = (
                f"{row.gflops:9,.0f} GFLOP/s  {row.vs_baseline:6.1%} of {BASELINE}  "
                f"error {row.rel_error:.1e}"
            )
        line = "  ".join([order.kernel, f"{shape!s:>14}", outcome, *map(str, varied.values())])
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
            for _ in range(1 if at_a_point else len(pending)):
                record(Failed(failure))
    visit.parcel(**{order.experiment: rows}).write(Path(output))


if __name__ == "__main__":
    run_job(main, TimeOrder)
