"""The metrics behind the labels and the remarks on ncu's details page."""

import re
from collections.abc import Iterator
from functools import cache

from gemm_ladder.study.diagnose import metrics
from gemm_ladder.study.parsing.delimited import plain

# By what a section, the GUI's summary or an older ncu calls them.
LABELS = {
    "duration": metrics.DURATION,
    "elapsed cycles": metrics.CYCLES,
    "cycles": metrics.CYCLES,
    "sm frequency": "gpc__cycles_elapsed.avg.per_second",
    "compute (sm) throughput": metrics.SM_HEADLINE,
    "compute throughput": metrics.SM_HEADLINE,
    "compute (sm)": metrics.SM_HEADLINE,
    "sm": metrics.SM_HEADLINE,
    "memory throughput": metrics.MEMORY_HEADLINE,
    "memory": metrics.MEMORY_HEADLINE,
    "dram throughput": metrics.DRAM,
    "sol dram": metrics.DRAM,
    "l1/tex cache throughput": metrics.L1_WHILE_ACTIVE,
    "sol l1/tex cache": metrics.L1_WHILE_ACTIVE,
    "l2 cache throughput": metrics.L2,
    "sol l2 cache": metrics.L2,
    "mem pipes busy": metrics.MEMORY_PIPES,
    "one or more eligible": metrics.ISSUE,
    "sm: inst executed pipe lsu": metrics.LSU,
    "sm: pipe fma cycles active": metrics.FMA,
    "sm: pipe alu cycles active": metrics.ALU,
    "sm: pipe fp64 cycles active": metrics.FP64,
    "sm: pipe tensor cycles active": metrics.TENSOR,
    "warp cycles per issued instruction": metrics.CYCLES_PER_INSTRUCTION,
    "executed instructions": metrics.INSTRUCTIONS,
    "grid size": metrics.GRID_SIZE,
    "block size": metrics.BLOCK_SIZE,
    "registers per thread": metrics.REGISTERS,
    "# registers": metrics.REGISTERS,
    "waves per sm": metrics.WAVES,
    "achieved occupancy": metrics.OCCUPANCY,
    "block limit registers": metrics.BLOCK_LIMITS["registers"],
    "block limit shared mem": metrics.BLOCK_LIMITS["shared memory"],
    "block limit warps": metrics.BLOCK_LIMITS["threads"],
    "block limit sm": metrics.BLOCK_LIMITS["the cap on blocks"],
    "selected": metrics.STALLS["selected"],
    **{plain(f"stall {reason}"): name for reason, name in metrics.STALLS.items()},
}

# The details page gives these figures only inside its rules' sentences.
EXCESS = re.compile(r"(\d{1,20}) excessive (sectors|wavefronts) \(\d+% of the total (\d{1,20})")
EXCESS_METRICS = {"sectors": metrics.GLOBAL_SECTORS, "wavefronts": metrics.SHARED_WAVEFRONTS}
STALL = re.compile(r"spends (\d{1,9})[.,](\d) cycles being stalled (.{1,120})")
STALL_PHRASES = {
    "scoreboard dependency on a l1tex": "long_scoreboard",
    "scoreboard dependency on a mio": "short_scoreboard",
    "local and global (lg)": "lg_throttle",
    "mio (memory input/output) instruction queue": "mio_throttle",
    "queue for texture": "tex_throttle",
    "cta barrier": "barrier",
    "execution pipe": "math_pipe_throttle",
    "fixed latency": "wait",
    "micro scheduler": "not_selected",
}


@cache
def metric_name(title: str, unit: str) -> str:
    """ncu's own name, from that name, a label, or `label (name)`."""
    if "__" in title or title.lower().startswith("memory_l"):
        return title.lower().rpartition(" (")[2].removesuffix(")")
    name = LABELS.get(plain(title).removesuffix(" [%]"), "")
    if name in metrics.STALLS.values() and unit.lower() != "inst":
        return ""  # a count of samples, under the same label
    # "Memory Throughput" stands twice on a page: as a share of the peak, and as a rate.
    return metrics.DRAM_RATE if name == metrics.MEMORY_HEADLINE and "/" in unit else name


def figures_in_remark(remark: str) -> Iterator[tuple[str, float]]:
    remark = remark.lower()
    if excess := EXCESS.search(remark):
        names, total = EXCESS_METRICS[excess[2]], float(excess[3])
        yield names.actual, total
        yield names.ideal, max(total - float(excess[1]), 0)
    if stall := STALL.search(remark):
        for phrase, reason in STALL_PHRASES.items():
            if phrase in stall[3]:
                yield metrics.STALLS[reason], float(f"{stall[1]}.{stall[2]}")
