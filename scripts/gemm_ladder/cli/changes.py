"""What differs between two folders of results, beyond the noise."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from gemm_ladder.errors import StudyError
from gemm_ladder.experiments import TIMING_TABLES
from gemm_ladder.report.analysis.speed import verdict
from gemm_ladder.results.rows import PASSING_TROUBLES, Status, Timing
from gemm_ladder.results.runs import card_folders, read_runs
from gemm_ladder.results.tables import read_table, table_path
from gemm_ladder.study import Study


class Change(StrEnum):
    BROKE = "broke"
    SLOWER = "slower"
    FASTER = "faster"
    MENDED = "mended"
    OTHER_STATUS = "other status"
    LEVEL = "level"


class Place(NamedTuple):
    gpu: str
    table: str
    key: tuple[object, ...]


class Pair(NamedTuple):
    place: Place
    before: Timing
    after: Timing

    @property
    def speedup(self) -> float | None:
        before, after = self.before.seconds, self.after.seconds
        return before / after if before and after else None

    @property
    def change(self) -> Change:
        if self.speedup is not None:
            return Change.LEVEL if self._intervals_meet else Change(verdict(self.speedup))
        statuses = (self.before.status, self.after.status)
        if statuses[0] == statuses[1]:
            return Change.LEVEL
        if Status.OK not in statuses or PASSING_TROUBLES.intersection(statuses):
            return Change.OTHER_STATUS  # a busy or a full card says nothing about the kernel
        return Change.BROKE if self.before.status == Status.OK else Change.MENDED

    @property
    def is_regression(self) -> bool:
        return self.change in (Change.BROKE, Change.SLOWER)

    @property
    def baseline_moved_too(self) -> bool:
        """Then the machine is a likelier cause than the kernel."""
        before, after = self.before.baseline_seconds, self.after.baseline_seconds
        if not (before and after and self.speedup):
            return False
        moved = before / after
        return verdict(moved) == self.change and verdict(self.speedup / moved) == "level"

    @property
    def _intervals_meet(self) -> bool:
        """A row whose own samples scatter widely is noisier than the usual share."""
        rows = (self.before, self.after)
        lows = [row.seconds_low or 0 for row in rows]
        highs = [row.seconds_high or 0 for row in rows]
        holds = all(
            low <= (row.seconds or 0) <= high
            for low, row, high in zip(lows, rows, highs, strict=True)
        )
        return holds and max(lows) <= min(highs)


@dataclass(frozen=True)
class Comparison:
    pairs: list[Pair]
    only_before: dict[Place, Timing]
    only_after: dict[Place, Timing]
    other_cards: list[tuple[str, str]]  # drivers' names, where the two sides' differ


def compare(first: Path, second: Path) -> Comparison:
    before_cards, after_cards = _cards(first), _cards(second)
    # A card's folder may have been copied under any name, such as `before`.
    if first in before_cards.values() and second in after_cards.values():
        before_cards = {second.resolve().name: first}
    elif first in before_cards.values():
        before_cards, after_cards = _same_card(first, after_cards)
    elif second in after_cards.values():
        after_cards, before_cards = _same_card(second, before_cards)
    before, after = _timings(before_cards), _timings(after_cards)
    if not before.keys() & after.keys():
        raise StudyError(f"{first} and {second} have no card, kernel and size in common.")
    both = sorted(before_cards.keys() & after_cards.keys())
    models = [(_model(before_cards[gpu]), _model(after_cards[gpu])) for gpu in both]
    return Comparison(
        [Pair(place, row, after[place]) for place, row in before.items() if place in after],
        {place: row for place, row in before.items() if place not in after},
        {place: row for place, row in after.items() if place not in before},
        [(old, new) for old, new in models if old and new and old != new],
    )


def _has_timings(folder: Path) -> bool:
    return any(table_path(folder, model).is_file() for model in TIMING_TABLES)


def _cards(path: Path) -> dict[str, Path]:
    if _has_timings(path):
        return {path.resolve().name: path}
    results = Study(path).results if Study(path).results.is_dir() else path
    if cards := {card.name: card for card in card_folders(results) if _has_timings(card)}:
        return cards
    raise StudyError(f"{path} is not a study, a results folder or a card's folder with timings.")


def _same_card(card: Path, others: dict[str, Path]) -> tuple[dict[str, Path], dict[str, Path]]:
    name = card.resolve().name
    if name not in others:
        raise StudyError(f"To compare {card}, name a card's folder: {' or '.join(others)}.")
    return {name: card}, {name: others[name]}


def _model(folder: Path) -> str:
    return next((run.card.name for run in reversed(read_runs(folder).values())), "")


def _timings(cards: dict[str, Path]) -> dict[Place, Timing]:
    for folder in cards.values():
        read_runs(folder)  # refuses a newer format
    return {
        Place(gpu, model.table, (*row.key, *row.varied)): row
        for gpu, folder in cards.items()
        for model in TIMING_TABLES
        for row in read_table(folder, model)
    }
