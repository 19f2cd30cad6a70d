"""What a rule can answer."""

from enum import StrEnum
from typing import NamedTuple

from gemm_ladder.study.diagnose.metrics import Counters


class Kind(StrEnum):
    UNCOALESCED = "uncoalesced"
    BANK_CONFLICTS = "bank_conflicts"
    SPILLS = "spills"
    LOW_OCCUPANCY = "low_occupancy"
    PARTIAL_WAVE = "partial_wave"
    BOUND = "bound"
    NO_UNIT_FULL = "no_unit_full"
    STALL = "stall"

    @property
    def is_fault(self) -> bool:
        """The others describe a kernel, and the best one has them too."""
        return self not in (Kind.BOUND, Kind.NO_UNIT_FULL, Kind.STALL)

    @property
    def words(self) -> str:
        return self.replace("_", " ")


class Finding(NamedTuple):
    kind: Kind
    summary: str
    evidence: Counters
    advice: str
    subject: str = ""  # the unit, the stall reason or the limiter


class Passed(NamedTuple):
    summary: str
    evidence: Counters


class NotJudged(NamedTuple):
    summary: str
    needs: tuple[str, ...]  # the metrics to add to the profile


Outcome = Finding | Passed | NotJudged


def cite(counters: Counters, *names: str) -> dict[str, float]:
    return {name: counters[name] for name in names if name in counters}


def lacking(counters: Counters, *names: str, why: str = "") -> NotJudged:
    needs = tuple(name for name in names if name not in counters)
    return NotJudged(why or "The profile lacks the counters.", needs)
