"""Speed by size: the main job's tables, random and thin shapes, and what a call costs the host."""

from collections.abc import Iterable

from gemm_ladder.core.describe.kernels import Kernel, cdiv
from gemm_ladder.core.describe.problems import Problem
from gemm_ladder.core.describe.settings import Settings
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.sizes import random_shapes
from gemm_ladder.study.experiments.experiment import Experiment, Point, at
from gemm_ladder.study.measure.benchmark import Benchmark, Columns
from gemm_ladder.study.measure.isolate import NoTimeError
from gemm_ladder.study.results.rows import Name, Rate, Status, Timing

MOST_COLD_COPIES = 4096

TIMINGS = Experiment(Timing, is_optional=False)


class ColdTiming(Timing):
    table = "cold_l2"


def with_cold_l2(benchmark: Benchmark, problem: Problem) -> Columns:
    """Rotates through so many copies that each has left the cache before it is used again."""
    copies = cdiv(2 * benchmark.device.facts.l2_bytes, problem.bytes)
    if copies > MOST_COLD_COPIES:
        raise NoTimeError(Status.UNSUPPORTED, "too small to keep out of L2 by rotation")
    operands, rel_error = benchmark.checked(problem)
    buffers = [[array.copy() for array in operands.arrays] for _ in range(copies)]
    return benchmark.bursts(operands, rel_error, "normal", buffers)


COLD_L2 = Experiment(ColdTiming, with_cold_l2, is_optional=False)


class VariantTiming(Timing):
    table = "variants"
    key_columns = ("variant", *Timing.key_columns)

    variant: Name


VARIANTS = Experiment(VariantTiming, is_optional=False)


class RandomTiming(Timing):
    table = "random_shapes"


def at_random(settings: Settings, kernel: Kernel) -> Iterable[Point]:
    return at(random_shapes(settings.random_count, settings.random_seed))(settings, kernel)


RANDOM_SHAPES = Experiment(RandomTiming, points=at_random)


class ThinTiming(Timing):
    table = "thin_shapes"


# Each does few products for a byte that it moves, and moves more than an H100's L2 holds.
THIN = [
    *(Shape(1, 4096, 4096), Shape(4096, 1, 4096), Shape(8, 4096, 4096), Shape(4096, 8, 4096)),
    *(Shape(4096, 4096, 1), Shape(1_000_000, 32, 32), Shape(32, 1_000_000, 32)),
    *(Shape(32, 32, 1_000_000), Shape(10_000_000, 3, 3)),
]
THIN_SHAPES = Experiment(ThinTiming, points=at(THIN))


class HostTiming(Timing):
    table = "host_cost"

    host_seconds: Rate | None = None
    cupy_host_seconds: Rate | None = None


def host_cost(benchmark: Benchmark, problem: Problem) -> Columns:
    operands, rel_error = benchmark.checked(problem)
    ours, cupys = benchmark.device.host_seconds(benchmark.kernel.full_name, *operands.arrays[:2])
    columns = benchmark.bursts(operands, rel_error, "normal")
    return columns | {"host_seconds": ours, "cupy_host_seconds": cupys}


HOST_COST = Experiment(HostTiming, host_cost, at([Shape(n, n, n) for n in (128, 1024, 2048)]))
