"""A training step in PyTorch. It times models, not a kernel, so it has a job of its own."""

from typing import ClassVar

from pydantic import PositiveInt

from gemm_ladder.core.describe.kernels import AUTO
from gemm_ladder.study.results.rows import Figure, Measured, Name, Rate, Row

PYTORCH, OURS, TF32 = MODES = ("pytorch", "ours", "tf32")


class _Step(Row):
    model: Name
    mode: Name
    seconds: Rate | None = None
    vs_baseline: Rate | None = None
    gradient_error: Figure | None = None
    peak_bytes: PositiveInt | None = None
    share_taken: Figure | None = None  # of the products' arithmetic, by our kernels
    seconds_low: Rate | None = None
    seconds_high: Rate | None = None


class _Comparison(Measured):
    """The modes are measured together, so all turn stale with the kernel that ours stands on."""

    kernel: Name = AUTO
    pytorch: str = ""  # its version


class Training(_Comparison, _Step):
    table = "training"
    key_columns: ClassVar[tuple[str, ...]] = ("model", "mode")


class _Loss(Row):
    mode: Name
    step: PositiveInt
    loss: Figure
    from_float64: Figure  # the relative distance from the loss of a run in float64


class TrainingLoss(_Comparison, _Loss):
    table = "training_loss"
    key_columns: ClassVar[tuple[str, ...]] = ("mode",)
    one_row_a_key = False


class _SmallProduct(Row):
    operation: Name
    mode: Name
    size: PositiveInt
    seconds: Rate
    vs_baseline: Rate
    seconds_low: Rate
    seconds_high: Rate


class HandedBack(_Comparison, _SmallProduct):
    table = "handed_back"
    key_columns: ClassVar[tuple[str, ...]] = ("operation", "mode")


TRAINING_TABLES = (Training, TrainingLoss, HandedBack)
