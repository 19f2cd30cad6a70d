"""What an experiment declares."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.problems import Problem
from gemm_ladder.core.describe.settings import Settings
from gemm_ladder.core.describe.shapes import HEADLINE, Shape
from gemm_ladder.study.measure.benchmark import Benchmark, Columns
from gemm_ladder.study.results.rows import Timing

# A problem, with the further arguments of `measure`, which are columns of the row as well.
Point = tuple[Problem, dict[str, Any]]
Points = Callable[[Settings, Kernel], Iterable[Point]]

# The published study's mobile card peaks at the first, and drops at the second.
TWO_CUBES = (Shape(2048, 2048, 2048), HEADLINE)


def at(shapes: Sequence[Shape], lengths: Sequence[int] = ()) -> Points:
    return lambda _, kernel: [
        (kernel.problem(size), {}) for size in (lengths if kernel.on_vectors else shapes)
    ]


def at_every_size(settings: Settings, kernel: Kernel) -> Iterable[Point]:
    shapes = settings.basics_sizes if kernel.is_basic else settings.sizes
    return at(shapes, settings.lengths)(settings, kernel)


def in_bursts(benchmark: Benchmark, problem: Problem, **_: Any) -> Columns:
    return benchmark.in_bursts(problem)


class Experiment(NamedTuple):
    row: type[Timing]  # its table has the experiment's name
    measure: Callable[..., Columns | list[Columns]] = in_bursts
    points: Points = at_every_size
    is_optional: bool = True  # a kernel joins it by its `experiments`; else part of the main job
    for_basics: bool = False
