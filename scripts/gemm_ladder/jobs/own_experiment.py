"""What a user's rule is given on the card. docs/own_rule.md has all that it may rely on."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from gemm_ladder.errors import StudyError, unknown
from gemm_ladder.files import read_text
from gemm_ladder.gpu.interface import Array, Device
from gemm_ladder.jobs.orders import OwnOrder
from gemm_ladder.jobs.visit import Visit
from gemm_ladder.measure.timer import time_interleaved
from gemm_ladder.results.own_tables import OwnTable
from gemm_ladder.results.publish import Parcel
from gemm_ladder.results.winners import load_tuned
from gemm_ladder.study import Study


class Card:
    def __init__(
        self, visit: Visit, device: Device, order: OwnOrder, passed: list[str], table: OwnTable
    ) -> None:
        self.xp, self.sizes, self.kernels = device.xp, order.shapes, passed
        self._visit, self._device, self._table = visit, device, table
        self._described = load_tuned(visit.study, order.gpu)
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
        budget = self._visit.order.method.sample_seconds
        timed = time_interleaved(self._device, calls, budget, lambda: None)
        for samples in timed:
            times = " ".join(f"{seconds * 1e6:.5g}" for seconds in samples.seconds)
            self._visit.log(f"  us a call in batches of {samples.calls_per_batch}: {times}")
        return [samples.median for samples in timed]

    def add_row(self, **columns: object) -> None:
        stamp, kernel = self._visit.stamp(), self._described.get(str(columns.get("kernel")))
        code_hash = kernel.code_hash if kernel else None
        self._table.add(columns, stamp["run_id"], stamp["measured_at"], code_hash)
        self._visit.log(" ".join(f"{name}={value}" for name, value in columns.items()))


@contextmanager
def own_experiment(
    study: Study, started: str, inputs: Sequence[str], output: str, key: str | Sequence[str]
) -> Iterator[Card]:
    """Opens the card, and leaves the rows as a parcel unless the block raises."""
    parcel = Path(output)
    home = parcel.parents[1]
    orders = [Path(path) for path in inputs if Path(path).name.startswith("own_order.")]
    if not orders:
        raise StudyError(f"The rule for {parcel.stem} needs `checked_kernels` among its inputs.")
    order = OwnOrder.model_validate_json(read_text(orders[0]))
    timed = (Parcel.read(home / order.main_table / f"{name}.json") for name in order.kernels)
    passed = [name for name, each in zip(order.kernels, timed, strict=True) if each.passed]

    table = OwnTable(name=parcel.stem, key=(key,) if isinstance(key, str) else tuple(key))
    visit = Visit(study, order, started, str(home / "logs" / f"{parcel.stem}.own.log"))
    yield Card(visit, visit.open_here(), order, passed, table)
    visit.parcel(own_tables=[table]).write(parcel)
