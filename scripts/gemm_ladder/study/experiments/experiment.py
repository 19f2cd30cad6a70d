"""What an experiment declares."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar

from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.problems import Problem
from gemm_ladder.core.describe.shapes import HEADLINE, Shape
from gemm_ladder.study.describe.settings import Settings
from gemm_ladder.study.measure.benchmark import Benchmark, Columns
from gemm_ladder.study.results.rows import Timing

# A problem, with the further arguments of `measure`, which are columns of the row as well.
Point = tuple[Problem, dict[str, Any]]
Points = Callable[..., Iterable[Point]]  # from the settings and the kernel

# The published study's mobile card peaks at the first, and drops at the second.
TWO_CUBES = (Shape(2048, 2048, 2048), HEADLINE)


def at(shapes: Sequence[Shape], lengths: Sequence[int] = ()) -> Points:
    return lambda _, kernel: [
        (kernel.problem(size), {}) for size in (lengths if kernel.on_vectors else shapes)
    ]


def at_every_size(settings: Settings, kernel: Kernel) -> Iterable[Point]:
    shapes = settings.basics_sizes if kernel.is_basic else settings.sizes
    return at(shapes, settings.lengths)(settings, kernel)


class Experiment(Timing):
    """A row of its table. A subclass names that, and may change its columns and its steps."""

    for_basics: ClassVar[bool] = False
    points: ClassVar[Points] = at_every_size
    # From a benchmark and a point, the columns of its row or rows.
    measure: ClassVar[Callable[..., Columns | list[Columns]]] = Benchmark.in_bursts

    @classmethod
    def row(cls) -> type[Timing]:
        """This class itself is the main job's experiment, whose rows are plain timings."""
        return Timing if cls is Experiment else cls
