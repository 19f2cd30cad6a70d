"""What a rule tells its job. An order is the rule's parameter, so a changed order reruns it."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from gemm_ladder.compile.nvrtc import nvrtc_version
from gemm_ladder.describe.cards import Multiprocessor, card_id, load_datasheets, split_label
from gemm_ladder.describe.kernels import BASELINE
from gemm_ladder.describe.settings import Method
from gemm_ladder.describe.shapes import Shape, by_work
from gemm_ladder.describe.tasks import SGEMM, Task
from gemm_ladder.errors import StudyError
from gemm_ladder.jobs.plan import Plan
from gemm_ladder.jobs.seats import Seat
from gemm_ladder.study import find_study


class CompileOrder(BaseModel):
    gpu: str
    kernel: str
    code_hash: str
    target: Multiprocessor
    nvrtc: str


class CardOrder(BaseModel):
    gpu: str
    seat: Seat
    code_hash: str
    method: Method

    def confirm_card(self, found: str) -> None:
        if self.seat.card and found == self.seat.card.name:
            return
        if card_id(found, load_datasheets(find_study())) != split_label(self.gpu)[0]:
            raise StudyError(f"This job is for {self.gpu}, but found the {found}.")


class TimeOrder(CardOrder):
    kernel: str
    experiment: str
    baseline_hash: str
    tasks: tuple[Task, ...] = (SGEMM,)
    shapes: tuple[Shape, ...]
    varies: tuple[dict[str, Any], ...]


class TuneOrder(CardOrder):
    kernel: str
    shapes: tuple[Shape, ...]
    seconds: float


class ProfileOrder(CardOrder):
    kernel: str
    shapes: tuple[Shape, ...]
    keep: bool
    ncu: str | None


class OwnOrder(CardOrder):
    kernels: tuple[str, ...]
    shapes: tuple[Shape, ...]
    main_table: str


def compile_order(plan: Plan, gpu: str, kernel: str) -> str:
    return CompileOrder(
        gpu=gpu,
        kernel=kernel,
        code_hash=plan.kernel_on(gpu, kernel).code_hash,
        target=plan.targets[gpu],
        nvrtc=nvrtc_version(),
    ).model_dump_json()


def ceilings_order(plan: Plan, gpu: str) -> str:
    return CardOrder(**_on_card(plan, gpu, plan.ceilings.code_hash)).model_dump_json()


def time_order(plan: Plan, gpu: str, experiment: str, kernel: str) -> str:
    from gemm_ladder.measure.experiments import EXPERIMENTS  # NumPy would slow every compile job

    timed, how = plan.kernel_on(gpu, kernel), EXPERIMENTS[experiment]
    settings = plan.settings
    if timed.is_first_course:
        settings = settings.model_copy(update={"sizes": settings.course_sizes})
    shapes = (how.lengths if timed.task.on_vectors else how.shapes)(settings)
    # A long experiment takes only a kernel's first type.
    tasks = timed.description.tasks if experiment == plan.main_table else (timed.task,)
    return TimeOrder(
        **_on_card(plan, gpu, timed.code_hash),
        tasks=tasks,
        experiment=experiment,
        kernel=kernel,
        baseline_hash=plan.kernels[BASELINE].code_hash,
        shapes=_small_first(shapes),
        varies=tuple(how.varies(settings)),
    ).model_dump_json()


def tune_order(plan: Plan, gpu: str, kernel: str) -> str:
    described, settings = plan.kernels[kernel], plan.settings
    # A family chooses by the shape, so it is tuned at each.
    shapes = settings.sizes if described.members else [settings.tune_size]
    return TuneOrder(
        **_on_card(plan, gpu, described.code_hash),
        kernel=kernel,
        shapes=_small_first({shape.rounded_up(described.multiples) for shape in shapes}),
        seconds=settings.tune_seconds / len(plan.tunable),
    ).model_dump_json()


def profile_order(plan: Plan, gpu: str, kernel: str) -> str:
    from gemm_ladder.measure.ncu import find_ncu

    return ProfileOrder(
        **_on_card(plan, gpu, plan.kernel_on(gpu, kernel).code_hash),
        kernel=kernel,
        shapes=_small_first(plan.profile_shapes(kernel)),
        keep=plan.settings.keep_profiles,
        ncu=None if plan.settings.cluster else find_ncu(),  # a node's may not be this machine's
    ).model_dump_json()


def own_order(plan: Plan, gpu: str) -> str:
    return OwnOrder(
        **_on_card(plan, gpu, code_hash=""),  # each row gets that of the kernel which it names
        kernels=tuple(name for name in plan.selected if plan.kernels[name].task == SGEMM),
        shapes=plan.settings.sizes,
        main_table=plan.main_table,
    ).model_dump_json()


def _small_first(shapes: Iterable[Shape]) -> tuple[Shape, ...]:
    """So that each rate can foretell how long the next call will take."""
    return tuple(sorted(shapes, key=by_work))


def _on_card(plan: Plan, gpu: str, code_hash: str) -> dict[str, Any]:
    if gpu not in plan.seats:
        raise StudyError(f"{gpu} is not a card that this call measures.")
    method = plan.settings.method
    return {"gpu": gpu, "seat": plan.seats[gpu], "code_hash": code_hash, "method": method}
