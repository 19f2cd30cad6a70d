"""The card that imported data is filed under. It need not be one that the study knows."""

import re
from typing import NamedTuple

from gemm_ladder.core.describe.cards import card_id, load_datasheets, resolve_card, split_label
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.folders import Study
from gemm_ladder.study.results.runs import card_folders

LONGEST_TITLE = 60  # characters
HALF = ("float16", "bfloat16")


class NamedCard(NamedTuple):
    gpu: str
    title: str
    is_known: bool


def checked_title(typed: str) -> str:
    title = " ".join(typed.split())
    is_plain = title.isprintable() and not re.search(r"[/\\]", title)
    if not (is_plain and re.search(r"[A-Za-z0-9]", title)) or len(title) > LONGEST_TITLE:
        raise StudyError(
            f"{typed[:LONGEST_TITLE]!r} is not the name of a card: write one such as RTX 3090."
        )
    return title


class Catalogue:
    """The cards that a study has a datasheet or results for."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self._datasheets = load_datasheets(study)
        self._measured = [folder.name for folder in card_folders(study.results)]

    def find(self, title: str) -> NamedCard:
        try:
            gpu = resolve_card(title, self._datasheets, self._measured)
        except StudyError:
            return NamedCard(card_id(title, self._datasheets), title, is_known=False)
        sheet = self._datasheets.get(gpu)
        return NamedCard(gpu, sheet.title if sheet else gpu, is_known=True)

    def above_peak(self, card: NamedCard, dtype: str, gflops: float) -> str:
        """A warning, if the card's datasheet rules the rate out."""
        sheet = self._datasheets.get(split_label(card.gpu)[0])
        if sheet is None or dtype not in ("float32", *HALF):
            return ""
        unit, tflops = "FP32", sheet.fp32_tflops
        if dtype in HALF:
            unit, tflops = "tensor-core", sheet.tensor_fp16_tflops
        if gflops <= 1000 * tflops:
            return ""
        is_possible = gflops <= 1000 * sheet.tensor_fp16_tflops
        cause = "it takes tensor cores or a higher clock" if is_possible else "check its unit"
        return (
            f"{gflops:,.1f} GFLOP/s is above the {sheet.title}'s {unit} peak of "
            f"{1000 * tflops:,.0f} GFLOP/s ({tflops:g} TFLOP/s): {cause}"
        )

    def could_be(self, card: NamedCard, device: str) -> bool:
        """Whether the device that a file names may be this card: a P100-SXM2 is a P100."""
        model = re.split(r"[-_@.]", card.gpu)[0]  # without the user's label
        pattern = rf"{re.escape(model)}(?!0|ti|super)"
        return bool(re.search(pattern, card_id(device, self._datasheets)))
