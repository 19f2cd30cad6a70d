"""Which unit of the GPU is full."""

from math import inf
from typing import NamedTuple

from gemm_ladder.study.diagnose import metrics
from gemm_ladder.study.diagnose.findings import Finding, Kind, NotJudged, Outcome
from gemm_ladder.study.diagnose.metrics import Counters

FULL_PERCENT = 70
TIE_POINTS = 2  # L1's figure includes the load/store pipe's, so the two often tie
UNEXPLAINED_POINTS = 10  # by which a headline may top every unit that the profile names
MOSTLY_FMA = 0.75  # of the issue slots in use
SHORT_NANOSECONDS = 10_000  # starting and draining take most of such a launch


class Unit(NamedTuple):
    title: str
    metrics: tuple[str, ...]  # the first that a profile has counts


# Of two that tie, the earlier is named.
UNITS = {
    "tensor": Unit("the tensor pipe", (metrics.TENSOR_ON_ADA, metrics.TENSOR)),
    "fma": Unit("the FMA pipe", (metrics.FMA,)),
    "fp64": Unit("the FP64 pipe", (metrics.FP64,)),
    "lsu": Unit("the load/store pipe", (metrics.LSU, metrics.MEMORY_PIPES)),
    "alu": Unit("the integer pipe", (metrics.ALU,)),
    "l1": Unit("L1 and shared memory", (metrics.L1, metrics.L1_WHILE_ACTIVE)),
    "l2": Unit("L2", (metrics.L2,)),
    "dram": Unit("DRAM", (metrics.DRAM, metrics.DRAM_IN_SECTIONS)),
    "issue": Unit("instruction issue", (metrics.ISSUE,)),
}
ADVICE = {
    "tensor": "Close the pauses between stages and tiles. On Hopper use wgmma, since mma.sync gets "
    "less from each busy cycle.",
    "fma": "Trim the instructions that are not multiply-adds; beyond that, only tensor cores help.",
    "fp64": "If float would do, look for double constants and functions.",
    "lsu": "Issue fewer loads: compute several results a thread, and load 16 bytes at a time.",
    "alu": "Move index arithmetic and bounds checks out of the inner loop.",
    "l1": "Use each loaded value for more results, with a larger tile of them in registers.",
    "l2": "Give each block a larger tile, so that it fetches less for each result.",
    "dram": "Move fewer bytes: reuse them in larger tiles, or fuse this launch with its neighbour.",
    "issue": "Execute fewer instructions: unroll, load wider, and simplify the indexing.",
}
# A share of the active cycles overstates a unit whose SM was often idle, so a headline caps it.
CAPS = {metrics.ISSUE: metrics.SM_HEADLINE, metrics.L1_WHILE_ACTIVE: metrics.MEMORY_HEADLINE}
HEADLINES = {"SM": metrics.SM_HEADLINE, "memory": metrics.MEMORY_HEADLINE}
MAIN_UNITS = ("fma", "lsu", "l1", "l2", "dram")


def percentages(counters: Counters) -> dict[str, float]:
    """How busy each unit is that the profile has a figure for."""
    found = {}
    for name, unit in UNITS.items():
        if metric := next((each for each in unit.metrics if each in counters), None):
            found[name] = min(counters[metric], counters.get(CAPS.get(metric, ""), inf))
    return found


def is_short(counters: Counters) -> bool:
    return counters.get(metrics.DURATION, SHORT_NANOSECONDS) < SHORT_NANOSECONDS


def has_a_full_unit(counters: Counters) -> bool | None:
    """None if the profile covers too few units to tell."""
    busy = percentages(counters)
    busy |= {title: counters[metric] for title, metric in HEADLINES.items() if metric in counters}
    if max(busy.values(), default=0) >= FULL_PERCENT:
        return True
    sees_sm = "SM" in busy or {"fma", "lsu"} <= busy.keys()
    sees_memory = "memory" in busy or {"l1", "l2", "dram"} <= busy.keys()
    return False if sees_sm and sees_memory else None


def pipe_use(counters: Counters) -> Outcome:
    busy, is_full = percentages(counters), has_a_full_unit(counters)
    top = max(busy.values(), default=0)
    for title, metric in HEADLINES.items():
        percent = counters.get(metric, 0)
        if percent >= FULL_PERCENT and (top < FULL_PERCENT or top < percent - UNEXPLAINED_POINTS):
            summary = f"The {title} throughput is {percent:.1f}%, but from which unit is not given."
            advice = "Profile again with the units' own counters, to learn which one is full."
            return Finding(Kind.BOUND, summary, advice, "unknown")
    if is_full is None or not busy:
        return NotJudged([UNITS[name].metrics[0] for name in MAIN_UNITS if name not in busy])

    name = next(name for name, percent in busy.items() if percent >= top - TIE_POINTS)
    figure = f"{UNITS[name].title}, at {busy[name]:.1f}% of its peak"
    if name == "issue" and "fma" in busy and busy["fma"] >= MOSTLY_FMA * top:
        name = "fma"
        figure = f"arithmetic: issue is at {top:.1f}% and the FMA pipe at {busy[name]:.1f}%"
    dram = f" DRAM is at {busy['dram']:.3g}%." if "dram" in busy and name != "dram" else ""
    if is_full:
        return Finding(Kind.BOUND, f"Bound by {figure}.{dram}", ADVICE[name], name)
    advice = "Hide latency: fetch the next data while computing, or keep more warps in flight."
    if is_short(counters):
        advice = "The launch is too short to fill any: give it more work, or merge it with another."
    summary = f"No unit is full. The busiest is {figure}.{dram}"
    return Finding(Kind.NO_UNIT_FULL, summary, advice, name)
