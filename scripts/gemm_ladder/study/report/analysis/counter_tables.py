"""Every kernel's counters side by side, on one card at one size."""

from collections import Counter
from functools import lru_cache
from typing import Any

import pandas as pd

from gemm_ladder.core.describe.descriptions import Level
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.study.describe.sizes import by_work
from gemm_ladder.study.diagnose import metrics, pipes
from gemm_ladder.study.diagnose.metrics import LEVEL_BYTES
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis.diagnoses import READY, Profile, profiles_on
from gemm_ladder.study.report.analysis.speed import timings
from gemm_ladder.study.report.results import CardInfo, Results, Summary, ok

AS_PREDICTED = 1.25  # a factor either way; edges, prologues and epilogues stay inside it
NOTABLE_PERCENT = 10  # a unit or a stall that no kernel takes this far gets no column
# Bulk copies and the tensor cores' own reads are no load instructions, which is what these count.
UNSEEN_ON_TENSOR_CORES = ("shared", "global")

# By the ceiling's name. A wavefront is one pass over the 128 bytes that L1 and shared memory serve
# at a time, however few of them are wanted, so conflicts and scattered loads count at their cost.
ROOFS = {
    "shared": Summary(title="L1 and shared memory", metric=metrics.L1_WAVEFRONTS, bytes_each=128),
    "l2": Summary(title="L2", metric=LEVEL_BYTES["l2"], bytes_each=1),
    "dram": Summary(title="DRAM", metric=metrics.DRAM_BYTES, bytes_each=1),
}


def findings(results: Results) -> dict[str, Any]:
    thresholds = {"full_percent": pipes.FULL_PERCENT, "as_predicted": AS_PREDICTED}
    return {"profiled_cards": counter_tables(results)} | thresholds


def explained_kernels(results: Results) -> dict[str, Kernel]:
    """`auto` only repeats another kernel, and an inexact one is shown only beside its error."""
    return {n: k for n, k in results.kernels.items() if not (k.offered or k.description.inexact)}


@lru_cache(maxsize=4)
def counter_tables(results: Results) -> list[Summary]:
    """For each card that has profiles, the leading one first."""
    return [found for card in results.shown if (found := _of_card(results, card))]


def _of_card(results: Results, card: CardInfo) -> Summary | None:
    kernels, ceilings = explained_kernels(results), results.ceilings(card)
    calls = [_call(results, p) for p in profiles_on(results, card) if p.kernel in kernels]
    if not (by_shape := grouped(calls, lambda call: call.shape)):
        return None
    tables = [_table(results, by_shape[shape]) for shape in sorted(by_shape, key=by_work)]
    # Figures draw the largest and the smallest of the shapes that most kernels were profiled at.
    most = max(map(len, by_shape.values()))
    *smaller, large = (table for table in tables if 2 * len(table.calls) > most)
    roofs = [r for r in ROOFS if r in ceilings and any(r in c.intensities for c in large.calls)]
    drawn = [large, *smaller[:1]]
    return Summary(card=card, ceilings=ceilings, tables=tables, drawn=drawn, roofs=roofs)


def _table(results: Results, calls: list[Summary]) -> Summary:
    """`busy` and `warp_time` have the notable percentages of each call's longest launch."""
    busy = pd.DataFrame([call.longest.busy for call in calls])
    times = pd.DataFrame([call.longest.warp_time for call in calls])
    units = [u for u in busy if busy[u].max() >= NOTABLE_PERCENT or u in pipes.MAIN_UNITS]
    titles = {key: unit.title.removeprefix("the ") for key, unit in pipes.UNITS.items()}
    notable = [state for state in times if times[state].max() >= NOTABLE_PERCENT]
    states = sorted(notable, key=lambda state: (state != READY, -times[state].sum(), state))
    table = Summary(calls=calls, shape=calls[0].shape, warp_time=times[states])
    table.busy = busy[units].rename(columns=titles)
    table.rungs = [call.longest for call in calls if call.kernel in results.rungs]
    table.limits = Counter(each.limit for each in table.rungs if each.limit).most_common()
    table.levels = [level for level in LEVEL_BYTES if any(level in call.loads for call in calls)]
    return table


def _call(results: Results, profile: Profile) -> Summary:
    (m, n, k), flops, call = profile.shape, profile.shape.flops, Summary(**vars(profile))
    unseen = UNSEEN_ON_TENSOR_CORES if results.kernels[call.kernel].tensor_products else ()
    # By ncu's clock, as its bytes are. It is not the benchmark's rate.
    nanoseconds = profile.total(metrics.DURATION)
    call.gflops = flops / nanoseconds if nanoseconds else None
    call.intensities = {  # FLOP a byte
        name: flops / (count * roof.bytes_each)
        for name, roof in ROOFS.items()
        if nanoseconds and name not in unseen and (count := profile.total(roof.metric))
    }
    seen = (level for level in LEVEL_BYTES if level not in unseen)
    call.loads = {level: values for level in seen if (values := profile.loads(level)) is not None}

    # ncu empties the caches before each launch. A later one reads again what L2 would hold.
    predicted: dict[Level, float] = {"dram": k / m + k / n} if len(profile.launches) == 1 else {}
    if ran := kernel_as_run(results, profile):
        predicted |= ran.predicted_loads(profile.shape)
    call.predicted = {level: predicted[level] for level in call.loads if level in predicted}
    call.surprises = [x for x, due in call.predicted.items() if not _is_near(call.loads[x], due)]
    return call


def kernel_as_run(results: Results, profile: Profile) -> Kernel | None:
    """With the card's tuned parameters, and the tile configuration that ran this shape."""
    kernel = None if profile.stale else results.tuned[profile.card.gpu][profile.kernel]
    if not kernel or not kernel.configurations:
        return kernel
    # The timing's own word for it, since working out the choice again would run the launcher.
    key = profile.card, profile.kernel, profile.shape, False
    choices = (
        r.choice for r in ok(timings(results)) if (r.card, r.kernel, r.shape, r.stale) == key
    )
    return kernel.winners.get(profile.shape) or kernel.configurations.get(next(choices, ""))


def _is_near(measured: float, predicted: float) -> bool:
    return 1 / AS_PREDICTED <= measured / predicted <= AS_PREDICTED if predicted else measured < 1
