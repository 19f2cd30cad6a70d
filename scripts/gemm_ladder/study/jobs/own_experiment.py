"""What a user's rule is given on the card. docs/own_rule.md has all that it may rely on."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from gemm_ladder.core.errors import StudyError, unknown
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.jobs.context import DeviceContext
from gemm_ladder.study.measure.timer import time_interleaved
from gemm_ladder.study.plan.params import OwnParams, read_params
from gemm_ladder.study.results.own_tables import OwnTable
from gemm_ladder.study.results.staged import StagedRows
from gemm_ladder.study.results.winners import load_tuned


class OpenCard:
    def __init__(
        self, context: DeviceContext, params: OwnParams, passed: list[str], table: OwnTable
    ) -> None:
        device = context.open_here()
        self.xp, self.sizes, self.kernels = device.xp, params.shapes, passed
        self._context, self._device, self._table = context, device, table
        self._described = load_tuned(context.study, params.gpu)
        self._multiplier = cache(device.multiplier)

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
        budget = self._context.params.method.sample_seconds
        timed = time_interleaved(self._device, calls, budget, lambda: None)
        for samples in timed:
            self._context.log(f"  {samples}")
        return [samples.median for samples in timed]

    def add_row(self, **columns: object) -> None:
        stamp, kernel = self._context.stamp(), self._described.get(str(columns.get("kernel")))
        code_hash = kernel.code_hash if kernel else None
        self._table.add(columns, stamp["run_id"], stamp["measured_at"], code_hash)
        self._context.log(" ".join(f"{name}={value}" for name, value in columns.items()))


@contextmanager
def own_experiment(
    started: str, inputs: Sequence[str], output: str, key: str | Sequence[str]
) -> Iterator[OpenCard]:
    """Opens the card, and stages the rows unless the block raises."""
    staged = Path(output)
    home = staged.parents[1]
    listed = [path for path in inputs if Path(path).name.startswith(f"{OwnParams.__name__}.")]
    if not listed:
        raise StudyError(f"The rule for {staged.stem} needs `checked_kernels` among its inputs.")
    params: OwnParams = read_params(listed[0])

    def has_passed(name: str) -> bool:
        if (stored := params.verdicts[name]) is not None:
            return stored
        return StagedRows.read(home / params.main_table / f"{name}.json").passed

    passed = list(filter(has_passed, params.verdicts))
    table = OwnTable(name=staged.stem, key=(key,) if isinstance(key, str) else tuple(key))
    context = DeviceContext(params, started, str(home / "logs" / f"{staged.stem}.own.log"))
    with context.turn():
        yield OpenCard(context, params, passed, table)
    context.staged(own_tables=[table]).write(staged)
