"""A card's name as a user types it."""

from collections.abc import Iterable, Mapping

from gemm_ladder.core.describe.cards import Datasheet, short_name
from gemm_ladder.core.errors import unknown


def resolve_card(typed: str, datasheets: Mapping[str, Datasheet], others: Iterable[str]) -> str:
    """The card that a user means, among those with a file and `others` that are at hand."""
    spellings = {gpu: {gpu} for gpu in others}
    for gpu, sheet in datasheets.items():
        spellings[gpu] = {gpu, sheet.title, *sheet.driver_names}
    for prefix in ("", "rtx"):
        for gpu, names in spellings.items():
            if prefix + short_name(typed) in map(short_name, names):
                return gpu
    raise unknown("card", typed, spellings)
