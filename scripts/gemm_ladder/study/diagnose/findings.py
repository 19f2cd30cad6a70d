"""What a rule can answer."""

from collections.abc import Sequence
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


class Finding(NamedTuple):
    kind: Kind
    summary: str
    advice: str
    subject: str = ""  # the unit, the stall reason or the limiter
    evidence: Counters | None = None  # all that the rule has read, which `diagnose` adds


class Passed(NamedTuple):
    summary: str
    evidence: Counters | None = None


class NotJudged(NamedTuple):
    needs: Sequence[str]  # the metrics to add to the profile
    summary: str = "The profile lacks the counters."


Outcome = Finding | Passed | NotJudged
