"""GEMMs as real programs make them: by name, with structure, transposed, and in stacks."""

from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

from pydantic import PositiveInt

from gemm_ladder.core.describe.kernels import BASELINE, Kernel
from gemm_ladder.core.describe.precisions import COMPLEX64
from gemm_ladder.core.describe.problems import Gemm, Layout
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.describe.settings import Settings
from gemm_ladder.study.experiments.experiment import Experiment, Point
from gemm_ladder.study.results.rows import Name, Timing

# docs/experiments.md says where each comes from.
PROBLEMS = {
    "decode_16": Gemm(Shape(16, 8192, 2048), 1, "nt"),
    "decode_64": Gemm(Shape(64, 11008, 4096), 1, "nt"),
    "decode_logits": Gemm(Shape(16, 128256, 2048), 1, "nt"),
    "prefill_512": Gemm(Shape(512, 4096, 4096), 1, "nt"),
    "prefill_2048": Gemm(Shape(2048, 8192, 2048), 1, "nt"),
    "encoder_projection": Gemm(Shape(4096, 768, 768), 1, "nt"),
    "encoder_qkv": Gemm(Shape(12608, 2304, 768), 1, "nt"),
    "encoder_input_gradient": Gemm(Shape(12608, 768, 3072), 1, "nn"),
    "encoder_weight_gradient": Gemm(Shape(768, 3072, 12608), 1, "tn"),
    "lora_down": Gemm(Shape(2048, 16, 8192), 1, "nt"),
    "lora_up": Gemm(Shape(2048, 8192, 16), 1, "nt"),
    "pinn_layer": Gemm(Shape(65536, 256, 256), 1, "nt"),
    "pinn_weight_gradient": Gemm(Shape(256, 256, 65536), 1, "tn"),
    "edge_layer": Gemm(Shape(99574, 128, 128), 1, "nt"),
    "edge_weight_gradient": Gemm(Shape(128, 128, 99574), 1, "tn"),
    "edge_basis": Gemm(Shape(99574, 128, 50), 1, "nt"),
    "graph_layer": Gemm(Shape(169343, 256, 128), 1, "nt"),
    "nearest_neighbours": Gemm(Shape(4096, 200000, 770), 1, "nt"),
    "conjugate_gradients": Gemm(Shape(10000, 11, 10000), 1, "nn"),
    "attention_scores": Gemm(Shape(512, 512, 64), 128, "nt"),
    "attention_values": Gemm(Shape(512, 64, 512), 128, "nn"),
    "stack_512": Gemm(Shape(512, 512, 512), 64, "nn"),
    "stack_32": Gemm(Shape(32, 32, 32), 20000, "nn"),
    "cube_1024": Gemm(Shape(1024, 1024, 1024), 1, "nn"),
}


# The two that are no cubes are the products of attention.
STACKS = [
    (16, Shape(1024, 1024, 1024)),
    (64, Shape(512, 512, 512)),
    (128, Shape(512, 512, 64)),
    (128, Shape(512, 64, 512)),
    (512, Shape(128, 128, 128)),
    (4096, Shape(32, 32, 32)),
]


class ProgramTiming(Experiment):
    table = "builtin/program_shapes"
    key_columns = ("kernel", "dtype", "name")

    name: Name
    batch: PositiveInt
    layout: Name

    @staticmethod
    def points(settings: Settings, kernel: Kernel) -> Iterator[Point]:
        """Its first type, and each half type in which one of the run's kernels may do the work."""
        for dtype, typed in kernel.types.items():
            workers = {each.name for each in typed.offered or [typed]} - {BASELINE}
            is_chosen = workers.intersection(settings.kernels or workers)
            if typed.precision == kernel.precision or (typed.precision.half and is_chosen):
                for name, problem in PROBLEMS.items():
                    yield replace(problem, dtype=dtype), {"name": name}


class SpecialTiming(ProgramTiming):
    table = "builtin/special_products"

    @staticmethod
    def points(settings: Settings, kernel: Kernel) -> Iterator[Point]:
        cube = Shape(*[settings.operands_size] * 3)
        yield Gemm(cube, 1, "nt", symmetric=True, dtype=kernel.precision.dtype), {"name": "gram"}
        if COMPLEX64.dtype in kernel.types:
            yield Gemm(cube, dtype=COMPLEX64.dtype), {"name": "complex"}


class LayoutTiming(Experiment):
    table = "layouts"
    key_columns = (*Timing.key_columns, "layout")

    layout: Name

    @staticmethod
    def points(settings: Settings, kernel: Kernel) -> list[Point]:
        return [
            (Gemm(Shape(side, side, side), layout=layout, dtype=kernel.precision.dtype), {})
            for side in (settings.operands_size // 2, settings.operands_size)
            for layout in get_args(Layout)
        ]


class BatchTiming(Experiment):
    table = "batches"
    key_columns = (*Timing.key_columns, "batch")

    batch: PositiveInt

    @staticmethod
    def points(settings: Settings, kernel: Kernel) -> list[Point]:
        return [(Gemm(shape, batch, dtype=kernel.precision.dtype), {}) for batch, shape in STACKS]
