"""The ladder in BF16 and FP16: the analyses of the FP32 ladder, seen from those types."""

import statistics
from typing import Any

from gemm_ladder.core.describe.kernels import AUTO
from gemm_ladder.study.experiments.neighbours import SHAPES
from gemm_ladder.study.report.analysis import Summary, explanations, pools, speed, sweeps
from gemm_ladder.study.report.analysis.counter_tables import counter_tables
from gemm_ladder.study.report.results import Results


def findings(results: Results) -> dict[str, Any]:
    found, lead = climbs(results), leading(results)
    columns = (climb.speeds.headline for climb in found)
    halves = Summary(
        results=lead,
        climbs=found,
        views=[
            {"dtype": view.precision.dtype, "pools": pools.pools(view)}
            | speed.findings(view)
            | sweeps.findings(view)
            for view in _views(results)
        ],
        kernels=lead.in_order(name for each in columns for name in (*each.speeds, *each.statuses)),
        auto_shapes=list(dict.fromkeys(shape for climb in found for shape in climb.auto)),
        profiled_cards=counter_tables(lead),
        **explanations.findings(lead),
    )
    return {"halves": halves}


def leading(results: Results) -> Results:
    """BF16, unless the leading card has more times in FP16, as a T4 does."""
    return next((climb.results for climb in climbs(results)), _views(results)[0])


def climbs(results: Results) -> list[Summary]:
    """Each card and type that has a time for any kernel: by card, and the fuller type first."""

    def place(climb: Summary) -> tuple[bool, int, int]:
        column = climb.speeds.headline
        return not column.best, results.shown.index(climb.speeds.card), -len(column.speeds)

    found = (_climb(view, c) for view in _views(results) for c in speed.measured(view) if c.timed)
    return sorted(found, key=place)


def _climb(view: Results, speeds: speed.CardSpeeds) -> Summary:
    title = f"{speeds.card.title}, {view.precision.dtype}"
    climb = Summary(results=view, speeds=speeds, title=title)
    # At the sizes where neighbours take turns, or else at the card's headline.
    columns = (speeds.columns.get(shape) for shape in SHAPES)
    climb.large = [column for column in columns if column and column.speeds] or [speeds.headline]
    gains = [gain for column in climb.large for gain in column.gains.values()]
    faster = {gain.kernel for gain in gains if gain.verdict == "faster"}
    climb.never_faster = view.in_order({gain.kernel for gain in gains} - faster)
    # The rungs that later cards than Hopper run too.
    portable = [name for name in view.rungs if not view.kernels[name].compute_capabilities[1]]
    timed = (row for name, row in speeds.headline.speeds.items() if name in portable)
    climb.best_portable = max(timed, key=lambda row: row.gflops, default=None)
    climb.auto = {str(row.shape): row for row in speeds.timed if row.kernel == AUTO}
    # cuBLAS is so slow on unaligned rows that they would flatter the mean.
    aligned = [row.vs_baseline for row in climb.auto.values() if row.n % 8 == row.k % 8 == 0]
    climb.auto_mean = statistics.geometric_mean(aligned) if aligned else None
    return climb


def _views(results: Results) -> list[Results]:
    return [each for each in results.by_type.values() if each.precision.half]
