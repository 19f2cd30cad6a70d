"""Whole steps in PyTorch. They time models, not a kernel, so they have a job of their own."""

from typing import ClassVar

from pydantic import PositiveInt

from gemm_ladder.core.describe.kernels import AUTO
from gemm_ladder.study.results.rows import Figure, Measured, Name, Parts, Rate, Row

PYTORCH, OURS, TF32 = MODES = ("pytorch", "ours", "tf32")
MODELS = ("gpt2", "llama", "mlp", "small_mlp", "small_mlp_graph")
PROGRAMS = ("vit", "bert", "lora", "prefill", "whisper", "pinn", "knn", "complex")


class _Comparison(Measured):
    """The modes are measured together, so all turn stale with the kernels that ours stands on."""

    kernel: Name = AUTO
    pytorch: str = ""  # its version
    attention_hash: str = ""


class Step(Row):
    error_column: ClassVar[str]

    mode: Name
    seconds: Rate | None = None
    vs_baseline: Rate | None = None
    peak_bytes: PositiveInt | None = None
    share_taken: Figure | None = None  # of the GEMMs' arithmetic, by our kernels
    ran: str = ""  # those kernels, and attention if it was ours
    vs_baseline_gemms_only: Rate | None = None  # with attention left to PyTorch
    seconds_low: Rate | None = None
    seconds_high: Rate | None = None


class _Model(Row):
    model: Name
    gradient_error: Figure | None = None


class Training(_Comparison, Step, _Model):
    table, error_column = "training", "gradient_error"
    key_columns: ClassVar[tuple[str, ...]] = ("model", "mode")


class _Program(Row):
    program: Name
    rel_error: Figure | None = None  # of the gradients in training, and else of the output


class ProgramStep(_Comparison, Step, _Program):
    table, error_column = "builtin/programs", "rel_error"
    key_columns: ClassVar[tuple[str, ...]] = ("program", "mode")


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


def _steps(table: type[Row], names: tuple[str, ...]) -> Parts:
    return {x: (table, [{table.key_columns[0]: x, "mode": mode} for mode in MODES]) for x in names}


LOSS_CURVES, SMALL_PRODUCTS = "the loss curves", "the small products"
_OTHERS: Parts = {LOSS_CURVES: (TrainingLoss, []), SMALL_PRODUCTS: (HandedBack, [])}
PARTS = {
    "training": _steps(Training, MODELS) | _OTHERS,
    "programs": _steps(ProgramStep, PROGRAMS),
}
