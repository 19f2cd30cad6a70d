"""Which cards a call compiles for, and which of them it measures."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from gemm_ladder.core.describe.cards import (
    Datasheet,
    DriverFacts,
    Multiprocessor,
    card_id,
    short_name,
    split_label,
    with_label,
)
from gemm_ladder.core.errors import NoCardError, StudyError, unknown
from gemm_ladder.study import gpu as driver
from gemm_ladder.study.describe.settings import Settings
from gemm_ladder.study.parsing.cards import resolve_card

IDENTIFIED = Path("build/cards")  # what a cluster's node found, by the name that the user gave
VISIBLE = "CUDA_VISIBLE_DEVICES"

Sheets = Mapping[str, Datasheet]
Targets = dict[str, Multiprocessor]


class DeviceSlot(NamedTuple):
    """Where a job finds its card. On a cluster nothing is known until the job has its node."""

    card: DriverFacts | None = None
    visible: str | None = None  # set where there are several to choose from

    def take(self) -> None:
        """Must precede any use of CUDA. Child processes, ncu among them, inherit it."""
        if self.visible is not None:
            os.environ[VISIBLE] = self.visible


@dataclass(frozen=True, kw_only=True)
class Cards:
    targets: Targets  # all that can be compiled for
    gpus: tuple[str, ...] = ()  # those that are
    slots: dict[str, DeviceSlot] = field(default_factory=dict)  # those that are also measured
    partitions: dict[str, str] = field(default_factory=dict)
    unidentified: tuple[str, ...] = ()  # a cluster's cards of which only a name is known yet
    notice: str = ""  # why the others are not

    def slurm_resource(self, gpu: str, name: str) -> str:
        """A card that `partitions` does not name goes to the partition of its model's name."""
        model, _ = split_label(gpu)
        place = self.partitions.get(gpu) or self.partitions.get(model, model)
        partition, _, gpu_type = place.partition(":")
        gres = f"gpu:{gpu_type}:1" if gpu_type else "gpu:1"
        return {"slurm_partition": partition, "gpu_model": gpu_type, "gres": gres}[name]


def choose_cards(settings: Settings, datasheets: Sheets, targets: Targets) -> Cards:
    if settings.measure == "never":
        _named(settings.gpu, settings.label, datasheets, targets)  # a typo is still an error
        return Cards(targets=targets, notice="Nothing was timed, because measure=never.")
    return (_on_a_cluster if settings.cluster else _on_this_machine)(settings, datasheets, targets)


def _named(typed: Collection[str], label: str, datasheets: Sheets, targets: Targets) -> Targets:
    """The folders that a user means. `label` goes on those that were typed without one."""
    models = {split_label(gpu)[0]: limits for gpu, limits in targets.items()} | targets
    unlabelled = [gpu for gpu in models if not split_label(gpu)[1]]
    named = {}
    for name, own_label in map(split_label, typed):
        model = resolve_card(name, datasheets, unlabelled)
        named[with_label(model, own_label or label)] = models[model]
    return named


def _on_a_cluster(settings: Settings, datasheets: Sheets, targets: Targets) -> Cards:
    if not settings.gpu:
        raise StudyError("On a cluster, name the cards to measure: --config gpu=a100,h100.")
    if settings.device is not None:
        raise StudyError("On a cluster the scheduler picks each job's GPU: leave out device=.")
    models = {split_label(gpu)[0]: limits for gpu, limits in targets.items()}

    def spelt(typed: str, label: str = "") -> str:
        name, own_label = split_label(typed)
        try:
            model = resolve_card(name, datasheets, models)
        except StudyError:
            if not (model := short_name(name)):
                raise
        return with_label(model, own_label or label)

    partitions = {spelt(typed): place for typed, place in settings.partitions.items()}
    asked = [spelt(typed, settings.label) for typed in settings.gpu]
    asked_models = {split_label(gpu)[0] for gpu in asked}
    if any(partitions.keys().isdisjoint({gpu, split_label(gpu)[0]}) for gpu in asked):
        for model, _ in map(split_label, partitions):  # one may be that card's, misspelt
            if model not in {*models, *asked_models}:
                raise StudyError(
                    f"partitions: {unknown('card', model, models)} If it is a card with no file, "
                    "give every card in gpu= an entry too."
                )
    named, unidentified = {}, []
    for gpu in asked:
        model, label = split_label(gpu)
        if model in models:
            named[gpu] = targets.get(gpu, models[model])
        elif card := _identified(gpu):
            folder = with_label(card_id(card.name, datasheets), label)
            named[folder] = card.limits
            partitions[folder] = partitions.get(gpu) or partitions.get(model, model)
        else:
            unidentified.append(gpu)
    return Cards(
        targets=targets | named,
        gpus=tuple(named),
        slots=dict.fromkeys(named, DeviceSlot()),
        partitions=partitions,
        unidentified=tuple(unidentified),
    )


def _identified(name: str) -> DriverFacts | None:
    path = IDENTIFIED / f"{name}.json"
    try:
        return DriverFacts.model_validate_json(path.read_bytes())
    except (OSError, ValueError):
        path.unlink(missing_ok=True)  # so that Snakemake makes it again
        return None


def _on_this_machine(settings: Settings, datasheets: Sheets, targets: Targets) -> Cards:
    cards, found = _visible_cards(settings.device, datasheets)
    models = {number: card_id(card.name, datasheets) for number, card in cards.items()}
    present = {models[number]: card.limits for number, card in cards.items()}
    wanted = settings.gpu or list(present)[:1]
    named = _named(wanted, settings.label, datasheets, targets | present)

    slots, notices = {}, []
    for gpu in named:
        matching = (number for number, model in models.items() if model == split_label(gpu)[0])
        if (number := next(matching, None)) is not None:
            del models[number]  # one card is not measured under two labels
            slots[gpu] = _slot_of(number, cards[number])
            if len(cards) > 1:
                notices.append(f"{gpu} was measured on device={number}.")
    absent = ", ".join(gpu for gpu in named if gpu not in slots)
    if settings.measure == "required" and (absent or not slots):
        raise StudyError(f"Cannot measure {absent or 'anything'} (measure=required): {found}.")
    if absent:
        lead = f"Nothing was timed{f' on {absent}' if slots else ''}"
        notices.append(f"{lead}: the kernels were only compiled for {absent}, because {found}.")
    elif not slots:
        notices.append(f"Nothing was timed, because {found}.")
    elif notices:
        notices.append(f"Of the visible cards, {found}.")
    return Cards(targets=targets | named, gpus=tuple(named), slots=slots, notice=" ".join(notices))


def each_card() -> list[DriverFacts | str]:
    """Each card, or why it cannot be used."""
    found: list[DriverFacts | str] = []
    for number in range(driver.count_cards()):
        try:
            found.append(driver.find_card(number))
        except NoCardError as error:
            found.append(str(error))
    return found


def _visible_cards(device: int | None, datasheets: Sheets) -> tuple[dict[int, DriverFacts], str]:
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


def _slot_of(number: int, card: DriverFacts) -> DeviceSlot:
    """The user's own list is narrowed and never widened: its entries may be numbers or UUIDs."""
    if VISIBLE in os.environ:
        return DeviceSlot(card=card, visible=os.environ[VISIBLE].split(",")[number].strip())
    return DeviceSlot(card=card, visible=str(number) if driver.count_cards() > 1 else None)
