"""What a user's rule is given on the card. docs/own_rule.md has all that it may rely on."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from gemm_ladder.core.describe.precisions import FP32
from gemm_ladder.core.errors import StudyError, unknown
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.jobs import read_job
from gemm_ladder.study.jobs.card_job import CardJob
from gemm_ladder.study.jobs.time_kernel import has_passed, verdict
from gemm_ladder.study.measure.timer import time_interleaved
from gemm_ladder.study.plan.plan import Plan
from gemm_ladder.study.results.own_tables import OwnTable
from gemm_ladder.study.results.winners import load_tuned


class OwnJob(CardJob):
    def __init__(self, plan: Plan, gpu: str) -> None:
        super().__init__(plan, gpu)
        self.sizes = plan.settings.sizes
        names = [name for name in plan.selected if plan.kernels[name].precision == FP32]
        self.verdicts = {name: verdict(plan, gpu, name) for name in names}


class OpenCard:
    def __init__(self, job: OwnJob, table: OwnTable) -> None:
        self._job, self._table, self._device = job, table, job.open_card(job.log)
        self.xp, self.sizes = self._device.xp, job.sizes
        self.kernels = [name for name, each in job.verdicts.items() if has_passed(each)]
        self._described = load_tuned(job.study, job.gpu)
        self._multiplier = cache(self._device.multiplier)

    def multiply(
        self, kernel: str, a: Array, b: Array, c: Array, alpha: float = 1.0, beta: float = 0.0
    ) -> None:
        if kernel not in self.kernels:
            raise unknown("checked kernel", kernel, self.kernels)
        self._multiplier(self._described[kernel])(a, b, c, alpha, beta)

    def seconds(self, *calls: Callable[[], None]) -> list[float]:
        for call in calls:
            call()  # the first call loads code, which cannot be done behind the timer's gate
        self._device.wait()
        timed = time_interleaved(self._device, calls, self._job.method.sample_seconds, lambda: None)
        for samples in timed:
            self._job.log(f"  {samples}")
        return [samples.median for samples in timed]

    def add_row(self, **columns: object) -> None:
        kernel = self._described.get(str(columns.get("kernel")))
        self._table.add(columns, **self._job.stamp(), code_hash=kernel.code_hash if kernel else "")
        self._job.log(" ".join(f"{name}={value}" for name, value in columns.items()))


@contextmanager
def own_experiment(
    started: str, inputs: Sequence[str], output: str, key: str | Sequence[str]
) -> Iterator[OpenCard]:
    """Opens the card, and stages the rows unless the block raises."""
    path = Path(output)
    listed = [each for each in inputs if Path(each).name.startswith(f"{OwnJob.__name__}.")]
    if not listed:
        raise StudyError(f"The rule for {path.stem} needs `checked_kernels` among its inputs.")
    job: OwnJob = read_job(listed[0])
    job.begin(started, path, path.parents[1] / "logs" / f"{path.stem}.own.log")
    table = OwnTable(name=path.stem, key=(key,) if isinstance(key, str) else tuple(key))
    job.staged.own_tables.append(table)
    with job.turn():
        yield OpenCard(job, table)
    job.save(path)
