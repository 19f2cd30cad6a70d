"""The study's kernels as tuning left them on one card, and the rows that they have outdated."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from gemm_ladder.core.describe.kernels import Kernel, load_kernels, load_probes, with_variants
from gemm_ladder.core.describe.learned import Learned
from gemm_ladder.core.describe.sources import python_code
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.files import read_text
from gemm_ladder.core.folders import Study, shown
from gemm_ladder.study.results.rows import Ceiling, Finalist, Row, Status, Timing, Tuning
from gemm_ladder.study.results.tables import read_table, table_path

IsStale = Callable[[Path, Row], bool]  # of a row in a card's folder
FAILURES = (Status.WRONG, Status.CRASHED, Status.HUNG)


def load_tuned(study: Study, gpu: str, unpublished: Iterable[Timing] = ()) -> dict[str, Kernel]:
    """As they are called: with their tuning winners, and `auto` with the card's timings."""
    kernels = tuned_for(study.results / gpu, load_kernels(study))
    rows = [*read_table(study.results / gpu, Timing), *unpublished]
    return learned_from(rows, kernels).inform(kernels)


def learned_from(rows: Iterable[Timing], kernels: dict[str, Kernel]) -> Learned:
    """The speeds and the failures of the kernels that `auto` may run."""
    names = {k.name for k in kernels.values() if k.description.auto or k.description.auto_for}
    rows = sorted((row for row in rows if row.kernel in names), key=lambda row: row.measured_at)
    failed = {(row.kernel, row.code_hash, row.dtype) for row in rows if row.status in FAILURES}
    speeds = (
        (row.kernel, row.code_hash, row.dtype, row.shape, row.vs_baseline)
        for row in rows
        if row.vs_baseline and row.table == Timing.table
    )
    return Learned(speeds=tuple(speeds), failed=tuple(sorted(failed)))


def tuned_for(card_folder: Path, kernels: dict[str, Kernel]) -> dict[str, Kernel]:
    finalists = read_table(card_folder, Finalist)
    try:
        won = (row for kernel in kernels.values() for row in winners(kernel, finalists))
        cells = tuple((row.kernel, row.code_hash, row.shape, row.parameters) for row in won)
        return Learned(winners=cells).tuned(kernels)
    except StudyError as error:
        raise StudyError(f"{shown(table_path(card_folder, Finalist))}: {error}") from None


def attention_hash(study: Study) -> str:
    code = [python_code(read_text(path)) for path in study.files("kernels/attention/*.py")]
    return hashlib.sha256(repr(code).encode()).hexdigest()[:12]


def staleness() -> IsStale:
    """A row is stale if the study that holds it has other code for its kernel now."""
    probes, attention = cache(load_probes), cache(attention_hash)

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
        declared = vars(row)  # a user's `variant` or `dtype` may mean anything
        cells = declared | (row.model_extra or {})
        if not (study := study_of(folder)) or "code_hash" not in cells:
            return False
        if row.table == "builtin/attention":
            return bool(cells["code_hash"] != attention(study))
        if declared.get("attention_hash") and cells["attention_hash"] != attention(study):
            return True
        if isinstance(row, Ceiling):
            probe = probes(study).get(row.ceiling, probes(study)["ceilings"])
            return row.code_hash != probe.code_hash
        if cells.get("kernel") not in described(study):
            return not described(study)  # no code can be read, so none can be vouched for
        kernels = described(study) if isinstance(row, Tuning) else tuned(study, folder)
        kernel = kernels.get(".".join(filter(None, (cells["kernel"], declared.get("variant")))))
        typed = kernel and kernel.types.get(declared.get("dtype", ""), kernel)
        return not typed or typed.code_hash != cells["code_hash"]

    return is_stale


def applies(row: Tuning, kernel: Kernel) -> bool:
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
