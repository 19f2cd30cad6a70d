"""The ladder in BF16 and FP16: the analyses of the FP32 ladder, seen from those types."""

from typing import Any

from gemm_ladder.study.report.analysis import explanations, pools, speed
from gemm_ladder.study.report.analysis.counter_tables import counter_tables
from gemm_ladder.study.report.results import Results, Summary


def findings(results: Results) -> dict[str, Any]:
    views = [
        Summary(results=view, pools=pools.pools(view), **speed.findings(view))
        for view in in_halves(results)
    ]
    first = views[0].results
    more = explanations.findings(first) | {"profiled_cards": counter_tables(first)}
    return {"halves": Summary(views=views, **vars(views[0]), **more)}


def in_halves(results: Results) -> list[Results]:
    """BF16 first, unless the leading card has more times in FP16, as a T4 does."""

    def place(view: Results) -> tuple[int, ...]:
        if not (lead := speed.lead_card(view)):
            return (2,)
        return not lead.headline.best, results.shown.index(lead.card), -len(lead.headline.speeds)

    return sorted((view for view in results.by_type.values() if view.precision.half), key=place)
