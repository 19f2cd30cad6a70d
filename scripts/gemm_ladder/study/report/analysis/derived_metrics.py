"""Figures worked out from the counters of one call, in units that compare across kernels."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from gemm_ladder.core.describe.descriptions import Aim, Level
from gemm_ladder.study.diagnose import metrics, pipes, warps
from gemm_ladder.study.report.analysis.diagnoses import Profile
from gemm_ladder.study.report.analysis.speed import NOISE

WARP = 32
READY = "ready"
LEAST_POINTS = 1  # of a percentage: from 0.1% to 0.2% is no change worth a word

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

Movement = Literal["better", "unmoved", "worse"]
Reader = Callable[[Profile], float | None]


def loads(profile: Profile, level: Level) -> float | None:
    """Values of the kernel's type, for each element of C."""
    moved = profile.total(LEVEL_BYTES[level])
    if moved is None:
        return None
    floats = moved / profile.precision.element_bytes / (profile.shape.m * profile.shape.n)
    return max(floats - 1, 0) if level == "global" else floats  # that counter has C's store too


def busy(profile: Profile) -> dict[str, float]:
    """Each unit's percentage of its peak, in the call's longest launch."""
    return pipes.percentages(profile.longest.counters)


def warp_time(profile: Profile) -> dict[str, float]:
    """The percentage of a warp's time in each stall, or ready, in the call's longest launch."""
    cycles = warps.stall_cycles(profile.longest.counters)
    total = sum(cycles.values())
    if not total or "stalls" in profile.longest.diagnosis.not_judged:
        return {}
    ready = sum(cycles.pop(reason, 0) for reason in warps.READY)
    return {state: 100 * count / total for state, count in ({READY: ready} | cycles).items()}


def _ratio(profile: Profile, parts: list[str], wholes: list[str], scale: int = 1) -> float | None:
    totals = {name: x for name in parts + wholes if (x := profile.total(name)) is not None}
    if len(totals) < len(parts + wholes) or not (whole := sum(totals[name] for name in wholes)):
        return None
    return scale * sum(totals[name] for name in parts) / whole


def _repeats(profile: Profile) -> float | None:
    traffic = (metrics.SHARED_LOADS, metrics.SHARED_STORES)
    return _ratio(profile, [t.conflicts for t in traffic], [t.wavefronts for t in traffic], 100)


def _load_waits(profile: Profile) -> float | None:
    shares = warp_time(profile)
    return shares.get("long_scoreboard", 0) + shares.get("barrier", 0) if shares else None


class DerivedMetric(NamedTuple):
    title: str
    read: Reader
    unit: Literal["", "%"] = ""
    should_rise: bool = False

    def movement(self, before: float, after: float) -> Movement:
        least = max(NOISE * min(before, after), LEAST_POINTS if self.unit else 0)
        if abs(after - before) <= least:
            return "unmoved"
        return "better" if (after > before) == self.should_rise else "worse"


def _loads_from(level: Level) -> DerivedMetric:
    return DerivedMetric(f"Values from {LEVEL_TITLES[level]} per result", lambda p: loads(p, level))


def _per_result(what: str, counter: str) -> DerivedMetric:
    def read(profile: Profile) -> float | None:
        of_warps = profile.total(counter)
        return None if of_warps is None else WARP * of_warps / (profile.shape.m * profile.shape.n)

    return DerivedMetric(f"{what} per result", read)


def _share(title: str, read: Reader, should_rise: bool = False) -> DerivedMetric:
    return DerivedMetric(title, read, "%", should_rise)


def _use_of(unit: str) -> DerivedMetric:
    return _share(f"Use of {pipes.UNITS[unit].title}", lambda p: busy(p).get(unit), True)


DERIVED_METRICS: dict[Aim, DerivedMetric] = {
    "sectors_per_load": DerivedMetric(
        "Sectors per global load",
        lambda p: _ratio(p, [metrics.LOAD_SECTORS], [metrics.LOAD_REQUESTS]),
    ),
    "shared_loads": _loads_from("shared"),
    "global_loads": _loads_from("global"),
    "l2_loads": _loads_from("l2"),
    "dram_loads": _loads_from("dram"),
    "global_load_instructions": _per_result("Global load instructions", metrics.LOAD_REQUESTS),
    "shared_load_instructions": _per_result("Shared load instructions", SHARED_LOAD_INSTRUCTIONS),
    "instructions": _per_result("Instructions", metrics.INSTRUCTIONS),
    "bank_conflicts": _share("Shared-memory wavefronts that repeat for a bank conflict", _repeats),
    "load_waits": _share("Time that warps wait for global loads or at a barrier", _load_waits),
    "occupancy": _share("Occupancy", lambda p: p.longest.counters.get(metrics.OCCUPANCY), True),
    "fma_pipe": _use_of("fma"),
    "tensor_pipe": _use_of("tensor"),
    "l2_pipe": _share("Use of L2", lambda p: busy(p).get("l2")),
}
