"""The evidence that profiles give on the claims."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from gemm_ladder.core.describe.kernels import BASELINE
from gemm_ladder.study.diagnose.pipes import FULL_PERCENT
from gemm_ladder.study.report.analysis import Summary
from gemm_ladder.study.report.analysis.comparisons import rows_at, study_kernels
from gemm_ladder.study.report.analysis.diagnoses import Profile, profiles_on
from gemm_ladder.study.report.analysis.speed import any_stale, verdict
from gemm_ladder.study.report.results import CardInfo, Results

LEAST_SIZE = 1024  # below it a launch is too short to fill any unit


def findings(results: Results) -> dict[str, Any]:
    return {"limits_by_card": {card.gpu: _limits(results, card) for card in results.shown}}


def _limits(results: Results, card: CardInfo) -> Summary | None:
    """How many rungs fill each unit, the commonest first, and the most of DRAM that any uses."""
    found = _largest(results, card, results.rungs)
    rungs = dict(Counter(filter(None, (each.longest.limit for each in found))).most_common())
    dram = (each.longest.busy.get("dram", math.nan) for each in found)
    return Summary(shape=found[0].shape, rungs=rungs, dram_percent=max(dram)) if rungs else None


def dram_uses(results: Results, cards: list[CardInfo]) -> Iterator[Summary]:
    for card in cards:
        found = [
            p for p in _largest(results, card, study_kernels(results)) if "dram" in p.longest.busy
        ]
        percents = {each.kernel: each.longest.busy["dram"] for each in found}
        bound = [each.kernel for each in found if each.longest.full_unit == "dram"]
        if found:
            yield Summary(
                kind="dram_use",
                card=card,
                shape=found[0].shape,
                percents=percents,
                busiest=max(percents, key=percents.__getitem__),
                bound=bound,
                stale=any_stale(found),
                supports=2 * len(bound) > len(percents),
            )


def sortings(results: Results, cards: list[CardInfo]) -> Iterator[Summary]:
    """Of the plain kernels, since tensor cores have another limit."""
    for card in cards:
        strict, lenient = [], []
        for profile in _largest(results, card, [*results.plain_rungs, BASELINE]):
            launch, row = profile.longest, rows_at(results, card, profile.shape).get(profile.kernel)
            if row and row.stale == profile.stale and "fma" in launch.busy:
                is_sound = not launch.diagnosis.faults
                # The pipe itself, since issue slots can also be filled by needless instructions.
                strict.append((row, is_sound and launch.busy["fma"] >= FULL_PERCENT))
                lenient.append((row, is_sound and launch.full_unit == "fma"))
        if found := _sorting(card, strict):
            other = found.lenient = _sorting(card, lenient)  # as in the diagnoses
            found.is_fragile = bool(found.supports and other and other.supports is False)
            yield found


def _sorting(card: CardInfo, at_the_limit: list[tuple[Any, bool]]) -> Summary | None:
    """Timings, sorted into two groups by the counters alone. Each starts with its slowest."""
    ranked = sorted(at_the_limit, key=lambda pair: pair[0].vs_baseline)
    limited, inefficient = ([row for row, at in ranked if at == side] for side in (True, False))
    if not (limited and inefficient):
        return None
    margin = limited[0].vs_baseline / inefficient[-1].vs_baseline
    widest = limited[-1].vs_baseline / inefficient[0].vs_baseline
    return Summary(
        kind="sorting",
        card=card,
        at_the_limit=limited,
        inefficient=inefficient,
        margin=margin,
        verdict=verdict(margin),
        stale=any_stale(limited + inefficient),
        supports=verdict(margin) != "slower" and (verdict(widest) == "faster" or None),
    )


def _largest(results: Results, card: CardInfo, kernels: list[str]) -> list[Profile]:
    """At the largest size that the card has profiled."""
    found = [
        p for p in profiles_on(results, card) if p.kernel in kernels and min(p.shape) >= LEAST_SIZE
    ]
    shape = max((profile.shape for profile in found), key=lambda each: each.flops, default=None)
    return [profile for profile in found if profile.shape == shape]
