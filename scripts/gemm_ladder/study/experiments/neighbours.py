"""A rung in turns with the one below, for gains too small to tell between two runs."""

from collections.abc import Iterable

from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.problems import Problem
from gemm_ladder.core.describe.settings import Settings
from gemm_ladder.core.describe.shapes import HEADLINE, Shape
from gemm_ladder.study.experiments.experiment import Experiment, Point
from gemm_ladder.study.measure.benchmark import Benchmark, Columns
from gemm_ladder.study.results.rows import Name, Rate

SHAPES = (HEADLINE, Shape(8192, 8192, 8192))


class NeighbourTiming(Experiment):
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
            yield from ((kernel.problem(shape), named) for shape in SHAPES)

    @staticmethod
    def measure(benchmark: Benchmark, problem: Problem, **_: str) -> Columns:
        assert benchmark.kernel.below
        below = benchmark.kernel.below.in_type(problem.dtype)
        ours, theirs = benchmark.race(problem, [benchmark.kernel, below])
        times = ("seconds", "seconds_low", "seconds_high")
        return ours | {f"below_{column}": theirs[column] for column in times}
