"""The study's kernels as tuning left them on one card."""

from dataclasses import replace
from pathlib import Path

from gemm_ladder.describe.cards import DriverFacts, card_id, load_datasheets, with_label
from gemm_ladder.describe.kernels import Kernel, load_kernels, with_auto
from gemm_ladder.describe.settings import load_settings
from gemm_ladder.errors import StudyError
from gemm_ladder.results.rows import Finalist
from gemm_ladder.results.tables import read_table, table_path
from gemm_ladder.study import Study, shown


def load_tuned(study: Study, gpu: str) -> dict[str, Kernel]:
    return tuned_for(study.results / gpu, load_kernels(study))


def tuned_for(card_folder: Path, kernels: dict[str, Kernel]) -> dict[str, Kernel]:
    finalists = read_table(card_folder, Finalist)
    try:
        return with_auto(_tuned(kernel, in_force(kernel, finalists)) for kernel in kernels.values())
    except StudyError as error:
        raise StudyError(f"{shown(table_path(card_folder, Finalist))}: {error}") from None


def winners(kernel: Kernel, finalists: list[Finalist]) -> list[Finalist]:
    """Oldest first. They lapse when the code changes, or when their values are no longer listed."""
    rows = [row for row in finalists if row.is_of(kernel)]
    if len({(row.shape, row.parameters) for row in rows}) < len(rows):
        raise StudyError(f"two rows of {kernel.name} at one size have the same `parameters`.")
    won = [row for row in rows if row.won]
    for row in won:
        kernel.with_setting(row.setting)  # one that names nothing of the kernel's is an error
    listed = (row for row in won if kernel.may_try(row.setting))
    return sorted(listed, key=lambda row: row.measured_at)


def in_force(kernel: Kernel, finalists: list[Finalist]) -> list[Finalist]:
    """A family has a winner for each tuned shape. Another kernel has its newest for all shapes."""
    won = winners(kernel, finalists)
    return won if kernel.members else won[-1:]


def folder_of(study: Study, card: DriverFacts) -> str:
    """The folder of results/ that the study's own config gives this card."""
    label = load_settings(study, {}).label if study.config_file.is_file() else ""
    return with_label(card_id(card.name, load_datasheets(study)), label)


def _tuned(kernel: Kernel, won: list[Finalist]) -> Kernel:
    if not kernel.members:
        return kernel.with_setting(won[0].setting) if won else kernel
    by_shape = {row.shape: kernel.with_setting(row.setting) for row in won if row.parameters}
    return replace(kernel, winners=by_shape)
