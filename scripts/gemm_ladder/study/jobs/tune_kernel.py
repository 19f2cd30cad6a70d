"""Tunes one kernel. A setting that fails, even by taking its process down, is one more trial."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

from gemm_ladder.core.describe.kernels import BASELINE, load_kernels
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.tuning import Setting
from gemm_ladder.study.gpu.interface import Device
from gemm_ladder.study.jobs.context import DeviceContext
from gemm_ladder.study.measure.benchmark import Benchmark
from gemm_ladder.study.measure.isolate import NoTimeError, Send
from gemm_ladder.study.plan.params import TuneParams
from gemm_ladder.study.results.rows import PASSING_TROUBLES, Finalist, Trial
from gemm_ladder.study.results.staged import JOURNAL, StagedRows
from gemm_ladder.study.tune.ledger import Ledger
from gemm_ladder.study.tune.tuner import SAME_CODE, Ended, Timed, Trying, Tuner


def main(params: TuneParams, started: str, compilers: str, output: str, log: str) -> None:
    context, deadline = DeviceContext(params, started, log), time.monotonic() + params.seconds
    kernels, journal = load_kernels(context.study), Path(output).with_suffix(JOURNAL)
    kernel = kernels[params.kernel].in_type(params.dtype)
    earlier = StagedRows.read(journal) if journal.is_file() else StagedRows()
    for text in earlier.logs.values():
        context.log(text.rstrip())
    ledger = Ledger(kernel, context.study.results / params.gpu, earlier)
    pending, notices = list(params.shapes), list[str]()

    def work(device: Device, send: Send) -> None:
        benchmark = Benchmark(device, kernel, kernels[BASELINE], params.method, send)
        tuner = Tuner(benchmark, kernel, benchmark.card, int(compilers), deadline)
        for event in tuner.tune({shape: ledger.progress(shape) for shape in pending}):
            send(event)

    def write(path: Path) -> None:
        rows = [row for rows in ledger.new.values() for row in rows]
        staged = context.staged(rows=rows, notices=["\n".join(notices)])
        staged.runs += earlier.runs
        staged.write(path)

    def record(timed: Timed) -> None:
        ledger.add(timed, context.stamp(timed.failure))
        write(journal)

    def end(shape: Shape, outcome: str) -> None:
        pending.remove(shape)
        notices.append(f"{kernel.name} at {shape}: {outcome}")

    while pending:
        trying = None
        try:
            for event in context.isolated(work):
                trying = event if isinstance(event, Trying) else None
                if isinstance(event, Timed):
                    record(event)
                elif isinstance(event, Ended):
                    end(event.shape, _outcome(ledger, event))
                    print(notices[-1], file=sys.stderr, flush=True)
        except NoTimeError as failure:
            if trying and trying.setting is not None and failure.status not in PASSING_TROUBLES:
                record(Timed(Trial, trying.shape, {trying.setting: {}}, failure))
                continue
            for shape in [trying.shape] if trying else list(pending):
                end(shape, f"not tuned, {failure.status}: {failure.detail}")
    write(Path(output))


def _outcome(ledger: Ledger, ended: Ended) -> str:
    found = ", ".join(_gains(ledger.rows(Finalist, ended.shape))) or "no winner"
    trials = ledger.rows(Trial, ended.shape)
    if same := [row for row in trials if SAME_CODE in row.detail]:
        found += f" ({same[0].parameters} was not timed, since {same[0].detail})"
    elif ended.complete and sum(bool(row.vs_baseline) for row in trials) < 2:
        found += " (no other setting could run: see `tuning` in its description, and trials.csv)"
    return found if ended.complete else f"{found} (out of time: run tune again to go on)"


def _gains(final: list[Finalist]) -> Iterator[str]:
    defaults = next((row for row in final if row.setting == Setting()), None)
    for row in filter(lambda row: row.won, final):
        if row is defaults:
            yield "the defaults stay"
        elif defaults and defaults.seconds and row.seconds:
            yield f"{row.parameters} is {defaults.seconds / row.seconds - 1:.1%} faster"
