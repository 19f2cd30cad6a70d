"""The study's kernels as tuning left them on one card, and the rows that they have outdated."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from gemm_ladder.core.describe.cards import DriverFacts, card_id, load_datasheets, with_label
from gemm_ladder.core.describe.kernels import (
    AUTO,
    Kernel,
    load_kernels,
    load_probes,
    with_auto,
    with_variants,
)
from gemm_ladder.core.describe.settings import load_settings
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.folders import Study, shown
from gemm_ladder.study.results.rows import Ceiling, Finalist, Row, Timing, Trial
from gemm_ladder.study.results.tables import read_table, table_path

IsStale = Callable[[Path, Row], bool]  # of a row in a card's folder


def load_tuned(study: Study, gpu: str, unpublished: Iterable[Timing] = ()) -> dict[str, Kernel]:
    """As they are called: with their tuning winners, and `auto` with the card's timings."""
    kernels = tuned_for(study.results / gpu, load_kernels(study))
    if AUTO in kernels:
        rows = [*_stored_timings(study.results / gpu), *unpublished]
        kernels[AUTO] = with_measured(kernels[AUTO], sorted(rows, key=lambda row: row.measured_at))
    return kernels


def tuned_for(card_folder: Path, kernels: dict[str, Kernel]) -> dict[str, Kernel]:
    finalists = read_table(card_folder, Finalist)
    try:
        return with_auto(_tuned(kernel, in_force(kernel, finalists)) for kernel in kernels.values())
    except StudyError as error:
        raise StudyError(f"{shown(table_path(card_folder, Finalist))}: {error}") from None


def staleness() -> IsStale:
    """A row is stale if the study that holds it has other code for its kernel now."""
    probes = cache(load_probes)

    @cache
    def study_of(folder: Path) -> Study | None:
        study = Study(folder.absolute().parent.parent)
        return study if study.exists() and folder.absolute().parent == study.results else None

    @cache
    def described(study: Study) -> dict[str, Kernel]:
        with suppress(StudyError):  # results must open while a kernel is half written
            return load_kernels(study)
        return {}

    @cache
    def tuned(study: Study, folder: Path) -> dict[str, Kernel]:
        return with_variants(tuned_for(folder, described(study)))

    def is_stale(folder: Path, row: Row) -> bool:
        cells, declared = dict(row), vars(row)  # a user's `variant` or `dtype` may mean anything
        if not (study := study_of(folder)) or "code_hash" not in cells:
            return False
        if isinstance(row, Ceiling):
            probe = probes(study).get(row.ceiling, probes(study)["ceilings"])
            return row.code_hash != probe.code_hash
        if cells.get("kernel") not in described(study):
            return not described(study)  # no code can be read, so none can be vouched for
        kernels = described(study) if isinstance(row, Trial | Finalist) else tuned(study, folder)
        kernel = kernels.get(".".join(filter(None, (cells["kernel"], declared.get("variant")))))
        typed = kernel and kernel.types.get(declared.get("dtype", ""), kernel)
        return not typed or typed.code_hash != cells["code_hash"]

    return is_stale


def applies(row: Trial | Finalist, kernel: Kernel) -> bool:
    """A result of tuning lapses when the code changes, or when its values are no longer listed."""
    if row.kernel != kernel.name or row.code_hash != kernel.code_hash:
        return False
    if isinstance(row, Finalist) and row.won:
        kernel.with_setting(row.setting)  # one that names nothing of the kernel's is an error
    return kernel.may_try(row.setting)


def winners(kernel: Kernel, finalists: list[Finalist]) -> list[Finalist]:
    """Oldest first."""
    rows = [row for row in finalists if applies(row, kernel)]
    if len({(row.shape, row.parameters) for row in rows}) < len(rows):
        raise StudyError(f"two rows of {kernel.name} at one size have the same `parameters`.")
    return sorted((row for row in rows if row.won), key=lambda row: row.measured_at)


def in_force(kernel: Kernel, finalists: list[Finalist]) -> list[Finalist]:
    """With tile configurations each tuned shape has its winner. Else the newest serves all."""
    won = winners(kernel, finalists)
    return won if kernel.configurations else won[-1:]


def dropped_winners(card_folder: Path, kernels: Iterable[Kernel]) -> str:
    """A notice of the kernels that were tuned on this card, and now run as described."""
    finalists = read_table(card_folder, Finalist)
    tuned = {row.kernel for row in finalists if row.won and row.parameters}
    names = ", ".join(k.name for k in kernels if k.name in tuned and not in_force(k, finalists))
    return names and (
        f"The tuning winners of {names} on {card_folder.name} are dropped, since the code or its "
        "`tuning` has changed. The target tune finds new ones."
    )


def folder_of(study: Study, card: DriverFacts) -> str:
    """The folder of results/ that the study's own config gives this card."""
    label = load_settings(study, {}).label if study.config_file.is_file() else ""
    return with_label(card_id(card.name, load_datasheets(study)), label)


def _tuned(kernel: Kernel, won: list[Finalist]) -> Kernel:
    if not kernel.configurations:
        return kernel.with_setting(won[0].setting) if won else kernel
    by_shape = {row.shape: kernel.with_setting(row.setting) for row in won if row.parameters}
    return replace(kernel, winners=by_shape)


def with_measured(kernel: Kernel, oldest_first: list[Timing]) -> Kernel:
    """Speeds are over the baseline's, so that rows of different runs compare."""
    offered = {each.name: each.code_hash for each in kernel.offered}
    speeds: dict[Shape, dict[str, float]] = {}
    for row in oldest_first:
        is_fresh = offered.get(row.kernel) == row.code_hash
        if is_fresh and row.vs_baseline and row.dtype == kernel.precision.dtype:
            speeds.setdefault(row.shape, {})[row.kernel] = row.vs_baseline
    by_type = {dtype: with_measured(k, oldest_first) for dtype, k in kernel.by_type.items()}
    return replace(kernel, measured=speeds, by_type=by_type)


def _stored_timings(card_folder: Path) -> list[Timing]:
    """A table that cannot be read is the workflow's to report: a product does without it."""
    try:
        return read_table(card_folder, Timing)
    except StudyError:
        return []
