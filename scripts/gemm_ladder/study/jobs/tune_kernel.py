"""Tunes one kernel. A setting that fails, even by taking its process down, is one more trial."""

import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from gemm_ladder.core.describe.kernels import BASELINE, Kernel, load_kernels
from gemm_ladder.core.describe.learned import card_in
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


class Job:
    def __init__(
        self, params: TuneParams, context: DeviceContext, compilers: int, journal: Path
    ) -> None:
        self.params, self.context, self.compilers = params, context, compilers
        self.deadline = time.monotonic() + params.seconds
        kernels = load_kernels(context.study)
        self.kernel: Kernel = kernels[params.kernel].in_type(params.dtype)
        self.baseline = kernels[BASELINE]
        self.journal = journal
        self.earlier = StagedRows.read(journal) if journal.is_file() else StagedRows()
        for text in self.earlier.logs.values():
            context.log(text.rstrip())
        self.ledger = Ledger(self.kernel, context.study.results / params.gpu, self.earlier)
        self.pending = list(params.shapes)
        self.notices: list[str] = []

    def run(self) -> StagedRows:
        while self.pending:
            trying = None
            try:
                for event in self.context.isolated(partial(self._work, list(self.pending))):
                    trying = event if isinstance(event, Trying) else None
                    if not trying:
                        self._record(event)
            except NoTimeError as failure:
                self._blame(trying, failure)
        return self._staged()

    def _work(self, shapes: list[Shape], device: Device, send: Send) -> None:
        benchmark = Benchmark(device, self.kernel, self.baseline, self.params.method, send)
        card = card_in(self.context.study, device.facts)
        tuner = Tuner(benchmark, self.kernel, card, self.compilers, self.deadline)
        for event in tuner.tune({shape: self.ledger.progress(shape) for shape in shapes}):
            send(event)

    def _record(self, event: Timed | Ended) -> None:
        if isinstance(event, Ended):
            self.pending.remove(event.shape)
            self.notices.append(self._outcome(event))
            print(self.notices[-1], file=sys.stderr, flush=True)
            return
        self.ledger.add(event, self.context.stamp(event.failure))
        self._staged().write(self.journal)

    def _blame(self, trying: Trying | None, failure: NoTimeError) -> None:
        if trying and trying.setting is not None and failure.status not in PASSING_TROUBLES:
            self._record(Timed(Trial, trying.shape, {trying.setting: {}}, failure))
            return
        for shape in [trying.shape] if trying else list(self.pending):
            self.pending.remove(shape)
            self.notices.append(f"{self._at(shape)} not tuned, {failure.status}: {failure.detail}")

    def _outcome(self, ended: Ended) -> str:
        found = ", ".join(_gains(self.ledger.rows(Finalist, ended.shape))) or "no winner"
        trials = self.ledger.rows(Trial, ended.shape)
        if same := [row for row in trials if SAME_CODE in row.detail]:
            found += f" ({same[0].parameters} was not timed, since {same[0].detail})"
        elif ended.complete and sum(bool(row.vs_baseline) for row in trials) < 2:
            found += (
                " (no other setting could run: see `tuning` in its description, and trials.csv)"
            )
        more = "" if ended.complete else " (out of time: run tune again to go on)"
        return f"{self._at(ended.shape)} {found}{more}"

    def _at(self, shape: Shape) -> str:
        return f"{self.kernel.name} at {shape}:"

    def _staged(self) -> StagedRows:
        rows = [row for rows in self.ledger.new.values() for row in rows]
        staged = self.context.staged(rows=rows, notices=["\n".join(self.notices)])
        staged.runs += self.earlier.runs
        return staged


def _gains(final: list[Finalist]) -> Iterator[str]:
    defaults = next((row for row in final if row.setting == Setting()), None)
    for row in filter(lambda row: row.won, final):
        if row is defaults:
            yield "the defaults stay"
        elif defaults and defaults.seconds and row.seconds:
            yield f"{row.parameters} is {defaults.seconds / row.seconds - 1:.1%} faster"


def main(params: TuneParams, started: str, compilers: str, output: str, log: str) -> None:
    context = DeviceContext(params, started, log)
    job = Job(params, context, int(compilers), Path(output).with_suffix(JOURNAL))
    job.run().write(Path(output))
