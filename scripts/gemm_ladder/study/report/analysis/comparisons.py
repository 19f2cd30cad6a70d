"""Which rows may be set against each other, for the experiments and the claims."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from gemm_ladder.core.describe.kernels import BASELINE
from gemm_ladder.core.describe.shapes import HEADLINE, Shape
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis.speed import Comparison, measured
from gemm_ladder.study.report.results import CardInfo, Results
from gemm_ladder.study.results.rows import Timing

STUDY_TOP_RUNG = 6  # the published study's ladder ends here
HALF_HEADLINE = Shape(2048, 2048, 2048)
STUDY_SIZES = (HEADLINE, HALF_HEADLINE)  # that its claims are about, in order of preference


def compare(rows: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Comparison]:
    """By kernel. A stale row is compared only with the same code, or an edit would count too."""
    pairs = (Comparison(row, over[kernel]) for kernel, row in rows.items() if kernel in over)
    return {pair.kernel: pair for pair in pairs if pair.same_code or not pair.stale}


@lru_cache(maxsize=64)
def sound_rows(results: Results, gpu: str, model: type[Timing] = Timing) -> dict[Shape, list[Any]]:
    """Timings of the study's exact kernels that had the card to themselves."""
    rows = (row for each in measured(results, model, inexact=False) for row in each.timed)
    alone = (row for row in rows if row.gpu == gpu and not row.card.was_in_use(row.run_id))
    return grouped((r for r in alone if not results.is_from_elsewhere(r.kernel)), lambda r: r.shape)


def rows_at(
    results: Results, card: CardInfo, shape: Shape, model: type[Timing] = Timing
) -> dict[str, Any]:
    return {row.kernel: row for row in sound_rows(results, card.gpu, model).get(shape, [])}


def timed_cards(results: Results) -> list[CardInfo]:
    """Those whose hardware is known too."""
    return [card for card in results.shown if card.facts and sound_rows(results, card.gpu)]


def rung(results: Results, number: int) -> str:
    """Its kernel's name, or "" if the ladder has no such rung."""
    return next((n for n in results.rungs if results.kernels[n].description.rung == number), "")


def study_kernels(results: Results) -> list[str]:
    """Those that the published study has too. Its claims are about no others."""
    names = (rung(results, number) for number in range(1, STUDY_TOP_RUNG + 1))
    return [*filter(None, names), BASELINE]
