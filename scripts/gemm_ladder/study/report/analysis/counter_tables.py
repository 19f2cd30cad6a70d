"""Every kernel's counters side by side, on one card at one size: what the figures of them show."""

from functools import lru_cache
from typing import Any

import pandas as pd

from gemm_ladder.core.describe.descriptions import Level
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.sizes import by_work
from gemm_ladder.study.diagnose import metrics, pipes, warps
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis import Summary
from gemm_ladder.study.report.analysis.diagnoses import LEVEL_BYTES, READY, Profile, profiles_on
from gemm_ladder.study.report.analysis.speed import any_stale, timed_rows, verdict
from gemm_ladder.study.report.results import CardInfo, Results

AS_PREDICTED = 1.25  # a factor either way; edges, prologues and epilogues stay inside it
NOTABLE_PERCENT = 10  # a unit or a stall that no kernel takes this far gets no column
LEVEL_TITLES = {"shared": "shared memory", "global": "global memory", "l2": "L2", "dram": "DRAM"}
TILED_LEVELS: tuple[Level, ...] = ("shared", "global", "l2")
# Bulk copies and the tensor cores' own reads are no load instructions, which is what these count.
UNSEEN_ON_TENSOR_CORES = ("shared", "global")

# By the ceiling's name. A wavefront is one pass over the 128 bytes that L1 and shared memory serve
# at a time, however few of them are wanted, so conflicts and scattered loads count at their cost.
L1_WAVEFRONTS = "l1tex__data_pipe_lsu_wavefronts.sum"
ROOFS = {
    "shared": Summary(title="L1 and shared memory", metric=L1_WAVEFRONTS, bytes_each=128),
    "l2": Summary(title="L2", metric=LEVEL_BYTES["l2"], bytes_each=1),
    "dram": Summary(title="DRAM", metric="dram__bytes.sum", bytes_each=1),
}


def findings(results: Results) -> dict[str, Any]:
    return {
        "profiled_cards": counter_tables(results),
        "roof_titles": {name: roof.title for name, roof in ROOFS.items()},
        "level_titles": LEVEL_TITLES,
        "unit_titles": {name: unit.title for name, unit in pipes.UNITS.items()},
        "stall_words": warps.WAITS,
        "full_percent": pipes.FULL_PERCENT,
        "as_predicted": AS_PREDICTED,
    }


def explained_kernels(results: Results) -> dict[str, Kernel]:
    """`auto` only repeats another kernel, and an inexact one is shown only beside its error."""
    return {n: k for n, k in results.kernels.items() if not (k.offered or k.description.inexact)}


def kernel_as_run(results: Results, profile: Profile) -> Kernel | None:
    """With the card's tuned parameters, and the tile configuration that ran this shape."""
    kernel = None if profile.stale else results.tuned[profile.gpu][profile.kernel]
    if not kernel or not kernel.configurations:
        return kernel
    # The timing's own word for it, since working out the choice again would run the launcher.
    key = profile.gpu, profile.kernel, profile.shape, False
    choices = (r.choice for r in timed_rows(results) if (r.gpu, r.kernel, r.shape, r.stale) == key)
    return kernel.winners.get(profile.shape) or kernel.configurations.get(next(choices, ""))


@lru_cache(maxsize=4)
def counter_tables(results: Results) -> list[Summary]:
    """For each card that has profiles, the leading one first."""
    return [found for card in results.shown if (found := _of_card(results, card))]


def _of_card(results: Results, card: CardInfo) -> Summary | None:
    rows, kernels = results.ceilings(card), explained_kernels(results)
    found = Summary(card=card, has_stale_ceilings=any_stale(rows.values()))
    found.ceilings = {name: row.value for name, row in rows.items()}
    every = [_call(results, found, p) for p in profiles_on(results, card) if p.kernel in kernels]
    if not (by_shape := grouped(every, lambda call: call.profile.shape)):
        return None
    found.tables = [_table(shape, by_shape[shape]) for shape in sorted(by_shape, key=by_work)]

    # Figures draw the largest and the smallest of the shapes that most kernels were profiled at.
    most = max(map(len, by_shape.values()))
    *smaller, found.large = (table for table in found.tables if 2 * len(table.calls) > most)
    found.small, found.drawn = next(iter(smaller), None), [found.large, *smaller[:1]]
    calls = found.calls = [call for table in found.drawn for call in table.calls]
    found.unseen = [call for call in found.large.calls if call.unseen]
    found.roofs = [name for name in ROOFS if any(name in call.intensities for call in calls)]
    found.levels = [x for x in LEVEL_BYTES if any(x in call.traffic for call in calls)]

    busy = pd.DataFrame([call.busy for call in calls]).max()
    notable = {u for u, most in busy.items() if most >= NOTABLE_PERCENT or u in pipes.MAIN_UNITS}
    found.units = [unit for unit in pipes.UNITS if unit in notable]
    times = pd.DataFrame([call.warp_time for call in calls])
    states = (str(state) for state, most in times.max().items() if most >= NOTABLE_PERCENT)
    found.states = sorted(states, key=lambda s: (s != READY, -times[s].sum(), s))
    return found


def _call(results: Results, on: Summary, profile: Profile) -> Summary:
    (m, n, k), flops, ceilings = profile.shape, profile.shape.flops, on.ceilings
    call = Summary(profile=profile, card=on.card, kernel=profile.kernel, stale=profile.stale)
    call.busy, call.warp_time = profile.longest.busy, profile.longest.warp_time
    call.unseen = UNSEEN_ON_TENSOR_CORES if results.kernels[call.kernel].tensor_products else ()
    # By ncu's clock, as its bytes are. It is not the benchmark's rate.
    nanoseconds = profile.total(metrics.DURATION)
    call.gflops = flops / nanoseconds if nanoseconds else None

    call.intensities, call.roof_percents = {}, {}  # FLOP a byte, and the share of the bandwidth
    for name, roof in ROOFS.items():
        count = profile.total(roof.metric)
        if count and call.gflops and name in ceilings and name not in call.unseen:
            call.intensities[name] = flops / (count * roof.bytes_each)
            call.roof_percents[name] = 100 * call.gflops / call.intensities[name] / ceilings[name]

    # ncu empties the caches before each launch. A later one reads again what L2 would hold.
    predicted: dict[Level, float] = {"dram": k / m + k / n} if len(profile.launches) == 1 else {}
    if ran := kernel_as_run(results, profile):
        predicted |= ran.predicted_loads(profile.shape)
    call.traffic = {
        level: Summary(call=call, level=level, measured=floats, predicted=predicted.get(level))
        for level in LEVEL_BYTES
        if level not in call.unseen and (floats := profile.loads(level)) is not None
    }
    return call


def _table(shape: Shape, calls: list[Summary]) -> Summary:
    def nearest_to(roof: str) -> Summary | None:
        placed = (call for call in calls if roof in call.roof_percents)
        return max(placed, key=lambda call: call.roof_percents[roof], default=None)

    judged = (call for call in calls if call.profile.longest.limit is not None)
    sampled = (call for call in calls if call.warp_time)
    predictions = [t for call in calls for t in call.traffic.values() if t.predicted is not None]
    return Summary(
        shape=shape,
        calls=calls,
        at_roof=lambda roof: [
            c for c in calls if c.roof_percents.get(roof, 0) >= pipes.FULL_PERCENT
        ],
        nearest_to=nearest_to,
        by_full_unit=grouped(judged, lambda call: call.profile.longest.limit),  # "" for none
        by_top_state=grouped(sampled, lambda call: max(call.warp_time, key=call.warp_time.get)),
        spans={level: span for level in TILED_LEVELS if (span := _span(calls, level))},
        predictions=predictions,
        surprises=[each for each in predictions if not _is_near(each.measured, each.predicted)],
    )


def _span(calls: list[Summary], level: Level) -> list[tuple[float, list[Summary]]]:
    """The most and the fewest loads, and all who tie for each, if the kernels differ."""
    used = [t for call in calls if (t := call.traffic.get(level)) and t.measured >= 1]
    most, fewest = (pick((each.measured for each in used), default=0) for pick in (max, min))
    ends = (most, fewest) if most > AS_PREDICTED * fewest else ()
    return [(end, [t.call for t in used if verdict(t.measured / end) == "level"]) for end in ends]


def _is_near(measured: float, predicted: float) -> bool:
    return 1 / AS_PREDICTED <= measured / predicted <= AS_PREDICTED if predicted else measured < 1
