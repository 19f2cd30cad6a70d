"""The ways in which a kernel is timed. Each fills the table of its name."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gemm_ladder.describe.settings import Settings
from gemm_ladder.describe.shapes import HEADLINE, Shape, random_shapes
from gemm_ladder.measure.benchmark import Benchmark, Columns
from gemm_ladder.measure.families import FAMILIES
from gemm_ladder.measure.first_course import against_the_cpu, over_launch_shapes
from gemm_ladder.results import rows

# The published study's mobile card peaks at the first, and drops at the second.
TWO_CUBES = (Shape(2048, 2048, 2048), HEADLINE)
# B is larger than any L2 and is used only 8 times, so a good kernel has to wait for DRAM.
BOUND_BY_DRAM = Shape(8, 8192, 8192)


class Experiment(NamedTuple):
    row: type[rows.Timing]
    measure: Callable[..., Columns | list[Columns]]
    shapes: Callable[[Settings], Sequence[Shape]] = lambda settings: settings.sizes
    # Arguments of `measure`, and columns of the row.
    varies: Callable[[Settings], Sequence[dict[str, Any]]] = lambda _: [{}]
    # In place of `shapes`, for a vector operation.
    lengths: Callable[[Settings], Sequence[Shape]] = lambda settings: settings.lengths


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
            lambda _: TWO_CUBES,
            lambda _: [{"family": name} for name in FAMILIES],
        ),
        Experiment(
            rows.BandwidthTiming, Benchmark.with_cold_l2, lambda _: [BOUND_BY_DRAM, TWO_CUBES[0]]
        ),
        Experiment(
            rows.ShareTiming,
            Benchmark.on_some_sms,
            lambda _: TWO_CUBES,
            lambda settings: [{"sm_share": share} for share in settings.sm_shares],
        ),
        Experiment(rows.PowerTiming, Benchmark.over_time, lambda _: TWO_CUBES),
        Experiment(
            rows.LaunchTiming,
            over_launch_shapes,
            lambda _: TWO_CUBES[:1],
            lengths=lambda _: [Shape(2**26, 1, 1)],  # several times any L2
        ),
        Experiment(
            rows.CpuTiming,
            against_the_cpu,
            lambda _: [Shape(*[2**power] * 3) for power in range(3, 12)],
            lengths=lambda _: [Shape(2**power, 1, 1) for power in range(8, 27, 2)],
        ),
    )
}
