"""Speed on transposed operands, and on stacks of matrices."""

from typing import get_args

from pydantic import PositiveInt

from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.problems import Gemm, Layout
from gemm_ladder.core.describe.settings import Settings
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.experiments.experiment import Experiment, Point
from gemm_ladder.study.results.rows import Name, Timing

# The two that are no cubes are the products of attention.
STACKS = [
    (16, Shape(1024, 1024, 1024)),
    (64, Shape(512, 512, 512)),
    (128, Shape(512, 512, 64)),
    (128, Shape(512, 64, 512)),
    (512, Shape(128, 128, 128)),
    (4096, Shape(32, 32, 32)),
]


class LayoutTiming(Timing):
    table = "layouts"
    key_columns = (*Timing.key_columns, "layout")

    layout: Name


def in_every_layout(settings: Settings, kernel: Kernel) -> list[Point]:
    return [
        (Gemm(Shape(side, side, side), layout=layout, dtype=kernel.precision.dtype), {})
        for side in (settings.operands_size // 2, settings.operands_size)
        for layout in get_args(Layout)
    ]


LAYOUTS = Experiment(LayoutTiming, points=in_every_layout)


class BatchTiming(Timing):
    table = "batches"
    key_columns = (*Timing.key_columns, "batch")

    batch: PositiveInt


def of_every_stack(settings: Settings, kernel: Kernel) -> list[Point]:
    return [(Gemm(shape, batch, dtype=kernel.precision.dtype), {}) for batch, shape in STACKS]


BATCHES = Experiment(BatchTiming, points=of_every_stack)
