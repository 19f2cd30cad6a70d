"""What a kernel's .yaml file may say. docs/kernels.md explains each key."""

import itertools
import re
from typing import Annotated, Literal, Self

from pydantic import AliasChoices, Field, PositiveInt, model_validator

from gemm_ladder.core.describe.cards import ComputeCapability
from gemm_ladder.core.describe.documents import Document, Title
from gemm_ladder.core.describe.precisions import FP32, PRECISIONS, DType, Precision
from gemm_ladder.core.describe.shapes import Operation
from gemm_ladder.core.errors import unknown

# What a kernel can mean to improve. The report derives each from a profile.
Aim = Literal[
    "bank_conflicts",
    "dram_loads",
    "fma_pipe",
    "global_load_instructions",
    "global_loads",
    "instructions",
    "l2_loads",
    "l2_pipe",
    "load_waits",
    "occupancy",
    "sectors_per_load",
    "shared_load_instructions",
    "shared_loads",
    "tensor_pipe",
]
Level = Literal["shared", "global", "l2", "dram"]
Identifier = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
Label = Annotated[str, Field(pattern=r"^[a-z0-9_]+$")]
Parameters = dict[Identifier, int]
Dimensions = Annotated[tuple[str, ...], Field(min_length=1, max_length=3)]


class Entry(Document):
    """How one `__global__` function is launched, in expressions over the kernel's parameters."""

    block: Dimensions
    grid: Dimensions | None = None  # may also use m, n and k; a launcher works out its own
    shared_bytes: str = "0"
    carveout: int | None = Field(None, ge=0, le=100)  # percent of the most shared memory to prefer
    dtype: DType = FP32.dtype


class Variant(Document):
    """A code path that the kernel would not take by itself on cards of this compute capability."""

    compute_capability: ComputeCapability
    parameters: Parameters


class Description(Document):
    title: Title
    idea: str
    operation: Operation = "matmul"
    rung: int | None = None
    basics: bool = Field(False, validation_alias=AliasChoices("basics", "first_course"))
    dtypes: tuple[DType, ...] = ()  # that one source, or a launcher alone, serves
    auto: bool = False
    auto_for: tuple[DType, ...] = ()
    inexact: bool = False
    tensor_products: PositiveInt | None = None  # FP16 products that stand for one in FP32
    min_compute_capability: ComputeCapability = "7.5"
    max_compute_capability: ComputeCapability | None = None
    multiple_of: dict[Literal["m", "n", "k"], str] = Field(default_factory=dict)
    parameters: Parameters = Field(default_factory=dict)
    configurations: dict[Label, Parameters] = Field(
        default_factory=dict, validation_alias=AliasChoices("configurations", "family")
    )
    tuning: dict[Identifier, tuple[int, ...]] = Field(default_factory=dict)
    entries: dict[Identifier, Entry] = Field(default_factory=dict)
    launcher: Annotated[str, Field(pattern=r"^\w+\.py$")] | None = None
    strided: bool = False  # its launcher has `plan`, and takes stacks and any layout
    # Code as its author wrote it.
    call: str = ""
    function: Identifier | Literal[""] = ""
    source: str = ""  # from the description's folder
    sources: tuple[str, ...] = ()  # more files to link, or that a function reads
    include: tuple[str, ...] = ()
    defines: tuple[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*(=.*)?$")], ...] = ()
    column_major: bool = False
    rival: bool = False  # it is timed only when asked for
    variants: dict[Label, Variant] = Field(default_factory=dict)
    experiments: tuple[str, ...] = ()
    # Only the report reads these.
    story: str = ""
    excerpt: tuple[str, ...] = ()  # each is "words of its first line ... words of its last"
    sketch: str = ""
    aims: tuple[Aim, ...] = ()
    loads_per_result: dict[Level, str] = Field(default_factory=dict)

    @property
    def precisions(self) -> tuple[Precision, ...]:
        dtypes = self.dtypes or [entry.dtype for entry in self.entries.values()] or [FP32.dtype]
        return tuple(PRECISIONS[dtype] for dtype in dict.fromkeys(dtypes))

    @property
    def is_basic(self) -> bool:
        """Such a kernel is on no ladder, has its own part of the report, and is not profiled."""
        return self.basics or not all(precision.real.ladder for precision in self.precisions)

    @property
    def as_written(self) -> bool:
        return bool(self.call or self.function)

    @property
    def scales(self) -> bool:
        """Whether it takes alpha and beta. A function never does, and a call need not."""
        return not self.as_written or {"alpha", "beta"} <= set(re.findall(r"\w+", self.call))

    @property
    def takes_launch_shape(self) -> bool:
        return {"threads_x", "blocks"} <= self.parameters.keys()

    @model_validator(mode="after")
    def _has_keys_that_go_together(self) -> Self:
        stated = self.model_dump(exclude_defaults=True)
        written, basic = self.as_written, self.is_basic
        of_a_ladder = "is only for the kernels of a ladder, not for the basics"
        for holds, keys, fault in (
            (not self.launcher, "strided configurations", "needs a launcher"),
            (self.inexact, "auto rung", "is not for an inexact kernel, which is only a reference"),
            (basic, "rung auto tensor_products configurations tuning variants", of_a_ladder),
            (basic and not written, "inexact multiple_of", of_a_ladder),
            (not written, "source sources include defines column_major", "needs call or function"),
            (written, "auto auto_for", "is not for code as written, which may fail corner cases"),
            (written, "entries launcher operation variants", "does not go with a call or function"),
            (self.function, "call include", "is for a CUDA file, and not for a function"),
            (self.function, "defines", "is not for a function: its parameters are whole numbers"),
        ):
            if holds and (given := [key for key in keys.split() if key in stated]):
                raise ValueError(f"{given[0]} {fault}.")
        for name in itertools.chain(self.tuning, *self.configurations.values()):
            if name not in self.parameters:
                raise unknown("parameter", name, self.parameters)
        if "launch_shapes" in self.experiments and not self.takes_launch_shape:
            raise ValueError("launch_shapes needs the parameters threads_x and blocks.")
        return self

    @model_validator(mode="after")
    def _can_be_launched_in_its_types(self) -> Self:
        grids = [entry.grid for entry in self.entries.values()]
        wanted = 1 if self.dtypes else len(self.precisions)
        if not (self.launcher or self.as_written) and (len(grids) != wanted or None in grids):
            raise ValueError("a type needs one entry with a grid, or a launcher, call or function.")
        if self.as_written and len(self.dtypes) > 1:
            raise ValueError("a call or a function has one type: describe it once for each.")
        if self.operation != "matmul" and any(each.bound for each in self.precisions):
            raise ValueError(f"the entries of an {self.operation!r} kernel need `dtype: int32`.")
        real = [each for each in self.precisions if not each.is_complex]
        if len(real) < len(self.precisions) and not (self.launcher and self.precisions[0] == FP32):
            raise ValueError("complex64 needs a launcher, and `dtypes: [float32, complex64]`.")
        if self.entries and self.dtypes and len(real) > 1 and not all(p.half for p in real):
            raise ValueError("only the half types can share a source: give each entry a `dtype`.")
        multiplies = {each.dtype for each in self.precisions if self.operation == "matmul"}
        if self.entries and not multiplies.issuperset(self.auto_for):
            raise ValueError("auto_for names a type that the kernel has no matmul entry for.")
        return self
