"""Which unit of the GPU is full."""

from typing import NamedTuple

from gemm_ladder.study.diagnose import metrics
from gemm_ladder.study.diagnose.findings import Counters, Finding, Kind, Outcome, cite, lacking

FULL_PERCENT = 70
TIE_POINTS = 2  # L1's figure includes the load/store pipe's, so the two often tie
UNEXPLAINED_POINTS = 10  # by which a headline may top every unit that the profile names
MOSTLY_FMA = 0.75  # of the issue slots in use
SHORT_NANOSECONDS = 10_000  # starting and draining take most of such a launch


class Unit(NamedTuple):
    title: str
    metrics: tuple[str, ...]  # the first that a profile has counts
    headline: str
    advice: str


# Of two that tie, the earlier is named.
UNITS = {
    "tensor": Unit(
        "the tensor pipe",
        (metrics.TENSOR_ON_ADA, metrics.TENSOR),
        metrics.SM_HEADLINE,
        "Close the pauses between stages and tiles. On Hopper use wgmma, since mma.sync gets "
        "less from each busy cycle.",
    ),
    "fma": Unit(
        "the FMA pipe",
        (metrics.FMA,),
        metrics.SM_HEADLINE,
        "Trim the instructions that are not multiply-adds; beyond that, only tensor cores help.",
    ),
    "fp64": Unit(
        "the FP64 pipe",
        (metrics.FP64,),
        metrics.SM_HEADLINE,
        "If float would do, look for double constants and functions.",
    ),
    "lsu": Unit(
        "the load/store pipe",
        (metrics.LSU, metrics.MEMORY_PIPES),
        metrics.SM_HEADLINE,
        "Issue fewer loads: compute several results a thread, and load 16 bytes at a time.",
    ),
    "alu": Unit(
        "the integer pipe",
        (metrics.ALU,),
        metrics.SM_HEADLINE,
        "Move index arithmetic and bounds checks out of the inner loop.",
    ),
    "l1": Unit(
        "L1 and shared memory",
        (metrics.L1, metrics.L1_WHILE_ACTIVE),
        metrics.MEMORY_HEADLINE,
        "Use each loaded value for more results, with a larger tile of them in registers.",
    ),
    "l2": Unit(
        "L2",
        (metrics.L2,),
        metrics.MEMORY_HEADLINE,
        "Give each block a larger tile, so that it fetches less for each result.",
    ),
    "dram": Unit(
        "DRAM",
        (metrics.DRAM, metrics.DRAM_IN_SECTIONS),
        metrics.MEMORY_HEADLINE,
        "Move fewer bytes: reuse them in larger tiles, or fuse this launch with its neighbour.",
    ),
    "issue": Unit(
        "instruction issue",
        (metrics.ISSUE,),
        metrics.SM_HEADLINE,
        "Execute fewer instructions: unroll, load wider, and simplify the indexing.",
    ),
}
HEADLINES = {"SM": metrics.SM_HEADLINE, "memory": metrics.MEMORY_HEADLINE}
MAIN_UNITS = ("fma", "lsu", "l1", "l2", "dram")


def percentages(counters: Counters) -> dict[str, float]:
    """How busy each unit is that the profile has a figure for."""
    found = {}
    for name, unit in UNITS.items():
        if metric := next(iter(cite(counters, *unit.metrics)), None):
            # A share of the active cycles overstates a unit whose SM was often idle.
            cap = counters.get(unit.headline) if metric.endswith("_active") else None
            found[name] = counters[metric] if cap is None else min(counters[metric], cap)
    return found


def is_short(counters: Counters) -> bool:
    return counters.get(metrics.DURATION, SHORT_NANOSECONDS) < SHORT_NANOSECONDS


def has_a_full_unit(counters: Counters) -> bool | None:
    """None if the profile covers too few units to tell."""
    busy, headlines = percentages(counters), cite(counters, *HEADLINES.values())
    if any(percent >= FULL_PERCENT for percent in (*busy.values(), *headlines.values())):
        return True
    sees_sm = metrics.SM_HEADLINE in headlines or {"fma", "lsu"} <= busy.keys()
    sees_memory = metrics.MEMORY_HEADLINE in headlines or {"l1", "l2", "dram"} <= busy.keys()
    return False if sees_sm and sees_memory else None


def pipe_use(counters: Counters) -> Outcome:
    busy, is_full = percentages(counters), has_a_full_unit(counters)
    needs = [UNITS[name].metrics[0] for name in MAIN_UNITS if name not in busy]
    top = max(busy.values(), default=0)
    for title, metric in HEADLINES.items():
        headline = counters.get(metric, 0)
        if headline >= FULL_PERCENT and (top < FULL_PERCENT or top < headline - UNEXPLAINED_POINTS):
            summary = (
                f"The {title} throughput is {headline:.1f}%, but from which unit is not given."
            )
            advice = "Profile again with the units' own counters, to learn which one is full."
            return Finding(Kind.BOUND, summary, cite(counters, metric), advice, "unknown")
    if is_full is None or not busy:
        return lacking(counters, *needs)

    name = next(name for name, percent in busy.items() if percent >= top - TIE_POINTS)
    figure = f"{UNITS[name].title}, at {busy[name]:.1f}% of its peak"
    if name == "issue" and "fma" in busy and busy["fma"] >= MOSTLY_FMA * top:
        name = "fma"
        figure = f"arithmetic: issue is at {top:.1f}% and the FMA pipe at {busy[name]:.1f}%"
    dram = f" DRAM is at {busy['dram']:.3g}%." if "dram" in busy and name != "dram" else ""
    evidence = cite(counters, *(m for unit in UNITS.values() for m in unit.metrics))
    evidence |= cite(counters, *HEADLINES.values())
    if is_full:
        return Finding(Kind.BOUND, f"Bound by {figure}.{dram}", evidence, UNITS[name].advice, name)
    advice = (
        "The launch is too short to fill any: give it more work, or merge it with another."
        if is_short(counters)
        else "Hide latency: fetch the next data while computing, or keep more warps in flight."
    )
    summary = f"No unit is full. The busiest is {figure}.{dram}"
    return Finding(Kind.NO_UNIT_FULL, summary, evidence, advice, name)
