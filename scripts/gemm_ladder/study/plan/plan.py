"""Decides, before any job runs, what each card's jobs are and what they time."""

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from gemm_ladder.core.describe.cards import load_datasheets, sm_version
from gemm_ladder.core.describe.kernels import (
    AUTO,
    BASELINE,
    Kernel,
    kernel_named,
    load_kernels,
    load_probes,
    with_variants,
)
from gemm_ladder.core.describe.precisions import BF16, FP16
from gemm_ladder.core.describe.problems import Gemm
from gemm_ladder.core.describe.settings import Settings, doubtful_lists, load_settings
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.sizes import by_work
from gemm_ladder.core.errors import StudyError, unknown
from gemm_ladder.core.folders import Study, shown
from gemm_ladder.study.experiments import CARD_TABLES, EXPERIMENTS, OPTIONAL
from gemm_ladder.study.experiments.attention import ATTENTION, CASES, AttentionTiming
from gemm_ladder.study.experiments.experiment import Point
from gemm_ladder.study.experiments.sizes import ColdTiming, VariantTiming
from gemm_ladder.study.experiments.training import PARTS
from gemm_ladder.study.plan.cards import Cards, choose_cards
from gemm_ladder.study.results.rows import PASSING_TROUBLES, Ceiling, Counter, Row, Status, Timing
from gemm_ladder.study.results.runs import card_folders, read_runs
from gemm_ladder.study.results.staged import StagedRows
from gemm_ladder.study.results.tables import read_table
from gemm_ladder.study.results.winners import attention_hash, dropped_winners, tuned_for

# Targets that time a part of the main table, and stage their rows under their own names.
QUICK, HALF = PARTS_OF_MAIN_TABLE = ("quick", "fp16")
IN_PYTORCH = (ATTENTION, *PARTS)  # the experiments that time no one kernel
WORTH_ANOTHER_TRY = PASSING_TROUBLES - {Status.OVER_BUDGET}


@dataclass(frozen=True)
class Plan(Cards):
    study: Study
    settings: Settings
    kernels: dict[str, Kernel]  # all of the study's, as described
    selected: list[str]
    probes: Mapping[str, Kernel]  # of the ceilings
    stored: dict[str, dict[Any, list[Any]]]  # with measure=missing, each card's tables
    _tuned: dict[str, dict[str, Kernel]] = field(default_factory=dict)

    def kernel_on(self, gpu: str, name: str) -> Kernel:
        """As tuned for that card when the call began."""
        if gpu not in self._tuned:
            self._tuned[gpu] = with_variants(tuned_for(self.study.results / gpu, self.kernels))
        return self._tuned[gpu][name]

    @property
    def tunable(self) -> list[str]:
        return [name for name in self.selected if self.kernels[name].is_tunable]

    @property
    def rivals(self) -> list[str]:
        """With kernels named, only those are timed, rivals or not."""
        names = () if self.settings.kernels else self.kernels
        return [name for name in names if self.kernels[name].description.rival]

    @property
    def main_table(self) -> str:
        return (ColdTiming if self.settings.cold_l2 else Timing).table

    def wants(self, kernel: Kernel) -> bool:
        """The baseline is measured in another type only if the study has a kernel in that one."""
        if kernel.name != BASELINE or kernel.precision == self.kernels[BASELINE].precision:
            return True
        others = (each for each in self.kernels.values() if each.name != BASELINE)
        return any(kernel.precision.dtype in each.types for each in others)

    def profile_problems(self, gpu: str, name: str) -> list[Gemm]:
        kernel, settings = self.kernels[name], self.settings
        # `auto` would only repeat another's profile.
        if kernel.offered or kernel.is_basic or not settings.profile:
            return []
        shapes = sorted({settings.profile_small_size, settings.profile_size}, key=by_work)
        types = filter(self.wants, kernel.types_on(self.targets[gpu].sm))
        problems = (
            Gemm(Shape(*(side * precision.profile_scale for side in shape)), dtype=precision.dtype)
            for precision in (typed.precision for typed in types)
            for shape in shapes
        )
        return [problem for problem in problems if not kernel.refusal(problem.shape)]

    def table_of(self, stage: str) -> str:
        return self.main_table if stage in PARTS_OF_MAIN_TABLE else stage

    def points(self, gpu: str, stage: str, name: str) -> list[Point]:
        """What a job times: type by type, and in each the small problems first."""
        experiment = EXPERIMENTS[self.table_of(stage)]
        settings = self.settings
        if stage == QUICK:
            sizes = settings.quick_sizes
            settings = settings.model_copy(update={"sizes": sizes, "basics_sizes": sizes})
        types = self._types(gpu, stage, name)
        points = [point for typed in types for point in experiment.points(settings, typed)]
        place = [problem.dtype for problem, _ in points].index
        return sorted(points, key=lambda p: (place(p[0].dtype), p[0].operations, p[0].array_shapes))

    def _types(self, gpu: str, stage: str, name: str) -> list[Kernel]:
        kernel, sm = self.kernel_on(gpu, name), self.targets[gpu].sm
        firsts = kernel.types_on(sm)
        if self.table_of(stage) != self.main_table:
            return firsts[:1]

        has_bf16 = sm >= sm_version(BF16.min_compute_capability)

        def waits_for_its_target(typed: Kernel) -> bool:
            return has_bf16 and typed.precision == FP16 and typed not in firsts

        real = (typed for typed in kernel.types.values() if not typed.precision.is_complex)
        wanted = filter(self.wants, real)
        return [typed for typed in wanted if waits_for_its_target(typed) == (stage == HALF)]

    def offered_timings(self, gpu: str, stage: str, name: str) -> list[str]:
        """`auto` takes the measured winner, so it is timed after the kernels that it stands for."""
        if self.settings.cold_l2 or gpu not in self.slots:
            return []
        choosers = [typed for typed in self._types(gpu, stage, name) if typed.offered[1:]]
        offered = {option.name for each in choosers for option in each.offered}

        def its_stage(name: str) -> str:
            is_apart = stage == QUICK or (stage == HALF and self._types(gpu, HALF, name))
            return stage if is_apart else self.main_table

        names = sorted(offered.intersection(self.selected))
        return self._staged(gpu, (f"{its_stage(each)}/{each}" for each in names))

    def timed(self, gpu: str, names: Iterable[str]) -> list[str]:
        """Where these kernels' rows of the main job are staged, unless they are stored."""
        return self._staged(gpu, (f"{self.main_table}/{name}" for name in names))

    def _staged(self, gpu: str, stages: Iterable[str]) -> list[str]:
        return [f"build/{gpu}/{each}.json" for each in stages if not self._is_stored(gpu, each)]

    def stored_verdict(self, gpu: str, name: str) -> bool | None:
        """Whether a kernel passed its checks, if this call is not going to find that out."""
        rows = self._stored_timings(gpu, self.main_table, name)
        return None if rows is None else StagedRows(rows=rows).passed

    def warn_before_starting(self, goals: Collection[str]) -> None:
        """Of a call that will measure nothing, which the summary would say minutes later."""
        if self.slots or self.unidentified or (goals and set(goals) <= {"readme", "compile_all"}):
            return
        reason = self.notice.partition("because ")[2]
        if "tune" in goals:
            raise StudyError(f"Nothing can be tuned, because {reason}")
        print(f"Nothing will be timed, because {reason}", file=sys.stderr)

    def notice_for(self, goals: Collection[str], own_rules: Mapping[str, str] = {}) -> str:
        """`own_rules` has the table of each of the user's rules."""
        notices = [self.notice]
        stages = {s for gpu in self.slots for s in self.stages(gpu, goals, own_rules.values())}
        if skipped := [rule for rule, table in own_rules.items() if f"own/{table}" not in stages]:
            why = "is part of the target all" if self.slots else "needs the card"
            notices += [f"Your rule {rule} was skipped: it {why}." for rule in skipped]
        if PARTS.keys() & {*goals, *self.settings.experiments} and AUTO not in self.selected:
            notices.append(f"No model was run, because {AUTO} is not among the kernels.")
        if "tune" not in goals:
            kernels = [self.kernels[name] for name in self.selected]
            notices += [dropped_winners(self.study.results / gpu, kernels) for gpu in self.slots]
        elif self.slots and not self.tunable:
            notices.insert(0, "Nothing was tuned: no chosen kernel lists values under `tuning`.")
        return " ".join(filter(None, notices))

    def cards(self, goals: Collection[str]) -> list[str]:
        """Those that this call stores rows for."""
        return list(self.targets if "compile_all" in goals else self.gpus)

    def stages(self, gpu: str, goals: Collection[str], own: Collection[str]) -> Iterator[str]:
        """The jobs for a card, as their staged rows are named under build/<gpu>."""
        stages = dict.fromkeys(self._stages(gpu, set(goals), own))
        return (stage for stage in stages if not self._is_stored(gpu, stage))

    def _stages(self, gpu: str, goals: set[str], own: Collection[str]) -> Iterator[str]:
        kernels, is_measured = [self.kernels[name] for name in self.selected], gpu in self.slots
        # Named kernels are timed as the main job times them, rivals or not.
        instead = {"tune", QUICK} if self.settings.kernels else {"tune", QUICK, "rivals"}
        instead |= {f"own/{table}" for table in own}
        has_main_job = not (is_measured and goals and goals <= instead)
        asked = {*goals, *self.settings.experiments}

        def asks_for(target: str) -> bool:
            return is_measured and (target in asked or "everything" in asked)

        if is_measured and "tune" in goals:
            yield from (f"tuned/{name}" for name in self.tunable)
        if is_measured and QUICK in goals:
            yield "ceilings"
            for kernel in kernels:
                if self.settings.kernels or kernel.description.rung or kernel.name == BASELINE:
                    yield from [f"compiled/{kernel.name}"] * kernel.is_compiled
                    yield f"{QUICK}/{kernel.name}"
        for name in self.rivals if asks_for("rivals") else ():
            yield from self._main_stages(gpu, name, asks_for(HALF))
        for table in own:
            if is_measured and f"own/{table}" in goals:
                yield from (f"{self.main_table}/{name}" for name in self.selected)
                yield f"own/{table}"
        if has_main_job:
            yield from (f"compiled/{kernel.name}" for kernel in kernels if kernel.is_compiled)
        if not (has_main_job and is_measured):
            return
        yield "ceilings"
        yield from (f"own/{table}" for table in own)
        for name in filter(asks_for, IN_PYTORCH):
            if AUTO in self.selected or (name == ATTENTION and name in self.settings.experiments):
                yield name
        for kernel in kernels:
            yield from self._main_stages(gpu, kernel.name, asks_for(HALF))
            if self.profile_problems(gpu, kernel.name):
                yield f"profiled/{kernel.name}"
            if not self.settings.cold_l2:
                for variant in kernel.variants(self.targets[gpu].sm):
                    yield f"{VariantTiming.table}/{variant.full_name}"
            for experiment in filter(asks_for, kernel.description.experiments):
                yield f"{experiment}/{kernel.name}"

    def _main_stages(self, gpu: str, name: str, with_fp16: bool) -> Iterator[str]:
        yield f"{self.main_table}/{name}"
        if with_fp16 and self._types(gpu, HALF, name):
            yield f"{HALF}/{name}"

    def _is_stored(self, gpu: str, stage: str) -> bool:
        """Only `measure=missing` asks what results/ had when the call began."""
        kind, _, name = stage.partition("/")
        if gpu not in self.stored or kind in ("compiled", "tuned", "own"):
            return False
        has = partial(self._rows, gpu)
        if kind == "ceilings":
            return all(has(Ceiling, probe.code_hash) for probe in self.probes.values())
        if kind in PARTS:
            code_hash, ours = self.kernel_on(gpu, AUTO).code_hash, attention_hash(self.study)
            return all(
                has(table, code_hash, attention_hash=ours, model=part, program=part)
                for part, table in PARTS[kind].items()
            )
        if kind == ATTENTION:
            return all(has(AttentionTiming, attention_hash(self.study), case=x) for x in CASES)
        if kind == "profiled":
            code_hash = self.kernel_on(gpu, name).code_hash
            problems = self.profile_problems(gpu, name)
            found = (has(Counter, code_hash, kernel=name, **each.columns) for each in problems)
            return self.stored_verdict(gpu, name) is False or all(found)
        return self._stored_timings(gpu, kind, name) is not None

    def _stored_timings(self, gpu: str, stage: str, name: str) -> list[Any] | None:
        """None unless each point has some."""
        if gpu not in self.stored:
            return None
        kernel, model = self.kernel_on(gpu, name), EXPERIMENTS[self.table_of(stage)].row()
        has = partial(self._rows, gpu, model, kernel=kernel.name, variant=kernel.variant)
        found = [
            has(kernel.in_type(problem.dtype).code_hash, **problem.columns | varied)
            for problem, varied in self.points(gpu, stage, name)
        ]
        return [row for rows in found for row in rows] if all(found) else None

    def _rows(self, gpu: str, model: type[Row], code_hash: str, /, **cells: Any) -> list[Any]:
        """The stored ones of that code, with those of the cells that the table has."""
        known = {column: value for column, value in cells.items() if column in model.model_fields}
        rows = (row for row in self.stored[gpu][model] if known.items() <= vars(row).items())
        return [x for x in rows if x.code_hash == code_hash and x.status not in WORTH_ANOTHER_TRY]


def make_plan(study: Study, overrides: Mapping[str, Any], in_a_job: bool = False) -> Plan:
    """Snakemake reads the Snakefile again in a job with a `run:` block, and in one on a cluster."""
    if not study.config_file.is_file():
        raise StudyError(f"{study.root} has no config/config.yaml: run from a study's root.")
    settings = load_settings(study, overrides)
    for line in () if in_a_job else doubtful_lists(study, overrides):
        print(line, file=sys.stderr)  # now, and not after minutes of measuring
    kernels, datasheets = load_kernels(study), load_datasheets(study)
    kernel_named(BASELINE, kernels)
    for kernel in kernels.values():
        _check_experiments(kernel)
    for name in settings.experiments:
        if name not in (*OPTIONAL, *IN_PYTORCH):
            raise unknown("experiment", name, (*OPTIONAL, *IN_PYTORCH))
    usual = [name for name, kernel in kernels.items() if not kernel.description.rival]
    wanted = [kernel_named(name, kernels) for name in settings.kernels or usual]
    selected = [name for name, kernel in kernels.items() if kernel in wanted]
    folders = card_folders(study.results)
    targets = {
        folder.name: run.card.limits for folder in folders for run in read_runs(folder).values()
    } | {gpu: sheet.limits for gpu, sheet in datasheets.items()}
    # Looking for cards would start CUDA before a job has taken its slot.
    chooses, trusts = settings.cluster or not in_a_job, settings.measure == "missing"
    tables = {  # to meet a damaged one now, and not after minutes of measuring
        folder.name: {model: read_table(folder, model) for model in CARD_TABLES}
        for folder in (folders if chooses or trusts else ())
    }
    stored = {gpu: tables[gpu] for gpu in tables if trusts and gpu in targets}
    cards = choose_cards(settings, datasheets, targets) if chooses else Cards(targets=targets)
    return Plan(study, settings, kernels, selected, load_probes(study), stored, **vars(cards))


def _check_experiments(kernel: Kernel) -> None:
    where = shown(kernel.description_path)
    for name in kernel.description.experiments:
        if name not in OPTIONAL:
            raise StudyError(f"{where}: {unknown('experiment', name, OPTIONAL)}")
        if kernel.is_basic and not EXPERIMENTS[name].for_basics:
            raise StudyError(f"{where}: {name} is only for the kernels of a ladder.")
