"""What the study has learned of a card. The library reads this one file of its results."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gemm_ladder.core.describe import cards
from gemm_ladder.core.describe.cards import Card, DriverFacts, card_id, load_datasheets
from gemm_ladder.core.describe.documents import Document, read_yaml
from gemm_ladder.core.describe.kernel import parse_setting
from gemm_ladder.core.describe.kernels import AUTO, Kernel, with_auto
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.files import read_text
from gemm_ladder.core.folders import Study, shown

TABLE = "builtin/library.json"  # in a card's folder of results/


class Learned(Document):
    """Rows come oldest first. Each starts with a kernel's name and hash, and lapses with that."""

    tensor_ratio: float | None = None  # of the ceilings: mma.sync's rate over FFMA's
    winners: tuple[tuple[str, str, Shape, str], ...] = ()  # with the setting that won there
    speeds: tuple[tuple[str, str, str, Shape, float], ...] = ()  # by type, over the baseline's
    failed: tuple[tuple[str, str, str], ...] = ()  # in that type

    def tuned(self, kernels: dict[str, Kernel]) -> dict[str, Kernel]:
        return with_auto(map(self._with_winners, kernels.values()))

    def _with_winners(self, kernel: Kernel) -> Kernel:
        """With tile configurations each tuned shape has its winner. Else the newest serves all."""
        own = (r for r in self.winners if r[0] == kernel.name and r[1] == kernel.code_hash)
        found = ((shape, parse_setting(setting)) for *_, shape, setting in own)
        won = [(shape, setting) for shape, setting in found if kernel.may_try(setting)]
        if not kernel.configurations:
            return kernel.with_setting(won[-1][1]) if won else kernel
        by_shape = {shape: kernel.with_setting(setting) for shape, setting in won if str(setting)}
        return replace(kernel, winners=by_shape)

    def inform(self, tuned: dict[str, Kernel]) -> dict[str, Kernel]:
        """The same, but `auto` knows of the speeds and the failures."""
        return tuned | ({AUTO: self._told(tuned[AUTO])} if AUTO in tuned else {})

    def _told(self, auto: Kernel) -> Kernel:
        fresh = {(k.name, k.code_hash, auto.precision.dtype) for k in auto.offered or [auto]}
        speeds: dict[Shape, dict[str, float]] = {}
        for name, code_hash, dtype, shape, speed in self.speeds:
            if (name, code_hash, dtype) in fresh:
                speeds.setdefault(shape, {})[name] = speed
        failed = frozenset(name for name, _, _ in fresh.intersection(self.failed))
        by_type = {dtype: self._told(kernel) for dtype, kernel in auto.by_type.items()}
        return replace(auto, measured=speeds, failed=failed, by_type=by_type)


def read_learned(path: Path) -> Learned:
    try:
        return Learned.model_validate_json(read_text(path)) if path.exists() else Learned()
    except ValueError:
        raise StudyError(f"{shown(path)} is damaged: `gemm-ladder upgrade` mends it.") from None


def folder_of(study: Study, card: DriverFacts) -> str:
    """The folder of results/ that the study's own config gives this card."""
    config = read_yaml(study.config_file) if study.config_file.is_file() else {}
    labels = (value for key, value in config.items() if key.strip().lower() == "label")
    label = str(next(labels, "")).strip().lower()
    return cards.with_label(card_id(card.name, load_datasheets(study)), label)


def card_in(study: Study, facts: DriverFacts) -> Card:
    datasheets, ratio = load_datasheets(study), None
    with suppress(StudyError):  # the jobs that will write the table again must do without it
        ratio = read_learned(study.results / folder_of(study, facts) / TABLE).tensor_ratio
    return Card(facts, datasheets.get(card_id(facts.name, datasheets)), ratio)


def proven_on(study: Study, card: DriverFacts) -> set[tuple[str, str]]:
    """The names and types of the kernels that have been checked on this card's architecture."""
    datasheets = load_datasheets(study)
    alike = {gpu for gpu, sheet in datasheets.items() if sheet.sm == card.sm}
    alike.add(card_id(card.name, datasheets))
    tables = study.files(f"results/*/{TABLE}")
    paths = (path for path in tables if cards.split_label(path.parts[-3])[0] in alike)
    return {(name, dtype) for path in paths for name, _, dtype, *_ in read_learned(path).speeds}
