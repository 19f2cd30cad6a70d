"""How evidence becomes a verdict. docs/experiments.md explains it.

A witness has a `kind`, which names the template in parts/evidence that words it, and `supports`,
which is None if its figures allow neither answer.
"""

from collections.abc import Iterable
from enum import StrEnum

from gemm_ladder.study.report.analysis import Summary

PROXIES = ("smaller_card", "sm_share", "throttled", "twins", "other_counters")


class Answer(StrEnum):
    HOLDS = "holds"
    FAILS = "does not hold"
    UNKNOWN = "cannot be told from the measured cards"


def best_evidence(**by_basis: Iterable[Summary | None]) -> Summary:
    """On the first basis that was measured, so a proxy never outvotes the card it stands for."""
    for basis, found in by_basis.items():  # a key of `bases` in parts/claim_words.md.j2
        if witnesses := list(filter(None, found)):
            votes = {each.supports for each in witnesses} - {None}
            return Summary(basis=basis, witnesses=witnesses, kind=witnesses[0].kind, votes=votes)
    return Summary(witnesses=[], votes=set())


def claim(number: int, *parts: Summary, is_about_mobile: bool = True) -> Summary:
    """All its parts must hold."""
    votes = [part.votes for part in parts]
    holds = all(each == {True} for each in votes)
    bases = [part.basis for part in parts if part.witnesses]
    witnesses = (each for part in parts for each in part.witnesses)
    return Summary(
        number=number,
        parts=parts,
        bases=bases,
        answer=Answer.HOLDS if holds else Answer.FAILS if {False} in votes else Answer.UNKNOWN,
        is_untested=is_about_mobile and "mobile" not in bases,  # `answer` is then the proxy's
        on_proxy=any(basis in PROXIES for basis in bases),
        is_disputed={True, False} in votes,
        is_fragile=holds and any(getattr(each, "is_fragile", False) for each in witnesses),
        lacks_rows=len(bases) < len(parts),
    )
