"""Tells a change between two timings from noise. docs/importing.md has the rules."""

import math
from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from statistics import median

from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis.speed import NOISE, verdict
from gemm_ladder.study.results.rows import PASSING_TROUBLES, Status, Timing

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


class Pair:
    """A card's two rows of one kernel and case. Its `change` is that of this pair alone."""

    def __init__(self, gpu: str, old: Timing, new: Timing) -> None:
        self.gpu, self.old, self.new = gpu, old, new
        self.series = gpu, new.table, new.kernel, new.dtype
        self.code_changed = old.code_hash != new.code_hash
        self.speedup = old.seconds / new.seconds if old.seconds and new.seconds else 0.0
        self.change = self._of_time() if self.speedup else _of_status(old.status, new.status)

    @property
    def own_speedup(self) -> float:
        """Less the drift of a launch's cost, as far as the baseline shows it too."""
        before, after = self.old.seconds or 1, self.new.seconds or 1
        if self.old.baseline_seconds and self.new.baseline_seconds:
            drift = self.new.baseline_seconds - self.old.baseline_seconds
            shared = min(abs(after - before), abs(drift), LAUNCH_DRIFT_SECONDS)
            after -= math.copysign(shared, drift) if drift * (after - before) > 0 else 0
        return before / after

    def _of_time(self) -> Change:
        if self.speedup == 1 and self.old.measured_at == self.new.measured_at:
            return Change.SAME
        # A row whose own samples scatter widely is noisier than the usual share.
        rows = self.old, self.new
        spans = [(row.seconds_low or 0, row.seconds or 0, row.seconds_high or 0) for row in rows]
        lows, _, highs = zip(*spans, strict=True)
        meet = all(low <= middle <= high for low, middle, high in spans) and max(lows) <= min(highs)
        return Change.LEVEL if meet else Change(verdict(self.speedup))


def _of_status(before: Status, after: Status) -> Change:
    if before == after:
        return Change.LEVEL
    if {before, after} == {Status.OK, Status.OVER_BUDGET}:
        return Change.SLOWER if before == Status.OK else Change.FASTER
    if Status.OK not in (before, after) or PASSING_TROUBLES & {before, after}:
        return Change.OTHER_STATUS  # a busy or a full card says nothing about the kernel
    return Change.BROKE if before == Status.OK else Change.MENDED


def allow_for_chance(pairs: Sequence[Pair]) -> None:
    """Of hundreds of rows, some pass NOISE by chance. A whole kernel's median does not."""
    timed_again = [pair for pair in pairs if pair.speedup not in (0, 1)]
    # An edited kernel is under suspicion, so the many rows of the others do not excuse it.
    rows = Counter(pair.code_changed for pair in timed_again)
    for series in grouped(timed_again, lambda pair: pair.series).values():
        trend = verdict(median(pair.own_speedup for pair in series))
        for pair in (pair for pair in series if pair.change != Change.LEVEL):
            stands_out = abs(math.log(pair.own_speedup)) > _noise_among(rows[pair.code_changed])
            if not (stands_out or (len(series) >= ENOUGH_SIZES and trend == pair.change)):
                pair.change = Change.UNCONFIRMED


def _noise_among(rows: int) -> float:
    """The logarithm of the ratio that so many rows pass as rarely as one row passes NOISE.

    This is Bonferroni's correction. Timing noise has outliers that a normal distribution rules
    out, so its tail is taken as exponential.
    """
    return math.log1p(NOISE) * math.log(FALSE_ALARMS / rows) / math.log(FALSE_ALARMS)
