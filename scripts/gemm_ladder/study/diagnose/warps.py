"""Whether the SMs have enough warps, and what those wait for."""

import math

from gemm_ladder.study.diagnose import metrics
from gemm_ladder.study.diagnose.findings import Finding, Kind, NotJudged, Outcome, Passed
from gemm_ladder.study.diagnose.metrics import Counters
from gemm_ladder.study.diagnose.pipes import HEADLINES, has_a_full_unit, is_short, percentages

LOW_OCCUPANCY_PERCENT = 35
ON_TENSOR_CORES_PERCENT = 20
WELL_FILLED = 0.8  # of the places for blocks, over all waves
READY = ("selected", "not_selected")  # ncu lists them as stalls, but such a warp can run

WAITS = {
    "lg_throttle": "for room in the queue of global loads and stores",
    "long_scoreboard": "for data from global or local memory",
    "mio_throttle": "for room in the queue of shared-memory accesses",
    "short_scoreboard": "for data from shared memory",
    "barrier": "for other warps at a barrier",
    "math_pipe_throttle": "for a busy arithmetic pipe",
    "wait": "for the result of an earlier instruction",
    "no_instruction": "for instructions to be fetched",
    "tex_throttle": "for room in the texture queue, which GeForce cards also use for FP64",
    "gmma": "for the tensor cores",
}
LESS_WAITING = {
    "lg_throttle": "Make fewer and wider global accesses, and keep reused values in shared memory.",
    "long_scoreboard": "Start loads earlier: fetch the next tile while computing on this one.",
    "mio_throttle": "Read shared memory less often and 16 bytes at a time, and reuse values in "
    "registers.",
    "short_scoreboard": "Remove any bank conflicts, and load the next values into registers a step "
    "ahead.",
    "barrier": "Unless those warps wait by design, do more between barriers or use a second "
    "buffer.",
    "math_pipe_throttle": "Do less of that arithmetic, or move some of it to another pipe.",
    "wait": "Give each thread independent sums to interleave, and unroll.",
    "no_instruction": "In a long launch, unroll less, so that the loop fits the instruction cache.",
    "tex_throttle": "Make fewer texture accesses, and look for unintended doubles.",
    "gmma": "Keep one product in flight while preparing the next.",
}
MORE_BLOCKS = {
    "registers": "Use fewer registers: a smaller tile a thread, or __launch_bounds__.",
    "shared memory": "Use less shared memory a block: smaller tiles, or fewer stages.",
    "threads": "More warps would fit, so some end early: even out their work.",
    "the cap on blocks": "Put more threads in a block.",
    "": "Fit more blocks on an SM, with fewer registers or less shared memory.",
}


def stall_cycles(counters: Counters) -> dict[str, float]:
    """Cycles that a warp spends in each state for each instruction, the longest first."""
    cycles = {reason: counters[m] for reason, m in metrics.STALLS.items() if m in counters}
    return dict(sorted(cycles.items(), key=lambda item: -item[1]))


def stalls(counters: Counters) -> Outcome:
    cycles, every = stall_cycles(counters), [metrics.STALLS[r] for r in WAITS if r != "gmma"]
    if not any(cycles.values()):
        return NotJudged([*map(metrics.STALLS.__getitem__, READY), *every])
    is_complete = "selected" in cycles and len(cycles) >= len(WAITS)
    if not is_complete and metrics.CYCLES_PER_INSTRUCTION not in counters:
        why = "The profile has only some of the stall reasons, and not their total."
        return NotJudged([metrics.CYCLES_PER_INSTRUCTION], why)
    total = max(sum(cycles.values()), counters.get(metrics.CYCLES_PER_INSTRUCTION, 0))
    reason = next((reason for reason in cycles if reason not in READY), "")
    ready, waiting = sum(cycles.get(each, 0) for each in READY), cycles.get(reason, 0)
    if not is_complete and total - sum(cycles.values()) > max(ready, waiting):
        return NotJudged(every, "Most of the waiting has reasons that the profile leaves out.")
    if ready >= waiting:
        summary = f"Warps are ready to run {ready / total:.0%} of the time, above any one stall."
        return Passed(summary)
    waits = WAITS.get(reason, "for another reason")
    advice = LESS_WAITING.get(reason, "Find the instruction on the Source page of ncu.")
    summary = f"Warps spend {waiting / total:.0%} of their time waiting {waits} ({reason})."
    return Finding(Kind.STALL, summary, advice, reason)


def occupancy(counters: Counters) -> Outcome:
    if (percent := counters.get(metrics.OCCUPANCY)) is None:
        return NotJudged([metrics.OCCUPANCY, *metrics.BLOCK_LIMITS.values()])
    limit = " and ".join(limiters := _limiters(counters))
    figure = f"Occupancy is {percent:.1f}%" + (f", limited by {limit}" if limit else "")
    if percent >= LOW_OCCUPANCY_PERCENT:
        return Passed(f"{figure}.")
    if is_full := has_a_full_unit(counters):
        return Passed(f"{figure}: enough, since a unit is full.")
    if is_short(counters) or counters.get(metrics.WAVES, 1) < WELL_FILLED:
        return Passed(f"{figure}, but the launch is too small for that to be the limit.")
    if is_full is None:
        why = f"{figure}, which is a fault only if no unit is full."
        return NotJudged([*HEADLINES.values()], why)
    advice = " ".join(MORE_BLOCKS[limiter] for limiter in limiters or [""])
    if percentages(counters).get("tensor", 0) >= ON_TENSOR_CORES_PERCENT:
        advice = "Tensor cores need those large tiles: hide the latency with copies that run ahead."
    summary = f"{figure}, and so few warps keep no unit full."
    return Finding(Kind.LOW_OCCUPANCY, summary, advice, limit)


def _limiters(counters: Counters) -> dict[str, float]:
    """What allows an SM the fewest blocks, with their number."""
    if not counters.keys() >= set(metrics.BLOCK_LIMITS.values()):
        return {}
    blocks = {limiter: counters[metric] for limiter, metric in metrics.BLOCK_LIMITS.items()}
    fewest = {limiter: count for limiter, count in blocks.items() if count == min(blocks.values())}
    # A full SM has nothing to mend.
    return {"threads": fewest["threads"]} if "threads" in fewest else fewest


def waves(counters: Counters) -> Outcome:
    if (count := counters.get(metrics.WAVES)) is None:
        return NotJudged([metrics.WAVES])
    filled = count / max(math.ceil(count), 1)
    empty = f"{1 - filled:.0%} of the block slots empty"
    figure = f"The grid makes {count:,.2f} waves, which leaves {empty}"
    # Or a reader would take the empty slots for idle SMs.
    if count < 1 and (room := min(_limiters(counters).values(), default=0)):
        figure += f" (an SM has room for {room:.0f}, and gets {count * room:.1f})"
    if filled >= WELL_FILLED:
        return Passed(f"{figure}.")
    if has_a_full_unit(counters):
        return Passed(f"{figure}: enough, since a unit is full.")
    whole = "Choose tiles that make nearly whole waves, or let each block loop over tiles."
    advice = whole if count >= 1 else "Make more blocks: smaller tiles, or split-K."
    return Finding(Kind.PARTIAL_WAVE, f"{figure}.", advice)
