"""The explanation of each kernel: its speed, whether it met its aim, and what limits it now."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from gemm_ladder.core.describe.descriptions import Aim
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.study.diagnose import metrics
from gemm_ladder.study.diagnose.findings import Finding, Kind
from gemm_ladder.study.report.analysis import Summary
from gemm_ladder.study.report.analysis.counter_tables import explained_kernels, kernel_as_run
from gemm_ladder.study.report.analysis.diagnoses import Launch, Profile, profiles_on
from gemm_ladder.study.report.analysis.speed import NOISE, any_stale, measured
from gemm_ladder.study.report.results import CardInfo, Results

LEAST_POINTS = 1  # of a percentage: from 0.1% to 0.2% is no change worth a word
WARP = 32  # instructions are counted for whole warps
SHARED_LOAD_INSTRUCTIONS = "smsp__inst_executed_op_shared_ld.sum"


class Metric(NamedTuple):
    title: str
    read: Callable[[Profile], float | None]
    unit: str = ""
    should_rise: bool = False


def _instructions(title: str, counter: str) -> Metric:
    return Metric(f"{title} per result", lambda profile: profile.per_result(counter, WARP))


def _sectors_per_load(profile: Profile) -> float | None:
    sectors, requests = profile.total(metrics.LOAD_SECTORS), profile.total(metrics.LOAD_REQUESTS)
    return sectors / requests if requests and sectors is not None else None


def _repeats(profile: Profile) -> float | None:
    loads, stores = metrics.SHARED_LOADS, metrics.SHARED_STORES
    conflicts = profile.total(loads.conflicts, stores.conflicts)
    wavefronts = profile.total(loads.wavefronts, stores.wavefronts)
    return 100 * conflicts / wavefronts if wavefronts and conflicts is not None else None


def _load_waits(profile: Profile) -> float | None:
    shares = profile.longest.warp_time
    return shares.get("long_scoreboard", 0) + shares.get("barrier", 0) if shares else None


AIMS: dict[Aim, Metric] = {
    "sectors_per_load": Metric("Sectors per global load", _sectors_per_load),
    "shared_loads": Metric("Values from shared memory per result", lambda p: p.loads("shared")),
    "global_loads": Metric("Values from global memory per result", lambda p: p.loads("global")),
    "l2_loads": Metric("Values from L2 per result", lambda p: p.loads("l2")),
    "dram_loads": Metric("Values from DRAM per result", lambda p: p.loads("dram")),
    "global_load_instructions": _instructions("Global load instructions", metrics.LOAD_REQUESTS),
    "shared_load_instructions": _instructions("Shared load instructions", SHARED_LOAD_INSTRUCTIONS),
    "instructions": _instructions("Instructions", metrics.INSTRUCTIONS),
    "bank_conflicts": Metric(
        "Shared-memory wavefronts that repeat for a bank conflict", _repeats, "%"
    ),
    "load_waits": Metric("Time that warps wait for global loads or at a barrier", _load_waits, "%"),
    "occupancy": Metric(
        "Occupancy", lambda p: p.longest.counters.get(metrics.OCCUPANCY), "%", True
    ),
    "fma_pipe": Metric("Use of the FMA pipe", lambda p: p.longest.busy.get("fma"), "%", True),
    "tensor_pipe": Metric(
        "Use of the tensor pipe", lambda p: p.longest.busy.get("tensor"), "%", True
    ),
    "l2_pipe": Metric("Use of L2", lambda p: p.longest.busy.get("l2"), "%"),
}


def findings(results: Results) -> dict[str, Any]:
    return {"explanations": list(_explanations(results))}


def _explanations(results: Results) -> Iterator[Summary]:
    for name, kernel in explained_kernels(results).items():
        found = [each for card in results.shown if (each := _showing(results, card, kernel))]
        found.sort(key=lambda each: not each.speed)
        if found or name in results.rungs:
            yield Summary(
                kernel=kernel,
                lead=next(iter(found), None),
                # It may be another card: many machines forbid reading the counters.
                profiled=next((each for each in found if each.profile), None),
                departures=[d for other in found[1:] if (d := _departure(found[0], other))],
            )


def _showing(results: Results, card: CardInfo, kernel: Kernel) -> Summary | None:
    """A kernel on one card: at the card's headline size, or else at the largest that has it."""
    name, columns = kernel.name, []
    for each in (each for each in measured(results) if each.card is card):
        columns = [each.headline, *sorted(each.columns.values(), key=lambda c: -c.shape.flops)]
    column = next((c for c in columns if name in c.speeds or name in c.statuses), None)
    calls = {(each.kernel, each.shape): each for each in profiles_on(results, card)}
    own = [profile for profile in calls.values() if profile.kernel == name]  # from small to large
    if not (column or own):
        return None
    found = Summary(card=card, column=column, profiles=own, profile=own[-1] if own else None)
    found.speed, found.gain = column and column.speeds.get(name), column and column.gains.get(name)
    found.status = column.statuses.get(name, "") if column else ""  # why it has no time
    found.is_stale = any_stale((found.speed, found.profile))
    lower = results.rungs[: results.rungs.index(name)] if own and name in results.rungs else []
    below = next(filter(None, (calls.get((rung, own[-1].shape)) for rung in reversed(lower))), None)
    found.below, found.ran = below, {each.shape: kernel_as_run(results, each) for each in own}
    found.retiled = _retiled(kernel_as_run(results, below), found.ran[below.shape]) if below else []
    found.shifts = [_shift(aim, below, own[-1]) for aim in kernel.description.aims if own]
    found.only_when_small = _only_in(own[0].longest, own[-1].longest) if own else []
    return found


def _shift(aim: Aim, below: Profile | None, profile: Profile) -> Summary:
    """A figure that the kernel means to move, beside that of the rung below at the same shape."""
    metric, movement = AIMS[aim], None
    before, after = metric.read(below) if below else None, metric.read(profile)
    if before is not None and after is not None:
        least = max(NOISE * min(before, after), LEAST_POINTS if metric.unit else 0)
        way = "better" if (after > before) == metric.should_rise else "worse"
        movement = way if abs(after - before) > least else "unmoved"
    return Summary(aim=aim, metric=metric, before=before, after=after, movement=movement)


def _retiled(below: Kernel | None, kernel: Kernel | None) -> list[tuple[str, int, int]]:
    """The tile sizes that differ from the rung below, and so share the credit for a shift."""
    if not (below and kernel):
        return []
    before, after = below.description.parameters, kernel.description.parameters
    tiling = re.findall(r"\w+", " ".join(kernel.description.loads_per_result.values()))
    return [(n, before[n], x) for n, x in after.items() if n in tiling and before.get(n, x) != x]


def _only_in(small: Launch, large: Launch) -> list[Finding]:
    """What limits the one launch and not the other: its faults, if it has such."""
    known = {(each.kind, each.subject) for each in large.diagnosis.findings.values()}
    found = (each for each in small.diagnosis.findings.values() if each.kind != Kind.STALL)
    new = [each for each in found if (each.kind, each.subject) not in known]
    return [each for each in new if each.kind.is_fault] or new


def _departure(lead: Summary, other: Summary) -> Summary | None:
    """What another card says that the leading one does not."""

    def answers(launch: Launch) -> object:
        return [fault.kind for fault in launch.diagnosis.faults], launch.full_unit

    gain, profile = other.gain, other.profile
    if gain and lead.gain and gain.verdict == lead.gain.verdict:
        gain = None
    if profile and lead.profile and answers(profile.longest) == answers(lead.profile.longest):
        profile = None
    known = {shift.aim: shift.movement for shift in lead.shifts}
    shifts = [shift for shift in other.shifts if shift.movement not in (None, known.get(shift.aim))]
    differs = other.status or gain or shifts or profile
    return Summary(showing=other, gain=gain, shifts=shifts, profile=profile) if differs else None
