"""The ways in which a kernel is timed. Each fills the table of its name."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gemm_ladder.describe.settings import Settings
from gemm_ladder.describe.shapes import HEADLINE, Shape, random_shapes
from gemm_ladder.measure.benchmark import Benchmark
from gemm_ladder.measure.families import FAMILIES
from gemm_ladder.results import rows


class Experiment(NamedTuple):
    row: type[rows.Timing]
    measure: Callable[..., dict[str, Any]]
    shapes: Callable[[Settings], Sequence[Shape]] = lambda settings: settings.sizes
    varies: Sequence[dict[str, str]] = ({},)  # arguments of `measure`, and columns of the row


EXPERIMENTS = {
    experiment.row.table: experiment
    for experiment in (
        Experiment(rows.Timing, Benchmark.in_bursts),
        Experiment(rows.VariantTiming, Benchmark.in_bursts),
        Experiment(rows.ColdTiming, Benchmark.with_cold_l2),
        Experiment(rows.SustainedTiming, Benchmark.sustained, lambda _: [HEADLINE]),
        Experiment(
            rows.HostTiming,
            Benchmark.host_cost,
            lambda _: [Shape(size, size, size) for size in (128, 1024, 2048)],
        ),
        Experiment(
            rows.RandomTiming,
            Benchmark.in_bursts,
            lambda settings: random_shapes(settings.random_count, settings.random_seed),
        ),
        Experiment(
            rows.FamilyTiming,
            Benchmark.on_family,
            lambda _: [Shape(2048, 2048, 2048), HEADLINE],
            [{"family": name} for name in FAMILIES],
        ),
    )
}
