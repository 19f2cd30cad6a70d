"""Faults in how a kernel reaches global, shared and local memory."""

from gemm_ladder.study.diagnose import metrics
from gemm_ladder.study.diagnose.findings import Finding, Kind, NotJudged, Outcome, Passed
from gemm_ladder.study.diagnose.metrics import Counters
from gemm_ladder.study.diagnose.pipes import FULL_PERCENT, percentages
from gemm_ladder.study.diagnose.warps import stall_cycles

# Sectors of 32 bytes in a warp's coalesced load, with one more for a start inside a sector.
SECTORS_FOR_FLOAT = 4 + 1
SECTORS_FOR_FLOAT4 = 16 + 1
L1_CYCLES_FOR_FLOAT4 = 4 + 1

WASTED_SECTORS = 0.45  # of all: a stride of two words wastes half
CONFLICTS = 1 / 3  # of the loads' or the stores' wavefronts: a two-way conflict makes half
CONFLICTS_OVERALL = 0.1  # of all wavefronts
# Sectors or wavefronts for each executed instruction. Less is a prologue's or an epilogue's.
WORTH_MENDING = 0.02

COALESCE = "Let neighbouring threads take neighbouring addresses: threadIdx.x along a row."
UNSPILL = "Keep fewer values a thread, loosen __launch_bounds__, and unroll the loops over arrays."
SWIZZLE = "Pad or swizzle the tile's rows, or have neighbouring threads take neighbouring words."


def _is_negligible(waste: float, counters: Counters) -> bool:
    return waste < WORTH_MENDING * counters.get(metrics.INSTRUCTIONS, 0)


def coalescing(counters: Counters) -> Outcome:
    if not counters.keys() >= set(metrics.GLOBAL_SECTORS):
        return _coalescing_by_request(counters)
    actual, ideal = (counters[metric] for metric in metrics.GLOBAL_SECTORS)
    if not actual:
        return Passed("No thread loads from or stores to global memory itself.")
    wasted = max(actual - ideal, 0)
    figure = f"{wasted / actual:.0%} of the global sectors are waste, against the best pattern"
    if wasted / actual < WASTED_SECTORS:
        return Passed(f"{figure}.")
    if _is_negligible(wasted, counters):
        return Passed(f"{figure}, but they are too few to matter.")
    loaded = counters.get(metrics.LOAD_SECTORS, 0)
    if actual / 2 < loaded <= SECTORS_FOR_FLOAT * counters.get(metrics.LOAD_REQUESTS, 0):
        return _coalescing_by_request(counters)  # mostly loads, and those as compact as floats get
    return Finding(Kind.UNCOALESCED, f"Global accesses are uncoalesced: {figure}.", COALESCE)


def _coalescing_by_request(counters: Counters) -> Outcome:
    """Without the loads' width, 16 sectors may be a strided float or a perfect float4."""
    requests, sectors = counters.get(metrics.LOAD_REQUESTS), counters.get(metrics.LOAD_SECTORS)
    if requests is None or sectors is None:
        return NotJudged(metrics.GLOBAL_SECTORS)
    if not requests:
        return Passed("No thread loads from global memory itself.")
    figure = f"load touches {sectors / requests:.1f} sectors"
    if sectors / requests <= SECTORS_FOR_FLOAT:
        return Passed(f"A global {figure}.")
    if _is_negligible(sectors, counters):
        return Passed(f"A global {figure}, but there are too few to matter.")
    if sectors / requests > SECTORS_FOR_FLOAT4:
        why = "more than even float4 needs"
    elif _loads_clog_l1(counters):
        why = "and such loads fill L1 and the queue before it"
    else:
        why = "which is right for wide loads, and the width is not given"
        return NotJudged(metrics.GLOBAL_SECTORS, f"A global {figure}, {why}.")
    return Finding(Kind.UNCOALESCED, f"Global loads are uncoalesced: a {figure}, {why}.", COALESCE)


def _loads_clog_l1(counters: Counters) -> bool:
    busy, top_stall = percentages(counters), next(iter(stall_cycles(counters)), None)
    # L1 spends a cycle on each cache line of a load, and the pipe one on the whole load.
    is_scattered = busy.get("l1", 0) > L1_CYCLES_FOR_FLOAT4 * busy.get("lsu", 0)
    return is_scattered and busy["l1"] >= FULL_PERCENT and top_stall == "lg_throttle"


def bank_conflicts(counters: Counters) -> Outcome:
    if not (traffic := _shared_traffic(counters)):
        names = metrics.SHARED_ACCESSES.conflicts, metrics.SHARED_LOADS.conflicts
        if {counters[name] for name in names if name in counters} == {0}:
            return Passed("Shared memory has no conflicts.")
        return NotJudged((*metrics.SHARED_LOADS, *metrics.SHARED_STORES))
    if not (total := sum(wavefronts for wavefronts, _ in traffic.values())):
        return Passed("Shared memory is not used.")
    shares = {what: extra / count for what, (count, extra) in traffic.items() if count}
    figures = " and ".join(f"{share:.0%} of its {what}'" for what, share in shares.items())
    if not (bad := [what for what, share in shares.items() if share >= CONFLICTS]):
        return Passed(f"In shared memory, {figures} wavefronts are repeats.")
    wasted = sum(traffic[what][1] for what in bad)
    if wasted < CONFLICTS_OVERALL * total or _is_negligible(wasted, counters):
        return Passed(f"In shared memory, {figures} wavefronts are repeats, too few to matter.")
    summary = f"Shared memory has bank conflicts: they cause {figures} wavefronts."
    return Finding(Kind.BANK_CONFLICTS, summary, SWIZZLE, " and ".join(bad))


def _shared_traffic(counters: Counters) -> dict[str, tuple[float, float]]:
    """Wavefronts and those of them that conflicts cause, from the finest counters at hand."""

    def of(**pairs: tuple[str, str]) -> dict[str, tuple[float, float]]:
        given = (what for what, pair in pairs.items() if counters.keys() >= set(pair))
        return {what: (counters[pairs[what][0]], counters[pairs[what][1]]) for what in given}

    counted = of(loads=metrics.SHARED_LOADS, stores=metrics.SHARED_STORES)
    if counted := counted or of(accesses=metrics.SHARED_ACCESSES):
        return counted
    modelled = of(accesses=metrics.SHARED_WAVEFRONTS)
    return {what: (actual, max(actual - ideal, 0)) for what, (actual, ideal) in modelled.items()}


def spills(counters: Counters) -> Outcome:
    if (sectors := counters.get(metrics.LOCAL_SECTORS)) is None:
        return NotJudged((metrics.LOCAL_SECTORS, metrics.INSTRUCTIONS))
    if not sectors:
        return Passed("Nothing is loaded from local memory.")
    if not (instructions := counters.get(metrics.INSTRUCTIONS)):
        why = f"{sectors:,.0f} sectors come from local memory, with no total to weigh them against."
        return NotJudged([metrics.INSTRUCTIONS], why)
    rate = 1000 * sectors / instructions
    figure = f"{rate:,.1f} sectors come from local memory for every 1,000 instructions"
    if _is_negligible(sectors, counters):
        return Passed(f"{figure}, too few to matter.")
    summary = f"Registers spill, or an array is indexed at run time: {figure}."
    return Finding(Kind.SPILLS, summary, UNSPILL)
