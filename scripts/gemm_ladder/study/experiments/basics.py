"""Two experiments for the basics: over launch shapes, and against the CPU."""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

from gemm_ladder.core.describe.problems import Problem
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.describe.launch_shapes import LaunchShape, swept_shapes
from gemm_ladder.study.experiments.experiment import Experiment, at
from gemm_ladder.study.measure import cpu
from gemm_ladder.study.measure.benchmark import Benchmark, Columns
from gemm_ladder.study.results.rows import Rate


class LaunchTiming(Experiment):
    """One launch shape of a sweep."""

    table = "launch_shapes"
    for_basics = True
    points = at([Shape(2048, 2048, 2048)], lengths=[2**26])  # several times any L2
    one_row_a_key = False
    part_columns = LaunchShape._fields

    threads_x: PositiveInt | None = None
    threads_y: PositiveInt | None = None
    blocks: NonNegativeInt | None = None  # 0 for as many as cover the data
    one_each: Annotated[int, Field(ge=0, le=1)] | None = None

    @property
    def varied(self) -> tuple[str, ...]:
        cells = self.model_dump(include=set(LaunchShape._fields), exclude_none=True)
        return tuple(f"{column}={value}" for column, value in cells.items())

    @staticmethod
    def measure(benchmark: Benchmark, problem: Problem) -> list[Columns]:
        """All take turns, so that they can be compared among themselves."""
        launches = swept_shapes(benchmark.kernel)
        builds = [launch.given_to(benchmark.kernel) for launch in launches]
        pairs = zip(launches, benchmark.race(problem, builds), strict=True)
        return [launch._asdict() | columns for launch, columns in pairs]


class CpuTiming(Experiment):
    """A time on the CPU is missing where a call would have outlasted its budget."""

    table = "cpu"
    for_basics = True
    points = at([Shape(*[2**p] * 3) for p in range(3, 12)], [2**p for p in range(8, 27, 2)])

    with_copies_seconds: Rate | None = None
    loop_seconds: Rate | None = None
    numpy_seconds: Rate | None = None
    processor: str = ""
    blas: str = ""

    @staticmethod
    def measure(benchmark: Benchmark, problem: Problem) -> Columns:
        operands, rel_error = benchmark.checked(problem)
        columns = benchmark.bursts(operands, rel_error, "normal")
        host = cpu.time_host_side(benchmark, operands)
        return columns | {
            "with_copies_seconds": host.with_copies_seconds,
            # An estimate is no measurement.
            "loop_seconds": host.loop.seconds if host.loop and host.loop.finished else None,
            "numpy_seconds": host.numpy.seconds if host.numpy.finished else None,
            "processor": cpu.processor(),
            "blas": cpu.blas(),
        }
