"""Findings about tuning. All compare rows of one final, which were timed in turns."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis.speed import timings
from gemm_ladder.study.report.results import Results, Summary, ok
from gemm_ladder.study.results.rows import Finalist, Trial
from gemm_ladder.study.results.winners import in_force


def findings(results: Results) -> dict[str, Any]:
    finals = [each for view in results.by_type.values() for each in _finals(view)]
    alike = grouped(finals, lambda final: (final.kernel, final.shape))
    for own in finals:
        others = (other for other in alike[own.kernel, own.shape] if other is not own)
        own.swaps = [(other.card, own.speeds.get(other.parameters)) for other in others]
    return {"finals": finals}


def _finals(results: Results) -> Iterator[Summary]:
    """Each winner that is in force, with the speed over it of every setting that it raced."""
    trials = grouped(timings(results, Trial), lambda r: (r.card, r.kernel, r.shape, r.stale))
    finalists = (row for row in ok(timings(results, Finalist)) if row.kernel in results.kernels)
    for (card, name), rows in grouped(finalists, lambda row: (row.card, row.kernel)).items():
        winners = in_force(results.kernels[name], [row.original for row in rows])
        for won in (row for row in rows if row.original in winners):
            tried = trials.get((card, name, won.shape, False), [])
            speeds = {r.parameters: won.seconds / r.seconds for r in rows if r.shape == won.shape}
            yield Summary(**vars(won), speeds=speeds, counts=Counter(row.status for row in tried))
