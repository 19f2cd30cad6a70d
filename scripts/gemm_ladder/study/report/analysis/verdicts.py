"""How evidence becomes a verdict. docs/experiments.md explains it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from pydantic.alias_generators import to_snake

PROXIES = ("smaller_card", "sm_share", "throttled", "twins", "other_counters")


class Answer(StrEnum):
    HOLDS = "holds"
    FAILS = "does not hold"
    UNKNOWN = "cannot be told from the measured cards"


class Witness(Protocol):
    @property
    def supports(self) -> bool | None:
        """None if its figures allow neither answer."""


@dataclass(frozen=True)
class Evidence:
    """Witnesses of one kind."""

    basis: str  # a key of `bases` in parts/claim_words.md.j2
    witnesses: Sequence[Witness]

    @property
    def kind(self) -> str:
        """The witnesses' class, which names the template in parts/evidence that words them."""
        return to_snake(type(self.witnesses[0]).__name__)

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
    is_about_mobile: bool = True

    @property
    def answer(self) -> Answer:
        answers = {part.answer for part in self.parts}
        return next(a for a in (Answer.FAILS, Answer.UNKNOWN, Answer.HOLDS) if a in answers)

    @property
    def bases(self) -> list[str]:
        return [part.basis for part in self.parts if part.witnesses]

    @property
    def is_untested(self) -> bool:
        """Of a claim about a mobile card, until one is measured. `answer` is then the proxy's."""
        return self.is_about_mobile and "mobile" not in self.bases

    @property
    def on_proxy(self) -> bool:
        return any(basis in PROXIES for basis in self.bases)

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
    """The first kind that was measured, so a proxy never outvotes the card it stands for."""
    found = [Evidence(name, list(filter(None, some))) for name, some in kinds.items()]
    return next((evidence for evidence in found if evidence.witnesses), found[0])
