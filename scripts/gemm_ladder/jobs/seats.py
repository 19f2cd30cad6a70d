"""Which of this machine's cards a call may measure, and how a job is confined to one."""

import os
from collections.abc import Mapping

from pydantic import BaseModel

from gemm_ladder import gpu
from gemm_ladder.describe.cards import Datasheet, DriverFacts, card_id
from gemm_ladder.errors import StudyError
from gemm_ladder.gpu.interface import NoCardError

VISIBLE = "CUDA_VISIBLE_DEVICES"


class Seat(BaseModel):
    """Where a job finds its card. On a cluster nothing is known until the job has its node."""

    card: DriverFacts | None = None
    visible: str | None = None  # set where there are several to choose from

    def take(self) -> None:
        """Must precede any use of CUDA. Child processes, ncu among them, inherit it."""
        if self.visible is not None:
            os.environ[VISIBLE] = self.visible


def visible_cards(
    device: int | None, datasheets: Mapping[str, Datasheet]
) -> tuple[dict[int, DriverFacts], str]:
    """The usable cards by number, or only `device`; and what was found, in words."""
    try:
        count = gpu.count_cards()
    except NoCardError as error:
        return {}, f"no card was found ({error})"
    cards, names = {}, []
    for number in range(count):
        try:
            cards[number] = gpu.find_card(number)
        except NoCardError as error:
            names.append(f"not usable ({error})")
        else:
            name = cards[number].name
            names.append(f"{name} (gpu={card_id(name, datasheets)})")
    listed = ", ".join(f"device={number} is {name}" for number, name in enumerate(names))
    found = f"the card in this machine is {names[0]}" if count == 1 else listed
    if device is None:
        return cards, found
    if device >= count:
        raise StudyError(f"There is no device={device} among the visible cards: {listed}.")
    return {number: card for number, card in cards.items() if number == device}, found


def seat_of(number: int, card: DriverFacts) -> Seat:
    """The user's own list is narrowed and never widened: its entries may be numbers or UUIDs."""
    if VISIBLE in os.environ:
        return Seat(card=card, visible=os.environ[VISIBLE].split(",")[number].strip())
    return Seat(card=card, visible=str(number) if gpu.count_cards() > 1 else None)
