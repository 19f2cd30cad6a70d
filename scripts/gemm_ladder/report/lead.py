"""The card that the findings open with."""

from typing import Any

from gemm_ladder.report.record import Record
from gemm_ladder.report.speed import measured
from gemm_ladder.report.surveys import cards_by_evidence


def findings(record: Record) -> dict[str, Any]:
    """The one that leads the rungs' accounts too, unless no rung has a time on it."""
    places = {card.gpu: place for place, card in enumerate(cards_by_evidence(record))}
    ranked = sorted(
        measured(record),
        key=lambda each: (not each.headline.best, places.get(each.card.gpu, len(places))),
    )
    return {"lead_card": next(iter(ranked), None)}
