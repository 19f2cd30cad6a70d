"""Checks and times one kernel. Whatever the kernel does, every point ends with a row."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import as_completed
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from gemm_ladder.core.describe.backends import NVRTC
from gemm_ladder.core.describe.cards import Card, sm_version
from gemm_ladder.core.describe.kernels import BASELINE, Kernel, with_variants
from gemm_ladder.core.describe.learned import card_in
from gemm_ladder.core.describe.precisions import BF16, FP16
from gemm_ladder.core.describe.problems import Gemm, Problem
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.gpu.choice import choose
from gemm_ladder.core.gpu.rehearsal import builds, rehearsal_of
from gemm_ladder.study import gpu
from gemm_ladder.study.check.cases import contract_cases
from gemm_ladder.study.check.identities import identities, shapes_for
from gemm_ladder.study.experiments import EXPERIMENTS
from gemm_ladder.study.experiments.experiment import Point
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.jobs.card_job import CardJob
from gemm_ladder.study.measure.benchmark import PILOT, Benchmark, Columns
from gemm_ladder.study.measure.corners import failed_corners, preload, with_cause
from gemm_ladder.study.measure.isolate import NoTimeError, Send, Worker, outcome_of
from gemm_ladder.study.plan.plan import Expected, Plan
from gemm_ladder.study.results.rows import Timing
from gemm_ladder.study.results.staged import StagedRows
from gemm_ladder.study.results.winners import load_tuned

# Targets that time a part of the main table, and stage their rows under their own names.
QUICK, HALF = PARTS_OF_MAIN_TABLE = ("quick", "fp16")


class TimeJob(CardJob):
    def __init__(self, plan: Plan, gpu: str, experiment: str, kernel: str) -> None:
        super().__init__(plan, gpu)
        self.kernel, self.baseline_hash = kernel, plan.kernels[BASELINE].code_hash
        self.experiment = plan.main_table if experiment in PARTS_OF_MAIN_TABLE else experiment
        timed, settings = plan.kernel_on(gpu, kernel), plan.settings
        if experiment == QUICK:
            sizes = settings.quick_sizes
            settings = settings.model_copy(update={"sizes": sizes, "basics_sizes": sizes})
        kind, points = EXPERIMENTS[self.experiment], list[Point]()
        for typed in types_timed(plan, gpu, experiment, kernel):
            points += kind.points(settings, typed)
            if experiment != QUICK:
                stale = (typed.problem(x) for x in plan.stale_sizes(gpu, kind.row(), typed))
                points += [(problem, {}) for problem in stale if (problem, {}) not in points]
        # Type by type, and in each the small problems first.
        place = [problem.dtype for problem, _ in points].index
        points.sort(key=lambda p: (place(p[0].dtype), p[0].operations, p[0].array_shapes))
        self.points = points
        self.hashes = {x.dtype: timed.in_type(x.dtype).code_hash for x, _ in points}

    def expected(self) -> list[Expected]:
        return [(EXPERIMENTS[self.experiment].row(), self._cells(*point)) for point in self.points]

    def _cells(self, problem: Problem, varied: Columns) -> Columns:
        names = dict(zip(("kernel", "variant"), self.kernel.split("."), strict=False))
        cells = EXPERIMENTS[self.experiment].cells_of(problem) | names | varied
        return cells | {"code_hash": self.hashes[problem.dtype]}

    def measure(self, *offered: str) -> None:
        """`offered` are this call's timings of the kernels that `auto` chooses from."""
        staged = (row for path in offered for row in StagedRows.read(Path(path)).of(Timing))
        kernels = with_variants(load_tuned(self.study, self.gpu, staged))
        kernel = kernels[self.kernel]
        self.log(f"{self.kernel}, code {kernel.code_hash}, on {self.gpu}")
        preload(kernel)
        if facts := self.slot.card:
            problems = [problem for problem, _ in self.points]
            get_ready(kernel, card_in(self.study, facts), problems, self.method.hang_seconds)
        with self.worker() as card:
            self._time(card, kernel, kernels[BASELINE])

    def _time(self, card: Worker, kernel: Kernel, baseline: Kernel) -> None:
        corners = cache(lambda: failed_corners(kernel, card))

        @cache
        def checked(dtype: str) -> Benchmark:
            return Benchmark(card.device, kernel.in_type(dtype), baseline, self.method, card.log)

        def measure(problem: Problem, varied: Columns) -> list[Columns]:
            benchmark = checked(problem.dtype)
            found = EXPERIMENTS[self.experiment].measure(benchmark, problem, **varied)
            failed = "; ".join([*benchmark.failed_cases, *corners()])  # which cost it no time
            shared = {"detail": failed and f"fails on: {failed}"}
            if isinstance(problem, Gemm):
                shared["choice"] = name_choice(benchmark.kernel, benchmark.card, problem.strided)
            return [shared | each for each in (found if isinstance(found, list) else [found])]

        check, time = card.remote(lambda dtype: bool(checked(dtype))), card.remote(measure)
        for dtype, pending in grouped(self.points, lambda point: point[0].dtype).items():
            try:
                corners()  # now, so that the processes below find them known
                while pending and check(dtype):  # again after a crash, in the new process
                    self._record(kernel, point := pending.pop(0), outcome_of(time, *point))
            except NoTimeError as failure:  # in one of the checks that a type needs at every size
                for point in pending:
                    self._record(kernel, point, failure)

    def _record(self, kernel: Kernel, point: Point, found: list[Columns] | NoTimeError) -> None:
        (problem, varied), table = point, EXPERIMENTS[self.experiment].row()
        if isinstance(found, NoTimeError):
            self.add(table, failure := with_cause(found, kernel, problem), **self._cells(*point))
            outcome = str(failure)
        else:
            best = max(found, key=lambda columns: columns["gflops"])
            for columns in found:
                self.add(table, columns, **self._cells(*point))
            share = f"{best['vs_baseline']:6.1%} of {problem.precision.baseline_title}"
            rate = problem.rate_text(best["seconds"])
            outcome = f"{rate:>17}  {share}  error {best['rel_error']:.1e}"
        name = f"{self.kernel} {problem.dtype:8}" if len(self.hashes) > 1 else self.kernel
        self.log("  ".join([name, f"{problem!s:>14}", outcome, *map(str, varied.values())]))


def types_timed(plan: Plan, gpu: str, experiment: str, name: str) -> list[Kernel]:
    """Where a kernel has BF16 and the card too, its FP16 waits for the target of that name."""
    kernel, sm = plan.kernel_on(gpu, name), plan.targets[gpu].sm
    firsts, has_bf16 = kernel.types_on(sm), sm >= sm_version(BF16.min_compute_capability)
    if experiment not in (plan.main_table, *PARTS_OF_MAIN_TABLE):
        return firsts[:1]
    wanted = (k for k in kernel.types.values() if plan.wants(k) and not k.precision.is_complex)
    waits = {k: has_bf16 and k.precision == FP16 and k not in firsts for k in wanted}
    return [typed for typed in waits if waits[typed] == (experiment == HALF)]


def verdict(plan: Plan, gpu: str, name: str) -> bool | str:
    """Whether a kernel has passed its checks. If this call finds that out, the file that tells."""
    rows = plan.stored_rows(gpu, TimeJob(plan, gpu, plan.main_table, name).expected())
    path = f"build/{gpu}/{plan.main_table}/{name}.json"
    return path if rows is None else StagedRows(rows=rows).passed


def has_passed(verdict: bool | str) -> bool:
    return verdict if isinstance(verdict, bool) else StagedRows.read(Path(verdict)).passed


def name_choice(kernel: Kernel, card: Card, gemm: StridedGemm) -> str:
    """Empty for a kernel that has no choice to make."""
    chosen = choose(kernel, card, gemm)
    return f"{chosen.name if kernel.offered else ''} {chosen.configuration}".strip()


def get_ready(kernel: Kernel, card: Card, problems: Sequence[Problem], patience: float) -> None:
    """Makes the checks' inputs, which a fork inherits, and compiles all that will be called.

    This comes before the job's turn on the card, so as not to hold that idle.
    """
    with suppress(Exception):  # it will fail again on the card, and get its row there
        gpu.load_libraries()
    products = {}
    gemms = (problem for problem in problems if isinstance(problem, Gemm))
    for dtype, alike in grouped(gemms, lambda problem: problem.dtype).items():
        typed = kernel.in_type(dtype)
        if typed.runs_on(card.facts.sm) and not typed.description.as_written:
            cases = contract_cases(typed.multiples, typed.precision)
            alike += [Gemm(case.product.shape) for case in cases]
            alike += [each.problem for shape in shapes_for(typed) for each in identities(shape)]
            products[typed] = [*alike, Gemm(PILOT.rounded_up(typed.multiples))]

    def compile_all() -> None:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # whatever a launcher may try
        for typed, gemms in products.items():
            rehearse(typed, card, [each.strided for each in gemms], worker.log)

    with suppress(Exception), closing(Worker(patience)) as worker:
        worker.remote(compile_all)()


def rehearse(kernel: Kernel, card: Card, gemms: Iterable[StridedGemm], alive: Send) -> None:
    """Leaves the code in the compiler's cache, with the builds that a launcher asks for."""
    for gemm in gemms:
        if not kernel.refusal(gemm.shape):
            chosen = choose(kernel, card, gemm)
            if chosen.backend == NVRTC:
                rehearsal_of(chosen, card.facts)(gemm)
    for _ in as_completed(builds):
        alive()
