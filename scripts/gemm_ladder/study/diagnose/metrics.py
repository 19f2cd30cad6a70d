"""ncu's names for the counters that we read, and its labels for them."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from gemm_ladder.core.describe.descriptions import Level
from gemm_ladder.study.parsing.delimited import plain


class Need(NamedTuple):
    """What ncu's model of the addresses counts, and what the best pattern would have needed."""

    actual: str
    ideal: str


class SharedTraffic(NamedTuple):
    wavefronts: str
    conflicts: str


Counters = Mapping[str, float]  # of one launch, by ncu's name, in base units

KNOWN: set[str] = set()  # what is kept of an export
LABELS: dict[str, str] = {}  # by what a section, the GUI's summary or an older ncu calls them


def _metric(name: str, *labels: str) -> str:
    KNOWN.add(name)
    LABELS.update(dict.fromkeys(labels, name))
    return name


def _share(counter: str, *labels: str, cycles: str = "elapsed") -> str:
    return _metric(f"{counter}.avg.pct_of_peak_sustained_{cycles}", *labels)


DURATION = _metric("gpu__time_duration.sum", "duration")
INSTRUCTIONS = _metric("smsp__inst_executed.sum", "executed instructions")

GRID_SIZE = _metric("launch__grid_size", "grid size")
BLOCK_SIZE = _metric("launch__block_size", "block size")
REGISTERS = _metric("launch__registers_per_thread", "registers per thread", "# registers")
WAVES = _metric("launch__waves_per_multiprocessor", "waves per sm")
OCCUPANCY = _share("sm__warps_active", "achieved occupancy", cycles="active")
BLOCK_LIMITS = {
    "registers": _metric("launch__occupancy_limit_registers", "block limit registers"),
    "shared memory": _metric("launch__occupancy_limit_shared_mem", "block limit shared mem"),
    "threads": _metric("launch__occupancy_limit_warps", "block limit warps"),
    "the cap on blocks": _metric("launch__occupancy_limit_blocks", "block limit sm"),
}

# Each headline is the largest of several units' figures.
SM_HEADLINE = _share(
    "sm__throughput", "compute (sm) throughput", "compute throughput", "compute (sm)", "sm"
)
MEMORY_HEADLINE = _share("gpu__compute_memory_throughput", "memory throughput", "memory")
FMA = _share("sm__pipe_fma_cycles_active", "sm: pipe fma cycles active")
ALU = _share("sm__pipe_alu_cycles_active", "sm: pipe alu cycles active")
FP64 = _share("sm__pipe_fp64_cycles_active", "sm: pipe fp64 cycles active")
TENSOR = _share("sm__pipe_tensor_cycles_active", "sm: pipe tensor cycles active")
TENSOR_ON_ADA = _share("sm__pipe_tensor_cycles_active_v2")
LSU = _share("sm__inst_executed_pipe_lsu", "sm: inst executed pipe lsu")
MEMORY_PIPES = _share("sm__memory_throughput", "mem pipes busy")
ISSUE = _share("smsp__issue_active", "one or more eligible", cycles="active")
L1 = _share("l1tex__throughput")
L1_WHILE_ACTIVE = _share(
    "l1tex__throughput", "l1/tex cache throughput", "sol l1/tex cache", cycles="active"
)
L2 = _share("lts__throughput", "l2 cache throughput", "sol l2 cache")
DRAM = _share("dram__throughput", "dram throughput", "sol dram")
DRAM_IN_SECTIONS = _share("gpu__dram_throughput")

LOAD_REQUESTS = _metric("l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum")
LOAD_SECTORS = _metric("l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum")
LOCAL_SECTORS = _metric("l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum")
GLOBAL_SECTORS, SHARED_WAVEFRONTS = (
    Need(_metric(name), _metric(f"{name}_ideal"))
    for name in ("memory_l2_theoretical_sectors_global", "memory_l1_wavefronts_shared")
)
SHARED_LOADS, SHARED_STORES, SHARED_ACCESSES = (
    SharedTraffic(
        _metric(f"l1tex__data_pipe_lsu_wavefronts_mem_shared{operation}.sum"),
        _metric(f"l1tex__data_bank_conflicts_pipe_lsu_mem_shared{operation}.sum"),
    )
    for operation in ("_op_ld", "_op_st", "")
)

CYCLES_PER_INSTRUCTION = _metric(
    "smsp__average_warp_latency_per_inst_issued.ratio", "warp cycles per issued instruction"
)
STALLS = {
    reason: _metric(f"smsp__average_warps_issue_stalled_{reason}_per_issue_active.ratio")
    for reason in (
        *("barrier", "branch_resolving", "dispatch_stall", "drain", "gmma", "imc_miss"),
        *("lg_throttle", "long_scoreboard", "math_pipe_throttle", "membar", "mio_throttle", "misc"),
        *("no_instruction", "not_selected", "selected", "short_scoreboard", "sleeping"),
        *("tex_throttle", "wait"),
    )
}
LABELS |= {plain(f"stall {reason}"): name for reason, name in STALLS.items()}
LABELS |= {"selected": STALLS["selected"], "sm frequency": "gpc__cycles_elapsed.avg.per_second"}

# No rule reads these, but a reader of a profile looks for them.
CYCLES = _metric("gpc__cycles_elapsed.max", "elapsed cycles", "cycles")
SM_CYCLES = _metric("sm__cycles_elapsed.max")
DRAM_BYTES, L2_BYTES = _metric("dram__bytes.sum"), _metric("lts__t_bytes.sum")
DRAM_RATE = _metric("dram__bytes.sum.per_second")
DRAM_READ, DRAM_READ_ON_SM120 = _metric("dram__bytes_read.sum"), _metric("dram__bytes_op_read.sum")
KNOWN |= {"dram__bytes_write.sum", "dram__bytes_op_write.sum"}

# What the report sets against a kernel's tiling, by the level that is read. The first two count
# the distinct bytes of each warp's instruction, so a broadcast counts once.
LEVEL_BYTES: dict[Level, str] = {
    "shared": "sm__sass_data_bytes_mem_shared_op_ld.sum",
    "global": "sm__sass_data_bytes_mem_global.sum",
    "l2": "l1tex__m_xbar2l1tex_read_bytes.sum",
    "dram": DRAM_READ,
}
SHARED_LOAD_INSTRUCTIONS = "smsp__inst_executed_op_shared_ld.sum"
L1_WAVEFRONTS = "l1tex__data_pipe_lsu_wavefronts.sum"

# Each pair gives a duration. All of a kind of unit share a clock, so its average suits any of them.
CYCLES_AND_CLOCKS = tuple(
    (f"{unit}__cycles_elapsed.{cycles}", f"{unit}__cycles_elapsed.{clock}.per_second")
    for unit in ("gpc", "sm", "smsp")
    for cycles, clock in (("max", "max"), ("avg", "avg"), ("max", "avg"), ("sum", "sum"))
)


@cache
def metric_name(title: str, unit: str) -> str:
    """ncu's own name, from that name, a label, or `label (name)`."""
    if "__" in title or title.lower().startswith("memory_l"):
        return title.lower().rpartition(" (")[2].removesuffix(")")
    name = LABELS.get(plain(title).removesuffix(" [%]"), "")
    if name in STALLS.values() and unit.lower() != "inst":
        return ""  # a count of samples, under the same label
    # "Memory Throughput" stands twice on a page: as a share of the peak, and as a rate.
    return DRAM_RATE if name == MEMORY_HEADLINE and "/" in unit else name
