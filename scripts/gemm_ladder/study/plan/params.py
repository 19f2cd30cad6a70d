"""What a rule tells its job. That is an input of the rule, so a change runs it again."""

from __future__ import annotations

from collections.abc import Iterable
from importlib import metadata
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from gemm_ladder.core.compile.nvrtc import nvrtc_version
from gemm_ladder.core.describe.cards import Multiprocessor, card_id, load_datasheets, split_label
from gemm_ladder.core.describe.kernels import AUTO, BASELINE
from gemm_ladder.core.describe.precisions import FP32
from gemm_ladder.core.describe.problems import Gemm, VectorOp
from gemm_ladder.core.describe.settings import Method
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.sizes import by_work
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.folders import find_study
from gemm_ladder.study.plan.slots import DeviceSlot

if TYPE_CHECKING:  # it brings in NumPy, which would slow every compile job
    from gemm_ladder.study.plan.plan import Plan


class CompileParams(BaseModel):
    gpu: str
    kernel: str
    code_hash: str
    target: Multiprocessor
    nvrtc: str


class CardParams(BaseModel):
    gpu: str
    slot: DeviceSlot
    code_hash: str
    method: Method

    def confirm_card(self, found: str) -> None:
        if self.slot.card and found == self.slot.card.name:
            return
        if (model := card_id(found, load_datasheets(find_study()))) != split_label(self.gpu)[0]:
            raise StudyError(f"This job is for {self.gpu}, but found the {found} (gpu={model}).")


class TimeParams(CardParams):
    kernel: str
    experiment: str
    baseline_hash: str
    hashes_by_type: dict[str, str]
    points: tuple[tuple[Gemm | VectorOp, dict[str, Any]], ...]


class TuneParams(CardParams):
    kernel: str
    dtype: str
    shapes: tuple[Shape, ...]
    seconds: float


class ProfileParams(CardParams):
    kernel: str
    problems: tuple[Gemm, ...]
    keep: bool
    ncu: str | None


class TrainParams(CardParams):
    pytorch: str  # its version, if it is installed


class OwnParams(CardParams):
    kernels: tuple[str, ...]
    shapes: tuple[Shape, ...]
    main_table: str
    stored: tuple[str, ...]  # those of the kernels that passed their checks in an earlier call


def compile_params(plan: Plan, gpu: str, kernel: str) -> str:
    return CompileParams(
        gpu=gpu,
        kernel=kernel,
        code_hash=plan.kernel_on(gpu, kernel).code_hash,
        target=plan.targets[gpu],
        nvrtc=nvrtc_version(),
    ).model_dump_json()


def ceilings_params(plan: Plan, gpu: str) -> str:
    hashes = " ".join(kernel.code_hash for kernel in plan.probes.values())
    return CardParams(**_on_card(plan, gpu, hashes)).model_dump_json()


def time_params(plan: Plan, gpu: str, experiment: str, kernel: str) -> str:
    timed, points = plan.kernel_on(gpu, kernel), plan.points(gpu, experiment, kernel)
    dtypes = (problem.dtype for problem, _ in points)
    return TimeParams(
        **_on_card(plan, gpu, timed.code_hash),
        experiment=plan.table_of(experiment),
        kernel=kernel,
        baseline_hash=plan.kernels[BASELINE].code_hash,
        hashes_by_type={dtype: timed.in_type(dtype).code_hash for dtype in dtypes},
        points=tuple(points),
    ).model_dump_json()


def tune_params(plan: Plan, gpu: str, kernel: str) -> str:
    described, settings = plan.kernels[kernel], plan.settings
    # A tile configuration is chosen by the shape, so such a kernel is tuned at each.
    shapes = settings.sizes if described.configurations else [settings.tune_size]
    return TuneParams(
        **_on_card(plan, gpu, described.code_hash),
        kernel=kernel,
        dtype=described.types_on(plan.targets[gpu].sm)[0].precision.dtype,
        shapes=_small_first({shape.rounded_up(described.multiples) for shape in shapes}),
        seconds=settings.tune_seconds / len(plan.tunable),
    ).model_dump_json()


def profile_params(plan: Plan, gpu: str, kernel: str) -> str:
    from gemm_ladder.study.profile.ncu import find_ncu

    return ProfileParams(
        **_on_card(plan, gpu, plan.kernel_on(gpu, kernel).code_hash),
        kernel=kernel,
        problems=tuple(plan.profile_problems(gpu, kernel)),
        keep=plan.settings.keep_profiles,
        ncu=None if plan.settings.cluster else find_ncu(),  # a node's may not be this machine's
    ).model_dump_json()


def attention_params(plan: Plan, gpu: str) -> str:
    return train_params(plan, gpu, plan.attention.code_hash)


def train_params(plan: Plan, gpu: str, code_hash: str = "") -> str:
    versions = (each.version for each in metadata.distributions(name="torch"))
    return TrainParams(
        **_on_card(plan, gpu, code_hash or plan.kernel_on(gpu, AUTO).code_hash),
        pytorch=next(versions, ""),
    ).model_dump_json()


def own_params(plan: Plan, gpu: str) -> str:
    names = [name for name in plan.selected if plan.kernels[name].precision == FP32]
    passed = {name: plan.stored_verdict(gpu, name) for name in names}
    return OwnParams(
        **_on_card(plan, gpu, code_hash=""),  # each row gets that of the kernel which it names
        kernels=tuple(name for name in names if passed[name] is not False),
        stored=tuple(filter(passed.get, names)),
        shapes=plan.settings.sizes,
        main_table=plan.main_table,
    ).model_dump_json()


def _small_first(shapes: Iterable[Shape]) -> tuple[Shape, ...]:
    """So that each rate can foretell how long the next call will take."""
    return tuple(sorted(shapes, key=by_work))


def _on_card(plan: Plan, gpu: str, code_hash: str) -> dict[str, Any]:
    if gpu not in plan.slots:
        raise StudyError(f"{gpu} is not a card that this call measures.")
    method = plan.settings.method
    return {"gpu": gpu, "slot": plan.slots[gpu], "code_hash": code_hash, "method": method}
