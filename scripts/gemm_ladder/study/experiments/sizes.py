"""Plain speed: the main job's tables, more shapes, a rung beside the next, and the host's cost."""

from collections.abc import Iterable

from gemm_ladder.core.describe.kernels import Kernel, cdiv
from gemm_ladder.core.describe.precisions import BF16, FP16
from gemm_ladder.core.describe.problems import Problem
from gemm_ladder.core.describe.shapes import HEADLINE, Shape
from gemm_ladder.study.describe.settings import Settings
from gemm_ladder.study.describe.sizes import random_shapes
from gemm_ladder.study.experiments.experiment import Experiment, Point, at
from gemm_ladder.study.measure.benchmark import Benchmark, Columns
from gemm_ladder.study.measure.isolate import NoTimeError
from gemm_ladder.study.results.rows import Name, Rate, Status, Timing

MOST_COLD_COPIES = 4096
# Each does few products for a byte that it moves, and moves more than an H100's L2 holds.
THIN = [
    *(Shape(1, 4096, 4096), Shape(4096, 1, 4096), Shape(8, 4096, 4096), Shape(4096, 8, 4096)),
    *(Shape(4096, 4096, 1), Shape(1_000_000, 32, 32), Shape(32, 1_000_000, 32)),
    *(Shape(32, 32, 1_000_000), Shape(10_000_000, 3, 3)),
]

LARGE_CUBES = (HEADLINE, Shape(8192, 8192, 8192))


class ColdTiming(Experiment):
    table = "cold_l2"

    @staticmethod
    def measure(benchmark: Benchmark, problem: Problem) -> Columns:
        """Rotates through so many copies that each has left the cache before it is used again."""
        copies = cdiv(2 * benchmark.device.facts.l2_bytes, problem.bytes)
        if copies > MOST_COLD_COPIES:
            raise NoTimeError(Status.UNSUPPORTED, "too small to keep out of L2 by rotation")
        operands, rel_error = benchmark.checked(problem)
        buffers = [[array.copy() for array in operands.arrays] for _ in range(copies)]
        return benchmark.bursts(operands, rel_error, "normal", buffers)


class VariantTiming(Experiment):
    table = "variants"
    key_columns = ("variant", *Timing.key_columns)

    variant: Name


class RandomTiming(Experiment):
    table = "random_shapes"

    @staticmethod
    def points(settings: Settings, kernel: Kernel) -> Iterable[Point]:
        """In FP16 as well as BF16, since cuBLAS has other kernels for it."""
        has_both = kernel.precision == BF16 and FP16.dtype in kernel.types
        points = at(random_shapes(settings.random_count, settings.random_seed))
        for typed in (kernel, kernel.types[FP16.dtype]) if has_both else (kernel,):
            yield from points(settings, typed)


class ThinTiming(Experiment):
    table = "thin_shapes"
    points = at(THIN)


class HostTiming(Experiment):
    table = "host_cost"
    points = at([Shape(n, n, n) for n in (128, 1024, 2048)])

    host_seconds: Rate | None = None
    cupy_host_seconds: Rate | None = None

    @staticmethod
    def measure(benchmark: Benchmark, problem: Problem) -> Columns:
        operands, rel_error = benchmark.checked(problem)
        a, b, _ = operands.arrays
        ours, cupys = benchmark.device.host_seconds(benchmark.kernel.full_name, a, b)
        columns = benchmark.bursts(operands, rel_error, "normal")
        return columns | {"host_seconds": ours, "cupy_host_seconds": cupys}


class NeighbourTiming(Experiment):
    """A rung in turns with the one below, for gains too small to tell between two runs."""

    table = "neighbours"

    below: Name
    below_code_hash: Name
    below_seconds: Rate | None = None
    below_seconds_low: Rate | None = None
    below_seconds_high: Rate | None = None

    @staticmethod
    def points(settings: Settings, kernel: Kernel) -> Iterable[Point]:
        if below := kernel.below:
            named = {"below": below.name, "below_code_hash": below.code_hash}
            yield from ((kernel.problem(shape), named) for shape in LARGE_CUBES)

    @staticmethod
    def measure(benchmark: Benchmark, problem: Problem, **_: str) -> Columns:
        assert benchmark.kernel.below
        below = benchmark.kernel.below.in_type(problem.dtype)
        ours, theirs = benchmark.race(problem, [benchmark.kernel, below])
        times = ("seconds", "seconds_low", "seconds_high")
        return ours | {f"below_{column}": theirs[column] for column in times}
