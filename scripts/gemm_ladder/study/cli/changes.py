"""What differs between two folders of results, beyond the noise."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from statistics import median
from typing import NamedTuple

from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.folders import Study, find_study
from gemm_ladder.study.cli.setups import Difference, differences
from gemm_ladder.study.experiments import TIMING_TABLES
from gemm_ladder.study.released import hashes
from gemm_ladder.study.report.analysis.speed import NOISE, verdict
from gemm_ladder.study.results.rows import PASSING_TROUBLES, Status, Timing
from gemm_ladder.study.results.runs import card_folders, read_runs
from gemm_ladder.study.results.tables import read_table, table_path

FALSE_ALARMS = 0.05  # the share of rows that may pass NOISE between two runs of the same code
LAUNCH_DRIFT_SECONDS = 0.5e-6  # by so much, the cost of any launch differs between machines
ENOUGH_SIZES = 3  # for a median that no single row decides


class Change(StrEnum):
    BROKE = "broke"
    SLOWER = "slower"
    FASTER = "faster"
    MENDED = "mended"
    OTHER_STATUS = "other status"
    UNCONFIRMED = "unconfirmed"
    LEVEL = "level"


class Place(NamedTuple):
    gpu: str
    table: str
    key: tuple[object, ...]


class Pair(NamedTuple):
    place: Place
    before: Timing
    after: Timing
    differences: tuple[Difference, ...]  # between the machines of the two rows
    code_changed: bool
    is_confirmed: bool = True  # whether a change of its time is more than chance among all rows

    @property
    def speedup(self) -> float | None:
        before, after = self.before.seconds, self.after.seconds
        return before / after if before and after else None

    @property
    def own_speedup(self) -> float:
        """Less the drift of a launch's cost, as far as the baseline shows it too."""
        before, after = self.before.seconds, self.after.seconds
        if not (before and after):
            return 1
        baselines = self.before.baseline_seconds, self.after.baseline_seconds
        drift = baselines[1] - baselines[0] if baselines[0] and baselines[1] else 0
        if drift * (after - before) > 0:
            shared = min(abs(after - before), abs(drift), LAUNCH_DRIFT_SECONDS)
            after -= math.copysign(shared, drift)
        return before / after

    @property
    def change(self) -> Change:
        if self.speedup is not None:
            change = Change.LEVEL if self._intervals_meet else Change(verdict(self.speedup))
            return change if self.is_confirmed or change == Change.LEVEL else Change.UNCONFIRMED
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
        return verdict(moved) == verdict(self.speedup) and verdict(self.speedup / moved) == "level"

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


def compare(first: Path, second: Path) -> Comparison:
    before_cards, after_cards = _cards(first), _cards(second)
    # A card's folder may have been copied under any name, such as `before`.
    if first in before_cards.values() and second in after_cards.values():
        before_cards = {second.resolve().name: first}
    elif first in before_cards.values():
        before_cards, after_cards = _same_card(first, after_cards)
    elif second in after_cards.values():
        after_cards, before_cards = _same_card(second, before_cards)
    old_runs, new_runs = (  # first, since this refuses a newer format
        {gpu: read_runs(folder) for gpu, folder in cards.items()}
        for cards in (before_cards, after_cards)
    )
    before, after = _timings(before_cards), _timings(after_cards)
    if not before.keys() & after.keys():
        raise StudyError(f"{first} and {second} have no card, kernel and size in common.")
    pairs, present_hashes = [], hashes.read_table(find_study().kernels)
    for place, old in before.items():
        if new := after.get(place):
            runs = old_runs[place.gpu].get(old.run_id), new_runs[place.gpu].get(new.run_id)
            code = {present_hashes.get(row.code_hash, row.code_hash) for row in (old, new)}
            pairs.append(Pair(place, old, new, differences(*runs), code_changed=len(code) > 1))
    return Comparison(
        _allowing_for_chance(pairs),
        {place: row for place, row in before.items() if place not in after},
        {place: row for place, row in after.items() if place not in before},
    )


def noise_among(rows: int) -> float:
    """The logarithm of the ratio that so many rows pass as rarely as one row passes NOISE.

    This is Bonferroni's correction. Timing noise has outliers that a normal distribution rules
    out, so its tail is taken as exponential.
    """
    return math.log1p(NOISE) * math.log(FALSE_ALARMS / rows) / math.log(FALSE_ALARMS)


def _allowing_for_chance(pairs: Sequence[Pair]) -> list[Pair]:
    """Of hundreds of rows, some pass NOISE by chance. A whole kernel's median does not."""
    timed_again = [pair for pair in pairs if pair.speedup and pair.speedup != 1]
    # An edited kernel is under suspicion, so the many rows of the others do not excuse it.
    rows = Counter(pair.code_changed for pair in timed_again)
    series = defaultdict(list)
    for pair in timed_again:
        series[_series(pair)].append(pair.own_speedup)
    trends = {key: verdict(median(own)) for key, own in series.items() if len(own) >= ENOUGH_SIZES}

    def is_confirmed(pair: Pair) -> bool:
        if pair.speedup is None or pair.speedup == 1:
            return True
        stands_out = abs(math.log(pair.own_speedup)) > noise_among(rows[pair.code_changed])
        return stands_out or trends.get(_series(pair)) == verdict(pair.speedup)

    return [pair._replace(is_confirmed=is_confirmed(pair)) for pair in pairs]


def _series(pair: Pair) -> tuple[str, ...]:
    return pair.place.gpu, pair.place.table, pair.after.kernel, pair.after.dtype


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


def _timings(cards: dict[str, Path]) -> dict[Place, Timing]:
    return {
        Place(gpu, model.table, (*row.key, *row.varied)): row
        for gpu, folder in cards.items()
        for model in TIMING_TABLES
        for row in read_table(folder, model)
    }
