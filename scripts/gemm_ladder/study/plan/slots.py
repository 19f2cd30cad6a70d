"""Which of this machine's cards a call may measure, and how a job is confined to one."""

import os
from collections.abc import Mapping

from pydantic import BaseModel

from gemm_ladder.core.describe.cards import Datasheet, DriverFacts, card_id
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.gpu.interface import NoCardError
from gemm_ladder.study import gpu

VISIBLE = "CUDA_VISIBLE_DEVICES"


class DeviceSlot(BaseModel):
    """Where a job finds its card. On a cluster nothing is known until the job has its node."""

    card: DriverFacts | None = None
    visible: str | None = None  # set where there are several to choose from

    def take(self) -> None:
        """Must precede any use of CUDA. Child processes, ncu among them, inherit it."""
        if self.visible is not None:
            os.environ[VISIBLE] = self.visible


def each_card() -> list[DriverFacts | str]:
    """Each card, or why it cannot be used."""
    found: list[DriverFacts | str] = []
    for number in range(gpu.count_cards()):
        try:
            found.append(gpu.find_card(number))
        except NoCardError as error:
            found.append(str(error))
    return found


def visible_cards(
    device: int | None, datasheets: Mapping[str, Datasheet]
) -> tuple[dict[int, DriverFacts], str]:
    """The usable cards by number, or only `device`; and what was found, in words."""
    try:
        every = each_card()
    except NoCardError as error:
        return {}, f"no card was found ({error})"
    cards, names = {}, []
    for number, card in enumerate(every):
        if isinstance(card, str):
            names.append(f"not usable ({card})")
        else:
            cards[number] = card
            names.append(f"{card.name} (gpu={card_id(card.name, datasheets)})")
    listed = ", ".join(f"device={number} is {name}" for number, name in enumerate(names))
    found = f"the card in this machine is {names[0]}" if len(every) == 1 else listed
    if device is None:
        return cards, found
    if device >= len(every):
        raise StudyError(f"There is no device={device} among the visible cards: {listed}.")
    return {number: card for number, card in cards.items() if number == device}, found


def slot_of(number: int, card: DriverFacts) -> DeviceSlot:
    """The user's own list is narrowed and never widened: its entries may be numbers or UUIDs."""
    if VISIBLE in os.environ:
        return DeviceSlot(card=card, visible=os.environ[VISIBLE].split(",")[number].strip())
    return DeviceSlot(card=card, visible=str(number) if gpu.count_cards() > 1 else None)
