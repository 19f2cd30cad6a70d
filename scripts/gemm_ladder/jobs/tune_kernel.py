"""Tunes one kernel. A setting that fails, even by taking its process down, is one more trial."""

import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from gemm_ladder.describe.kernels import BASELINE, Kernel, load_kernels
from gemm_ladder.describe.shapes import Shape
from gemm_ladder.describe.tuning import Setting
from gemm_ladder.gpu.choice import card_in
from gemm_ladder.gpu.interface import Device
from gemm_ladder.jobs import run_job
from gemm_ladder.jobs.orders import TuneOrder
from gemm_ladder.jobs.visit import Visit
from gemm_ladder.measure.benchmark import Benchmark
from gemm_ladder.measure.isolate import NoTimeError, Send
from gemm_ladder.results.publish import JOURNAL, Parcel
from gemm_ladder.results.rows import PASSING_TROUBLES, Finalist
from gemm_ladder.study import find_study
from gemm_ladder.tune.ledger import Ledger
from gemm_ladder.tune.tuner import Ended, Final, Tried, Trying, Tuner


class Job:
    def __init__(self, order: TuneOrder, visit: Visit, compilers: int, journal: Path) -> None:
        self.order, self.visit, self.compilers = order, visit, compilers
        self.deadline = time.monotonic() + order.seconds
        kernels = load_kernels(visit.study)
        self.kernel: Kernel = kernels[order.kernel]
        self.baseline = kernels[BASELINE]
        self.journal = journal
        self.earlier = Parcel.read(journal) if journal.is_file() else Parcel()
        for text in self.earlier.logs.values():
            visit.log(text.rstrip())
        self.ledger = Ledger(self.kernel, visit.study.results / order.gpu, self.earlier)
        self.pending = list(order.shapes)
        self.notices: list[str] = []

    def run(self) -> Parcel:
        while self.pending:
            trying = None
            try:
                for event in self.visit.isolated(partial(self._work, list(self.pending))):
                    trying = event if isinstance(event, Trying) else None
                    if not trying:
                        self._record(event)
            except NoTimeError as failure:
                self._blame(trying, failure)
        return self._parcel()

    def _work(self, shapes: list[Shape], device: Device, send: Send) -> None:
        def log(line: str = "") -> None:
            send(line)

        benchmark = Benchmark(device, self.kernel, self.baseline, self.order.method, log)
        card = card_in(self.visit.study, device.facts)
        tuner = Tuner(benchmark, self.kernel, card, self.compilers, self.deadline)
        for event in tuner.tune({shape: self.ledger.progress(shape) for shape in shapes}):
            send(event)

    def _record(self, event: Tried | Final | Ended) -> None:
        if isinstance(event, Ended):
            self.pending.remove(event.shape)
            self.notices.append(self._outcome(event))
            print(self.notices[-1], file=sys.stderr, flush=True)
            return
        failure = event.failure if isinstance(event, Tried) else None
        self.ledger.add(event, self.visit.stamp(failure))
        self._parcel().write(self.journal)

    def _blame(self, trying: Trying | None, failure: NoTimeError) -> None:
        if trying and trying.setting is not None and failure.status not in PASSING_TROUBLES:
            self._record(Tried(trying.shape, trying.setting, {}, failure))
            return
        for shape in [trying.shape] if trying else list(self.pending):
            self.pending.remove(shape)
            self.notices.append(f"{self._at(shape)} not tuned, {failure.status}: {failure.detail}")

    def _outcome(self, ended: Ended) -> str:
        found = ", ".join(_gains(self.ledger.final_at(ended.shape))) or "no winner"
        speeds = self.ledger.progress(ended.shape).speeds
        if ended.complete and sum(map(bool, speeds.values())) < 2:
            found += (
                " (no other setting could run: see `tuning` in its description, and trials.csv)"
            )
        more = "" if ended.complete else " (out of time: run tune again to go on)"
        return f"{self._at(ended.shape)} {found}{more}"

    def _at(self, shape: Shape) -> str:
        return f"{self.kernel.name} at {shape}:"

    def _parcel(self) -> Parcel:
        parcel = self.visit.parcel(
            trials=self.ledger.trials,
            tuning=self.ledger.finalists,
            notices=["\n".join(self.notices)],
        )
        parcel.runs += self.earlier.runs
        return parcel


def _gains(final: list[Finalist]) -> Iterator[str]:
    defaults = next((row for row in final if row.setting == Setting()), None)
    for row in filter(lambda row: row.won, final):
        if row is defaults:
            yield "the defaults stay"
        elif defaults and defaults.seconds and row.seconds:
            yield f"{row.parameters} is {defaults.seconds / row.seconds - 1:.1%} faster"


def main(order: TuneOrder, started: str, compilers: str, output: str, log: str) -> None:
    visit = Visit(find_study(), order, started, log)
    job = Job(order, visit, int(compilers), Path(output).with_suffix(JOURNAL))
    job.run().write(Path(output))


if __name__ == "__main__":
    run_job(main, TuneOrder)
