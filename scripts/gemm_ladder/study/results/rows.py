"""The rows of the tables under results/, but for the experiments' own. docs/results.md has all."""

import math
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, AwareDatetime, Field, PositiveInt, model_validator

from gemm_ladder.core.describe.documents import Document
from gemm_ladder.core.describe.kernel import Setting, parse_setting
from gemm_ladder.core.describe.problems import Problem, problem_of
from gemm_ladder.core.describe.shapes import Shape


class Status(StrEnum):
    OK = "ok"
    WRONG = "wrong"
    CRASHED = "crashed"
    HUNG = "hung"
    COMPILE_ERROR = "compile_error"
    UNSUPPORTED = "unsupported"
    OUT_OF_MEMORY = "out_of_memory"
    OVER_BUDGET = "over_budget"
    CARD_BUSY = "card_busy"
    NO_BASELINE = "no_baseline"
    MISSING_TOOL = "missing_tool"

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return cls.__members__.get(str(value).upper())  # in any letter case


# Once the machine is mended, the next call measures these again.
MACHINE_FAULTS = frozenset({Status.CARD_BUSY, Status.MISSING_TOOL})
# These do not say whether the kernel is right.
PASSING_TROUBLES = MACHINE_FAULTS | {Status.OUT_OF_MEMORY, Status.OVER_BUDGET, Status.NO_BASELINE}

_six_digits = AfterValidator(lambda value: float(f"{value:.6g}"))
Name = Annotated[str, AfterValidator(str.lower)]
Figure = Annotated[float, Field(ge=0), _six_digits]
Rate = Annotated[float, Field(gt=0), _six_digits]


class Row(Document, extra="allow"):  # columns that a user has added are kept
    table: ClassVar[str]  # its path in a card's folder, without .csv
    key_columns: ClassVar[tuple[str, ...]]  # rows that agree in these are replaced together
    one_row_a_key: ClassVar[bool] = True
    part_columns: ClassVar[tuple[str, ...]] = ()  # else these, or their order, tell them apart

    @model_validator(mode="after")
    def _fits_a_frame(self) -> Self:
        if any(type(cell) is int and abs(cell) >= 2**63 for cell in vars(self).values()):
            raise ValueError("a whole number is over the limit of 2^63.")
        return self

    @classmethod
    def stem(cls) -> str:
        """The table's name without its folder."""
        return cls.table.rpartition("/")[2]

    @property
    def key(self) -> tuple[Any, ...]:
        return tuple(getattr(self, column) for column in self.key_columns)

    def dated(self) -> datetime | None:
        return None

    def added_cells(self) -> dict[str, Any]:
        """Those in columns that a user has added."""
        return self.model_extra or {}


# What an experiment in PyTorch measures, one after the other: the table that each part goes to,
# and the cells of the rows that it has even if it fails.
Parts = dict[str, tuple[type[Row], list[dict[str, Any]]]]


class OfAProduct(Row):
    kernel: Name
    dtype: Name = "float32"
    m: PositiveInt
    n: PositiveInt
    k: PositiveInt

    key_columns: ClassVar[tuple[str, ...]] = ("kernel", "dtype", "m", "n", "k")

    @classmethod
    def cells_of(cls, problem: Problem) -> dict[str, Any]:
        return {name: cell for name, cell in problem.columns.items() if name in cls.model_fields}

    @property
    def shape(self) -> Shape:
        return Shape(self.m, self.n, self.k)


class Measured(Row):
    status: Status
    detail: str = ""
    run_id: str
    code_hash: Name
    measured_at: AwareDatetime

    def dated(self) -> datetime:
        return self.measured_at


class _Clocks(Row):
    sm_mhz: int | None = None
    throttled_share: Figure | None = None
    throttle_reasons: str = ""


class _Time(Row):
    seconds: Rate | None = None
    gflops: Rate | None = None
    gbps: Rate | None = None  # a vector operation's
    vs_baseline: Rate | None = None
    rel_error: Figure | None = None
    seconds_low: Rate | None = None
    seconds_high: Rate | None = None
    baseline_seconds: Rate | None = None
    samples: int | None = None
    calls_per_sample: int | None = None
    choice: str = ""  # what ran, for a kernel that chooses by the shape


# Columns stand in the reverse order of the bases.
class Timing(Measured, _Clocks, _Time, OfAProduct):
    table = "timings"

    @property
    def problem(self) -> Problem:
        return problem_of(vars(self))

    @property
    def size_text(self) -> str:
        return str(self.problem.size)

    def label(self, *more: str) -> str:
        """Its kernel, with whatever sets the row apart from a plain float32 timing."""
        apart = [part for part in (self.dtype, self.stem()) if part not in ("float32", "timings")]
        return f"{self.kernel} ({', '.join([*apart, *more])})" if apart else self.kernel

    @property
    def varied(self) -> tuple[str, ...]:
        """What sets it apart from the other rows of its kernel, type and shape."""
        return tuple(str(getattr(self, c)) for c in self.key_columns if c not in Timing.key_columns)

    @model_validator(mode="after")
    def _figures_agree(self) -> Self:
        figures = (self.seconds, self.gflops, self.vs_baseline)
        if any((figure is None) == (self.status == Status.OK) for figure in figures):
            raise ValueError("seconds, gflops and vs_baseline go with the status ok, and no other.")
        # This catches an edit, and a spreadsheet that wrote 1000 as 1.000.
        if self.seconds and self.gflops:
            implied = self.problem.operations / self.seconds / 1e9
            if not math.isclose(self.gflops, implied, rel_tol=0.01):
                given = f"gflops is {self.gflops:g}"
                raise ValueError(f"{given}, but the size and seconds give {implied:g}.")
        return self


class Tuning(Timing):
    """Its `code_hash` is that of the kernel as described, which `parameters` then changes."""

    parameters: Annotated[str, AfterValidator(lambda text: str(parse_setting(text)))] = ""

    @property
    def setting(self) -> Setting:
        return parse_setting(self.parameters)


class Trial(Tuning):
    table = "trials"
    key_columns = (*Timing.key_columns, "parameters")


class Finalist(Tuning):
    table = "tuning"
    one_row_a_key = False
    part_columns = ("parameters",)

    won: bool


class OfAMetric(Row):
    launch: int
    launch_name: str
    metric: str
    unit: str = ""
    value: float


class Counter(Measured, OfAMetric, OfAProduct):
    table = "counters"
    one_row_a_key = False
    part_columns = ("launch", "metric")


class _Rate(Row):
    ceiling: Name
    value: Rate | None = None
    unit: str = ""


class Ceiling(Measured, _Clocks, _Rate):
    table = "ceilings"
    key_columns = ("ceiling",)


class Resources(Row):
    """Comes from the compiler alone, so it has no run and no date."""

    table = "resources"
    key_columns = ("kernel",)
    one_row_a_key = False
    part_columns = ("entry",)

    kernel: Name
    entry: str = ""
    status: Status
    threads: int | None = None
    registers: int | None = None
    shared_bytes: int | None = None
    spill_bytes: int | None = None
    blocks_per_sm: int | None = None
    occupancy: Figure | None = None
    limited_by: str = ""
    detail: str = ""
    nvrtc: str
    code_hash: Name


class PublishedRate(OfAProduct):
    """A figure of someone else's, from results/published."""

    table = "rates"
    key_columns = ("series", *OfAProduct.key_columns)

    series: str
    gflops: Rate


def now() -> datetime:
    return datetime.now(UTC)
