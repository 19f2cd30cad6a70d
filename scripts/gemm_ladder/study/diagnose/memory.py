"""Faults in how a kernel reaches global, shared and local memory."""

from gemm_ladder.study.diagnose import metrics
from gemm_ladder.study.diagnose.findings import Finding, Kind, Outcome, Passed, cite, lacking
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


def _is_negligible(waste: float, counters: Counters) -> bool:
    return waste < WORTH_MENDING * counters.get(metrics.INSTRUCTIONS, 0)


def coalescing(counters: Counters) -> Outcome:
    if all(metric in counters for metric in metrics.GLOBAL_SECTORS):
        return _coalescing_by_ideal(counters)
    if metrics.LOAD_REQUESTS in counters and metrics.LOAD_SECTORS in counters:
        return _coalescing_by_request(counters)
    return lacking(counters, *metrics.GLOBAL_SECTORS)


def _coalescing_by_ideal(counters: Counters) -> Outcome:
    actual, ideal = (counters[metric] for metric in metrics.GLOBAL_SECTORS)
    evidence = cite(counters, *metrics.GLOBAL_SECTORS, metrics.INSTRUCTIONS)
    if not actual:
        return Passed("No thread loads from or stores to global memory itself.", evidence)
    wasted = max(actual - ideal, 0)
    figure = f"{wasted / actual:.0%} of the global sectors are waste, against the best pattern"
    if wasted / actual < WASTED_SECTORS:
        return Passed(f"{figure}.", evidence)
    if _is_negligible(wasted, counters):
        return Passed(f"{figure}, but they are too few to matter.", evidence)
    loaded = counters.get(metrics.LOAD_SECTORS, 0)
    if actual / 2 < loaded <= SECTORS_FOR_FLOAT * counters.get(metrics.LOAD_REQUESTS, 0):
        return _coalescing_by_request(counters)  # mostly loads, and those as compact as floats get
    summary = f"Global accesses are uncoalesced: {figure}."
    return Finding(Kind.UNCOALESCED, summary, evidence, COALESCE)


def _coalescing_by_request(counters: Counters) -> Outcome:
    """Without the loads' width, 16 sectors may be a strided float or a perfect float4."""
    requests, sectors = counters[metrics.LOAD_REQUESTS], counters[metrics.LOAD_SECTORS]
    evidence = cite(counters, metrics.LOAD_REQUESTS, metrics.LOAD_SECTORS, metrics.INSTRUCTIONS)
    if not requests:
        return Passed("No thread loads from global memory itself.", evidence)
    each = sectors / requests
    figure = f"load touches {each:.1f} sectors"
    if each <= SECTORS_FOR_FLOAT:
        return Passed(f"A global {figure}.", evidence)
    if _is_negligible(sectors, counters):
        return Passed(f"A global {figure}, but there are too few to matter.", evidence)
    if each > SECTORS_FOR_FLOAT4:
        reason = "more than even float4 needs"
    elif _loads_clog_l1(counters):
        reason = "and such loads fill L1 and the queue before it"
        evidence |= cite(counters, metrics.L1, metrics.LSU, metrics.STALLS["lg_throttle"])
    else:
        why = f"A global {figure}, which is right for wide loads, and the width is not given."
        return lacking(counters, *metrics.GLOBAL_SECTORS, why=why)
    summary = f"Global loads are uncoalesced: a {figure}, {reason}."
    return Finding(Kind.UNCOALESCED, summary, evidence, COALESCE)


def _loads_clog_l1(counters: Counters) -> bool:
    busy = percentages(counters)
    l1 = busy.get("l1", 0)
    # L1 spends a cycle on each cache line of a load, and the pipe one on the whole load.
    is_scattered = l1 > L1_CYCLES_FOR_FLOAT4 * busy.get("lsu", 0)
    top_stall = next(iter(stall_cycles(counters)), None)
    return l1 >= FULL_PERCENT and is_scattered and top_stall == "lg_throttle"


def bank_conflicts(counters: Counters) -> Outcome:
    traffic, evidence = _shared_traffic(counters)
    if not traffic:
        zeros = cite(counters, metrics.SHARED_ACCESSES.conflicts, metrics.SHARED_LOADS.conflicts)
        if zeros and not any(zeros.values()):
            return Passed("Shared memory has no conflicts.", zeros)
        return lacking(counters, *metrics.SHARED_LOADS, *metrics.SHARED_STORES)
    total = sum(wavefronts for wavefronts, _ in traffic.values())
    if not total:
        return Passed("Shared memory is not used.", evidence)
    shares = {what: extra / count for what, (count, extra) in traffic.items() if count}
    figures = " and ".join(f"{share:.0%} of its {what}'" for what, share in shares.items())
    bad = [what for what, share in shares.items() if share >= CONFLICTS]
    wasted = sum(traffic[what][1] for what in bad)
    if not bad:
        return Passed(f"In shared memory, {figures} wavefronts are repeats.", evidence)
    if wasted < CONFLICTS_OVERALL * total or _is_negligible(wasted, counters):
        summary = f"In shared memory, {figures} wavefronts are repeats, too few to matter."
        return Passed(summary, evidence)
    return Finding(
        Kind.BANK_CONFLICTS,
        f"Shared memory has bank conflicts: they cause {figures} wavefronts.",
        evidence,
        "Pad or swizzle the tile's rows, or have neighbouring threads take neighbouring words.",
        " and ".join(bad),
    )


def _shared_traffic(counters: Counters) -> tuple[dict[str, tuple[float, float]], Counters]:
    """Wavefronts and those of them that conflicts cause, from the finest counters at hand."""
    apart = {"loads": metrics.SHARED_LOADS, "stores": metrics.SHARED_STORES}
    for pairs in (apart, {"accesses": metrics.SHARED_ACCESSES}):
        present = {what: p for what, p in pairs.items() if all(m in counters for m in p)}
        if present:
            cited = cite(counters, *(m for p in present.values() for m in p), metrics.INSTRUCTIONS)
            return {w: (counters[a], counters[b]) for w, (a, b) in present.items()}, cited
    if all(metric in counters for metric in metrics.SHARED_WAVEFRONTS):
        actual, ideal = (counters[metric] for metric in metrics.SHARED_WAVEFRONTS)
        cited = cite(counters, *metrics.SHARED_WAVEFRONTS, metrics.INSTRUCTIONS)
        return {"accesses": (actual, max(actual - ideal, 0))}, cited
    return {}, {}


def spills(counters: Counters) -> Outcome:
    sectors = counters.get(metrics.LOCAL_SECTORS)
    evidence = cite(counters, metrics.LOCAL_SECTORS, metrics.INSTRUCTIONS, metrics.REGISTERS)
    if sectors == 0:
        return Passed("Nothing is loaded from local memory.", evidence)
    if sectors is None:
        return lacking(counters, metrics.LOCAL_SECTORS, metrics.INSTRUCTIONS)
    if not counters.get(metrics.INSTRUCTIONS):
        why = f"{sectors:,.0f} sectors come from local memory, with no total to weigh them against."
        return lacking(counters, metrics.INSTRUCTIONS, why=why)
    rate = 1000 * sectors / counters[metrics.INSTRUCTIONS]
    figure = f"{rate:,.1f} sectors come from local memory for every 1,000 instructions"
    if _is_negligible(sectors, counters):
        return Passed(f"{figure}, too few to matter.", evidence)
    return Finding(
        Kind.SPILLS,
        f"Registers spill, or an array is indexed at run time: {figure}.",
        evidence,
        "Keep fewer values a thread, loosen __launch_bounds__, and unroll the loops over arrays.",
    )
