"""Which jobs a call's targets ask for. A stage is named as a job's rows are, under build/<gpu>."""

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping

from gemm_ladder.core.describe.kernels import AUTO, BASELINE
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.experiments import IN_PYTORCH
from gemm_ladder.study.experiments.attention import ATTENTION
from gemm_ladder.study.experiments.sizes import ColdTiming, VariantTiming
from gemm_ladder.study.jobs.measure_ceilings import CeilingsJob
from gemm_ladder.study.jobs.profile_kernel import ProfileJob
from gemm_ladder.study.jobs.time_kernel import HALF, QUICK, TimeJob, types_timed
from gemm_ladder.study.jobs.train_models import PyTorchJob
from gemm_ladder.study.plan.plan import Expected, Plan
from gemm_ladder.study.results.rows import Counter, Resources, Row
from gemm_ladder.study.results.winners import dropped_winners, staleness


def stages(plan: Plan, gpu: str, goals: Collection[str], own: Collection[str] = ()) -> list[str]:
    """`own` are the tables of the user's rules."""
    return _to_run(plan, gpu, dict.fromkeys(_asked_for(plan, gpu, set(goals), own)))


def timed(plan: Plan, gpu: str, names: Iterable[str], stage: str = "") -> list[str]:
    """The files with these kernels' rows of the main job, unless those are stored."""
    wanted = (f"{stage or plan.main_table}/{name}" for name in names)
    return [f"build/{gpu}/{each}.json" for each in _to_run(plan, gpu, wanted)]


def offered_timings(plan: Plan, gpu: str, experiment: str, kernel: str) -> Iterator[str]:
    """`auto` takes the measured winner, so it is timed after the kernels that it stands for."""
    if plan.settings.cold_l2 or gpu not in plan.slots:
        return
    choosers = (each for each in types_timed(plan, gpu, experiment, kernel) if each.offered[1:])
    offered = {option.name for each in choosers for option in each.offered}
    for name in sorted(offered.intersection(plan.selected)):
        is_apart = experiment in (QUICK, HALF) and types_timed(plan, gpu, experiment, name)
        yield from timed(plan, gpu, [name], experiment if is_apart else "")


def obsolete_rows(plan: Plan, gpu: str, goals: Collection[str]) -> list[Row]:
    """The stale rows that no job renews, which `everything` drops under `measure=missing`."""
    settings, is_stale = plan.settings, staleness()
    is_whole = not (plan.is_narrowed or settings.kernels or settings.cold_l2)
    if not (is_whole and "everything" in goals and gpu in plan.stored and gpu in plan.slots):
        return []
    renewed: set[int] = set()
    for stage in _asked_for(plan, gpu, {"everything"}, ()):
        for table, cells in _expected(plan, gpu, stage) or ():
            key = {column: cells[column] for column in cells.keys() & table.key_columns}
            renewed.update(map(id, plan.rows_with(gpu, table, key)))
    left_alone = (ColdTiming, Resources, *[Counter] * (not settings.profile))
    tables = (rows for table, rows in plan.stored[gpu].items() if table not in left_alone)
    rows = (row for rows in tables for row in rows if id(row) not in renewed)
    return [row for row in rows if is_stale(plan.study.results / gpu, row)]


def warn_before_starting(plan: Plan, goals: Collection[str]) -> None:
    """Of a call that will measure nothing, which the summary would say minutes later."""
    if plan.slots or plan.unidentified or (goals and set(goals) <= {"readme", "compile_all"}):
        return
    reason = plan.notice.partition("because ")[2]
    if "tune" in goals:
        raise StudyError(f"Nothing can be tuned, because {reason}")
    print(f"Nothing will be timed, because {reason}", file=sys.stderr)


def notice_for(plan: Plan, goals: Collection[str], own_rules: Mapping[str, str] = {}) -> str:
    """`own_rules` has the table of each of the user's rules."""
    notices = [plan.notice]
    run = {each for gpu in plan.slots for each in stages(plan, gpu, goals, own_rules.values())}
    why = "is part of the target all" if plan.slots else "needs the card"
    for rule, table in own_rules.items():
        notices += [f"Your rule {rule} was skipped: it {why}."] * (f"own/{table}" not in run)
    with_auto = IN_PYTORCH.keys() - {ATTENTION}
    if with_auto & {*goals, *plan.settings.experiments} and AUTO not in plan.selected:
        notices.append(f"No model was run, because {AUTO} is not among the kernels.")
    for gpu in plan.slots:
        if dropped := len(obsolete_rows(plan, gpu, goals)):
            notices.append(f"Dropped {dropped:,} stale rows of {gpu} that no job renews.")
        if "tune" not in goals:
            kernels = [plan.kernels[name] for name in plan.selected]
            notices.append(dropped_winners(plan.study.results / gpu, kernels))
    if "tune" in goals and plan.slots and not plan.tunable:
        notices.insert(0, "Nothing was tuned: no chosen kernel lists values under `tuning`.")
    return " ".join(filter(None, notices))


def _to_run(plan: Plan, gpu: str, asked: Iterable[str]) -> list[str]:
    def is_stored(stage: str) -> bool:
        expected = _expected(plan, gpu, stage)
        return expected is not None and plan.stored_rows(gpu, expected) is not None

    return [stage for stage in asked if not (gpu in plan.stored and is_stored(stage))]


def _expected(plan: Plan, gpu: str, stage: str) -> list[Expected] | None:
    """None for a job that runs whatever is stored."""
    kind, _, kernel = stage.partition("/")
    if kind in ("compiled", "tuned", "own"):
        return None
    if kind == "profiled":
        return ProfileJob(plan, gpu, kernel).expected()
    if kernel:
        return TimeJob(plan, gpu, kind, kernel).expected()
    return (
        PyTorchJob(plan, gpu, kind) if kind in IN_PYTORCH else CeilingsJob(plan, gpu)
    ).expected()


def _asked_for(plan: Plan, gpu: str, goals: set[str], own: Collection[str]) -> Iterator[str]:
    settings, kernels = plan.settings, [plan.kernels[name] for name in plan.selected]
    compiled = [f"compiled/{kernel.name}" for kernel in kernels if kernel.is_compiled]
    if gpu not in plan.slots:
        yield from compiled
        return
    asked, own = {*goals, *settings.experiments}, [f"own/{table}" for table in own]

    def asks_for(target: str) -> bool:
        return target in asked or "everything" in asked

    def timings(name: str, stage: str) -> Iterator[str]:
        yield from [f"compiled/{name}"] * plan.kernels[name].is_compiled
        yield f"{stage}/{name}"
        if stage != QUICK and asks_for(HALF) and types_timed(plan, gpu, HALF, name):
            yield f"{HALF}/{name}"

    if "tune" in goals:
        yield from (f"tuned/{name}" for name in plan.tunable)
    if QUICK in goals:
        yield "ceilings"
        for kernel in kernels:
            if settings.kernels or kernel.description.rung or kernel.name == BASELINE:
                yield from timings(kernel.name, QUICK)
    # With kernels named, only those are timed, rivals or not, and as the main job times them.
    for name, kernel in plan.kernels.items():
        if kernel.description.rival and asks_for("rivals") and not settings.kernels:
            yield from timings(name, plan.main_table)
    if named := [stage for stage in own if stage in goals]:
        yield from (*(f"{plan.main_table}/{name}" for name in plan.selected), *named)
    if goals and goals <= {"tune", QUICK, *own, *["rivals"] * (not settings.kernels)}:
        return  # these take the place of the main job
    yield from (*compiled, "ceilings", *own)
    for name in filter(asks_for, IN_PYTORCH):
        if AUTO in plan.selected or (name == ATTENTION and name in settings.experiments):
            yield name
    for kernel in kernels:
        yield from timings(kernel.name, plan.main_table)
        # `auto` would only repeat another's profile.
        is_profiled = settings.profile and not (kernel.offered or kernel.is_basic)
        if is_profiled and ProfileJob(plan, gpu, kernel.name).problems:
            yield f"profiled/{kernel.name}"
        for variant in () if settings.cold_l2 else kernel.variants(plan.targets[gpu].sm):
            yield f"{VariantTiming.table}/{variant.full_name}"
        for experiment in filter(asks_for, kernel.description.experiments):
            yield f"{experiment}/{kernel.name}"
