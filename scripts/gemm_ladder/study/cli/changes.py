"""What differs between two folders of results, beyond the noise."""

import math
from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from statistics import median
from typing import NamedTuple

from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.experiments import TIMING_TABLES
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis.speed import NOISE, verdict
from gemm_ladder.study.results.rows import PASSING_TROUBLES, Status, Timing
from gemm_ladder.study.results.runs import Run, cards_in, read_runs
from gemm_ladder.study.results.tables import read_table
from gemm_ladder.study.results.winners import staleness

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
    SAME = "not measured again"
    STALE = "stale"


REGRESSIONS = (Change.BROKE, Change.SLOWER)


class Entry(NamedTuple):
    gpu: str
    row: Timing
    run: Run | None
    folder: Path


class Pair(NamedTuple):
    before: Entry
    after: Entry
    is_stale: bool  # the later row
    is_confirmed: bool = True  # whether a change of its time is more than chance among all rows

    @property
    def code_changed(self) -> bool:
        return self.before.row.code_hash != self.after.row.code_hash

    @property
    def speedup(self) -> float | None:
        before, after = self.before.row.seconds, self.after.row.seconds
        return before / after if before and after else None

    @property
    def own_speedup(self) -> float:
        """Less the drift of a launch's cost, as far as the baseline shows it too."""
        old, new = self.before.row, self.after.row
        before, after = old.seconds or 1, new.seconds or 1
        if old.baseline_seconds and new.baseline_seconds:
            drift = new.baseline_seconds - old.baseline_seconds
            shared = min(abs(after - before), abs(drift), LAUNCH_DRIFT_SECONDS)
            after -= math.copysign(shared, drift) if drift * (after - before) > 0 else 0
        return before / after

    @property
    def change(self) -> Change:
        change = self._of_time(self.speedup) if self.speedup else self._of_status()
        return Change.STALE if self.is_stale and change not in REGRESSIONS else change

    def _of_time(self, speedup: float) -> Change:
        old, new = self.before.row, self.after.row
        if speedup == 1 and old.measured_at == new.measured_at:
            return Change.SAME
        # A row whose own samples scatter widely is noisier than the usual share.
        spans = [
            (row.seconds_low or 0, row.seconds or 0, row.seconds_high or 0) for row in (old, new)
        ]
        lows, _, highs = zip(*spans, strict=True)
        meet = all(low <= middle <= high for low, middle, high in spans) and max(lows) <= min(highs)
        if meet or verdict(speedup) == "level":
            return Change.LEVEL
        return Change(verdict(speedup)) if self.is_confirmed else Change.UNCONFIRMED

    def _of_status(self) -> Change:
        before, after = statuses = self.before.row.status, self.after.row.status
        if before == after:
            return Change.LEVEL
        if Status.OVER_BUDGET in statuses and Status.OK in statuses:
            return Change.SLOWER if before == Status.OK else Change.FASTER
        if Status.OK not in statuses or PASSING_TROUBLES.intersection(statuses):
            return Change.OTHER_STATUS  # a busy or a full card says nothing about the kernel
        return Change.BROKE if before == Status.OK else Change.MENDED


class Comparison(NamedTuple):
    pairs: list[Pair]
    gone: list[Entry]
    new: list[Entry]


def compare(first: Path, second: Path) -> Comparison:
    first, second = first.resolve(), second.resolve()
    old, new = ({card.name: card for card in cards_in(path)} for path in (first, second))
    # A card's folder may have been copied under any name, such as `before`.
    if first in old.values() and second in new.values():
        old = {second.name: first}
    elif first in old.values() or second in new.values():
        name, others = (first.name, new) if first in old.values() else (second.name, old)
        if name not in others:
            raise StudyError(f"To compare {name}, name a card's folder: {' or '.join(others)}.")
        old, new = {name: old[name]}, {name: new[name]}
    before, after, is_stale = _entries(old), _entries(new), staleness()
    both = [(before[key], after[key]) for key in before if key in after]
    if not both:
        raise StudyError(f"{first} and {second} have no card, kernel and size in common.")
    return Comparison(
        _allowing_for_chance([Pair(a, b, is_stale(b.folder, b.row)) for a, b in both]),
        [entry for key, entry in before.items() if key not in after],
        [entry for key, entry in after.items() if key not in before],
    )


def noise_among(rows: int) -> float:
    """The logarithm of the ratio that so many rows pass as rarely as one row passes NOISE.

    This is Bonferroni's correction. Timing noise has outliers that a normal distribution rules
    out, so its tail is taken as exponential.
    """
    return math.log1p(NOISE) * math.log(FALSE_ALARMS / rows) / math.log(FALSE_ALARMS)


def _allowing_for_chance(pairs: Sequence[Pair]) -> list[Pair]:
    """Of hundreds of rows, some pass NOISE by chance. A whole kernel's median does not."""

    def series(pair: Pair) -> tuple[str, ...]:
        return pair.after.gpu, pair.after.row.table, pair.after.row.kernel, pair.after.row.dtype

    timed_again = [pair for pair in pairs if pair.speedup not in (None, 1)]
    # An edited kernel is under suspicion, so the many rows of the others do not excuse it.
    rows = Counter(pair.code_changed for pair in timed_again)
    trends = {
        key: verdict(median(pair.own_speedup for pair in some))
        for key, some in grouped(timed_again, series).items()
        if len(some) >= ENOUGH_SIZES
    }

    def is_confirmed(pair: Pair) -> bool:
        if pair.speedup is None or pair.speedup == 1:
            return True
        stands_out = abs(math.log(pair.own_speedup)) > noise_among(rows[pair.code_changed])
        return stands_out or trends.get(series(pair)) == verdict(pair.speedup)

    return [pair._replace(is_confirmed=is_confirmed(pair)) for pair in pairs]


def _entries(cards: dict[str, Path]) -> dict[tuple[object, ...], Entry]:
    runs = {gpu: read_runs(folder) for gpu, folder in cards.items()}  # refuses a newer format
    return {
        (gpu, model, row.key, row.varied): Entry(gpu, row, runs[gpu].get(row.run_id), folder)
        for gpu, folder in cards.items()
        for model in TIMING_TABLES
        for row in read_table(folder, model)
    }
