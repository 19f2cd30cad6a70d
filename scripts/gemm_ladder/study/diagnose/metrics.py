"""ncu's names for the counters that the rules read."""

from typing import NamedTuple


class Need(NamedTuple):
    """What ncu's model of the addresses counts, and what the best pattern would have needed."""

    actual: str
    ideal: str


class SharedTraffic(NamedTuple):
    wavefronts: str
    conflicts: str


def _share_of_peak(counter: str, cycles: str = "elapsed") -> str:
    return f"{counter}.avg.pct_of_peak_sustained_{cycles}"


DURATION = "gpu__time_duration.sum"
INSTRUCTIONS = "smsp__inst_executed.sum"

GRID_SIZE = "launch__grid_size"
BLOCK_SIZE = "launch__block_size"
REGISTERS = "launch__registers_per_thread"
WAVES = "launch__waves_per_multiprocessor"
OCCUPANCY = _share_of_peak("sm__warps_active", "active")
BLOCK_LIMITS = {
    "registers": "launch__occupancy_limit_registers",
    "shared memory": "launch__occupancy_limit_shared_mem",
    "threads": "launch__occupancy_limit_warps",
    "the cap on blocks": "launch__occupancy_limit_blocks",
}

# Each headline is the largest of several units' figures.
SM_HEADLINE = _share_of_peak("sm__throughput")
MEMORY_HEADLINE = _share_of_peak("gpu__compute_memory_throughput")
FMA = _share_of_peak("sm__pipe_fma_cycles_active")
ALU = _share_of_peak("sm__pipe_alu_cycles_active")
FP64 = _share_of_peak("sm__pipe_fp64_cycles_active")
TENSOR = _share_of_peak("sm__pipe_tensor_cycles_active")
TENSOR_ON_ADA = _share_of_peak("sm__pipe_tensor_cycles_active_v2")
LSU = _share_of_peak("sm__inst_executed_pipe_lsu")
MEMORY_PIPES = _share_of_peak("sm__memory_throughput")
ISSUE = _share_of_peak("smsp__issue_active", "active")
L1 = _share_of_peak("l1tex__throughput")
L1_WHILE_ACTIVE = _share_of_peak("l1tex__throughput", "active")
L2 = _share_of_peak("lts__throughput")
DRAM = _share_of_peak("dram__throughput")
DRAM_IN_SECTIONS = _share_of_peak("gpu__dram_throughput")

LOAD_REQUESTS = "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum"
LOAD_SECTORS = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"
LOCAL_SECTORS = "l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum"
GLOBAL_SECTORS = Need(
    "memory_l2_theoretical_sectors_global", "memory_l2_theoretical_sectors_global_ideal"
)
SHARED_WAVEFRONTS = Need("memory_l1_wavefronts_shared", "memory_l1_wavefronts_shared_ideal")
SHARED_LOADS, SHARED_STORES, SHARED_ACCESSES = (
    SharedTraffic(
        f"l1tex__data_pipe_lsu_wavefronts_mem_shared{operation}.sum",
        f"l1tex__data_bank_conflicts_pipe_lsu_mem_shared{operation}.sum",
    )
    for operation in ("_op_ld", "_op_st", "")
)

CYCLES_PER_INSTRUCTION = "smsp__average_warp_latency_per_inst_issued.ratio"
STALLS = {
    reason: f"smsp__average_warps_issue_stalled_{reason}_per_issue_active.ratio"
    for reason in (
        *("barrier", "branch_resolving", "dispatch_stall", "drain", "gmma", "imc_miss"),
        *("lg_throttle", "long_scoreboard", "math_pipe_throttle", "membar", "mio_throttle", "misc"),
        *("no_instruction", "not_selected", "selected", "short_scoreboard", "sleeping"),
        *("tex_throttle", "wait"),
    )
}

# No rule reads these, but a reader of a profile looks for them.
CYCLES = "gpc__cycles_elapsed.max"
DRAM_RATE = "dram__bytes.sum.per_second"
DRAM_READ, DRAM_READ_ON_SM120 = "dram__bytes_read.sum", "dram__bytes_op_read.sum"
TRAFFIC = (
    *("dram__bytes.sum", DRAM_READ, "dram__bytes_write.sum"),
    *(DRAM_READ_ON_SM120, "dram__bytes_op_write.sum", "lts__t_bytes.sum"),
)

# Each pair gives a duration. All of a kind of unit share a clock, so its average suits any of them.
CYCLES_AND_CLOCKS = tuple(
    (f"{unit}__cycles_elapsed.{cycles}", f"{unit}__cycles_elapsed.{clock}.per_second")
    for unit in ("gpc", "sm", "smsp")
    for cycles, clock in (("max", "max"), ("avg", "avg"), ("max", "avg"), ("sum", "sum"))
)

# What is kept of an export.
KNOWN = frozenset(
    {
        *(DURATION, INSTRUCTIONS, GRID_SIZE, BLOCK_SIZE, REGISTERS, WAVES, OCCUPANCY),
        *(SM_HEADLINE, MEMORY_HEADLINE, FMA, ALU, FP64, TENSOR, TENSOR_ON_ADA, LSU, MEMORY_PIPES),
        *(ISSUE, L1, L1_WHILE_ACTIVE, L2, DRAM, DRAM_IN_SECTIONS, *BLOCK_LIMITS.values()),
        *(LOAD_REQUESTS, LOAD_SECTORS, LOCAL_SECTORS, *GLOBAL_SECTORS, *SHARED_WAVEFRONTS),
        *(*SHARED_LOADS, *SHARED_STORES, *SHARED_ACCESSES),
        *(CYCLES_PER_INSTRUCTION, *STALLS.values()),
        *(CYCLES, "sm__cycles_elapsed.max", DRAM_RATE, *TRAFFIC),
    }
)
