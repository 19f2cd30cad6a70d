"""What a call knows before any job runs: its settings, kernels and cards, and the stored rows."""

import sys
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from gemm_ladder.core.describe.cards import load_datasheets
from gemm_ladder.core.describe.kernel import Kernel
from gemm_ladder.core.describe.kernels import BASELINE, kernel_named, load_kernels, with_variants
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.errors import StudyError, unknown
from gemm_ladder.core.folders import Study, shown
from gemm_ladder.study.describe.settings import Settings, doubtful_lists, load_settings
from gemm_ladder.study.experiments import CARD_TABLES, EXPERIMENTS, IN_PYTORCH, OPTIONAL
from gemm_ladder.study.experiments.sizes import ColdTiming
from gemm_ladder.study.plan.cards import Cards, choose_cards
from gemm_ladder.study.results.rows import PASSING_TROUBLES, Measured, Row, Status, Timing
from gemm_ladder.study.results.runs import card_folders, read_runs
from gemm_ladder.study.results.tables import read_table
from gemm_ladder.study.results.winners import tuned_for

WORTH_ANOTHER_TRY = PASSING_TROUBLES - {Status.OVER_BUDGET}

Expected = tuple[type[Row], dict[str, Any]]  # a row that a job makes, by its table and some cells


@dataclass(frozen=True)
class Plan(Cards):
    study: Study
    settings: Settings
    kernels: dict[str, Kernel]  # all of the study's, as described
    selected: list[str]
    stored: dict[str, dict[Any, list[Any]]]  # with measure=missing, each card's tables
    shared_runs: set[str]  # in which another process was using the card
    is_narrowed: bool  # to some sizes, by the call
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
    def main_table(self) -> str:
        return (ColdTiming if self.settings.cold_l2 else Timing).table

    def cards(self, goals: Collection[str]) -> list[str]:
        """Those that this call stores rows for."""
        return list(self.targets if "compile_all" in goals else self.gpus)

    def wants(self, kernel: Kernel) -> bool:
        """The baseline is measured in another type only if the study has a kernel in that one."""
        if kernel.name != BASELINE or kernel.precision == self.kernels[BASELINE].precision:
            return True
        others = (each for each in self.kernels.values() if each.name != BASELINE)
        return any(kernel.precision.dtype in each.types for each in others)

    def stored_rows(self, gpu: str, expected: Iterable[Expected]) -> list[Any] | None:
        """None unless `measure=missing` has found some for each."""
        if gpu not in self.stored:
            return None

        def counts(row: Measured) -> bool:
            return row.status not in WORTH_ANOTHER_TRY and row.run_id not in self.shared_runs

        found = [list(filter(counts, self.rows_with(gpu, *each))) for each in expected]
        return [row for rows in found for row in rows] if all(found) else None

    def rows_with(self, gpu: str, table: type[Row], cells: Mapping[str, Any]) -> list[Any]:
        rows = self.stored.get(gpu, {}).get(table, [])
        return [row for row in rows if cells.items() <= vars(row).items()]

    def stale_sizes(self, gpu: str, table: type[Timing], kernel: Kernel) -> list[Shape]:
        """Which `measure=missing` adds to the main job's, though the settings may not list them."""
        if self.is_narrowed or table.stem() in OPTIONAL:
            return []
        rows = self.rows_with(gpu, table, {"kernel": kernel.name, "dtype": kernel.precision.dtype})
        own = (row for row in rows if vars(row).get("variant", "") == kernel.variant)
        return [row.shape for row in own if row.code_hash != kernel.code_hash]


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
    runs = [(folder.name, run) for folder in folders for run in read_runs(folder).values()]
    targets = {gpu: run.card.limits for gpu, run in runs}
    targets |= {gpu: sheet.limits for gpu, sheet in datasheets.items()}
    shared = {run.run_id for _, run in runs if run.card_in_use}
    # Looking for cards would start CUDA before a job has taken its slot.
    chooses, trusts = settings.cluster or not in_a_job, settings.measure == "missing"
    tables = {  # to meet a damaged one now, and not after minutes of measuring
        folder.name: {model: read_table(folder, model) for model in CARD_TABLES}
        for folder in (folders if chooses or trusts else ())
    }
    cards = choose_cards(settings, datasheets, targets) if chooses else Cards(targets=targets)
    stored = {gpu: tables[gpu] for gpu in tables if trusts and gpu in targets}
    is_narrowed = "sizes" in map(str.lower, overrides)
    return Plan(study, settings, kernels, selected, stored, shared, is_narrowed, **vars(cards))


def _check_experiments(kernel: Kernel) -> None:
    where = shown(kernel.description_path)
    for name in kernel.description.experiments:
        if name not in OPTIONAL:
            raise StudyError(f"{where}: {unknown('experiment', name, OPTIONAL)}")
        if kernel.is_basic and not EXPERIMENTS[name].for_basics:
            raise StudyError(f"{where}: {name} is only for the kernels of a ladder.")
