"""Figures worked out from the counters of one call, in units that compare across kernels."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from gemm_ladder.core.describe.descriptions import Aim, Level
from gemm_ladder.study.diagnose import metrics, warps
from gemm_ladder.study.report.analysis.diagnoses import Profile

WARP = 32
READY = "ready"

# The first two count the distinct bytes of each warp's instruction, so a broadcast counts once.
LEVEL_BYTES: dict[Level, str] = {
    "shared": "sm__sass_data_bytes_mem_shared_op_ld.sum",
    "global": "sm__sass_data_bytes_mem_global.sum",
    "l2": "l1tex__m_xbar2l1tex_read_bytes.sum",
    "dram": "dram__bytes_read.sum",
}
LEVEL_TITLES: dict[Level, str] = {
    "shared": "shared memory",
    "global": "global memory",
    "l2": "L2",
    "dram": "DRAM",
}
SHARED_LOAD_INSTRUCTIONS = "smsp__inst_executed_op_shared_ld.sum"
L1_WAVEFRONTS = "l1tex__data_pipe_lsu_wavefronts.sum"


def loads(level: Level, profile: Profile) -> float | None:
    """Values of the kernel's type, for each element of C."""
    moved = profile.total(LEVEL_BYTES[level])
    if moved is None:
        return None
    floats = moved / profile.precision.element_bytes / (profile.shape.m * profile.shape.n)
    return max(floats - 1, 0) if level == "global" else floats  # that counter has C's store too


def warp_time(profile: Profile) -> dict[str, float]:
    """The percentage of a warp's time in each stall, or ready, in the call's longest launch."""
    cycles = warps.stall_cycles(profile.longest.counters)
    total = sum(cycles.values())
    if not total or "stalls" in profile.longest.diagnosis.not_judged:
        return {}
    ready = sum(cycles.pop(reason, 0) for reason in warps.READY)
    return {state: 100 * count / total for state, count in ({READY: ready} | cycles).items()}


def _per_result(counter: str, profile: Profile) -> float | None:
    of_warps = profile.total(counter)
    return None if of_warps is None else WARP * of_warps / (profile.shape.m * profile.shape.n)


def _sectors_per_load(profile: Profile) -> float | None:
    sectors, requests = profile.total(metrics.LOAD_SECTORS), profile.total(metrics.LOAD_REQUESTS)
    return sectors / requests if requests and sectors is not None else None


def _repeats(profile: Profile) -> float | None:
    traffic = (metrics.SHARED_LOADS, metrics.SHARED_STORES)
    conflicts = profile.total(*(each.conflicts for each in traffic))
    wavefronts = profile.total(*(each.wavefronts for each in traffic))
    return 100 * conflicts / wavefronts if wavefronts and conflicts is not None else None


def _load_waits(profile: Profile) -> float | None:
    shares = warp_time(profile)
    return shares.get("long_scoreboard", 0) + shares.get("barrier", 0) if shares else None


class Metric(NamedTuple):
    title: str
    read: Callable[[Profile], float | None]
    unit: str = ""
    should_rise: bool = False


DERIVED_METRICS: dict[Aim, Metric] = {
    "sectors_per_load": Metric("Sectors per global load", _sectors_per_load),
    "shared_loads": Metric("Values from shared memory per result", partial(loads, "shared")),
    "global_loads": Metric("Values from global memory per result", partial(loads, "global")),
    "l2_loads": Metric("Values from L2 per result", partial(loads, "l2")),
    "dram_loads": Metric("Values from DRAM per result", partial(loads, "dram")),
    "global_load_instructions": Metric(
        "Global load instructions per result", partial(_per_result, metrics.LOAD_REQUESTS)
    ),
    "shared_load_instructions": Metric(
        "Shared load instructions per result", partial(_per_result, SHARED_LOAD_INSTRUCTIONS)
    ),
    "instructions": Metric("Instructions per result", partial(_per_result, metrics.INSTRUCTIONS)),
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
