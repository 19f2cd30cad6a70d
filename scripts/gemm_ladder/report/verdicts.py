"""How evidence becomes a verdict. docs/claims.md explains it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar, Literal, Protocol, cast

Basis = Literal[
    "mobile",
    "desktop",
    "profiles",
    "smaller_card",
    "sm_share",
    "throttled",
    "twins",
    "other_counters",
]
STAND_INS: tuple[Basis, ...] = ("smaller_card", "sm_share", "throttled", "twins", "other_counters")


class Answer(StrEnum):
    HOLDS = "holds"
    FAILS = "does not hold"
    UNKNOWN = "cannot be told from the cards on record"


class Witness(Protocol):
    kind: ClassVar[str]  # the template in parts/evidence that words it

    @property
    def supports(self) -> bool | None:
        """None if its figures allow neither answer."""


@dataclass(frozen=True)
class Evidence:
    """Witnesses of one kind."""

    basis: Basis
    witnesses: Sequence[Witness]

    @property
    def votes(self) -> set[bool]:
        return {vote for each in self.witnesses if (vote := each.supports) is not None}

    @property
    def answer(self) -> Answer:
        if len(self.votes) != 1:
            return Answer.UNKNOWN
        return Answer.HOLDS if True in self.votes else Answer.FAILS


@dataclass(frozen=True)
class Claim:
    number: int
    parts: Sequence[Evidence]  # all must hold

    @property
    def answer(self) -> Answer:
        answers = {part.answer for part in self.parts}
        return next(a for a in (Answer.FAILS, Answer.UNKNOWN, Answer.HOLDS) if a in answers)

    @property
    def bases(self) -> list[Basis]:
        return [part.basis for part in self.parts if part.witnesses]

    @property
    def on_stand_in(self) -> bool:
        return any(basis in STAND_INS for basis in self.bases)

    @property
    def is_disputed(self) -> bool:
        return any(len(part.votes) > 1 for part in self.parts)

    @property
    def is_fragile(self) -> bool:
        """Whether it holds, but would not by another fair rule."""
        witnesses = (each for part in self.parts for each in part.witnesses)
        fragile = any(getattr(each, "is_fragile", False) for each in witnesses)
        return fragile and self.answer == Answer.HOLDS

    @property
    def lacks_rows(self) -> bool:
        return not all(part.witnesses for part in self.parts)


def best_evidence(**kinds: Iterable[Witness | None]) -> Evidence:
    """The first kind that is on record, so a stand-in never outvotes the card it stands for."""
    found = [Evidence(cast(Basis, name), list(filter(None, some))) for name, some in kinds.items()]
    return next((evidence for evidence in found if evidence.witnesses), found[0])
