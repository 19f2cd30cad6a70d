"""The metrics behind the labels and the remarks on ncu's details page."""

import re
from collections.abc import Iterator
from functools import cache

from gemm_ladder.study.diagnose import metrics
from gemm_ladder.study.parsing.delimited import plain

LABELS = metrics.LABELS | {plain(f"stall {why}"): name for why, name in metrics.STALLS.items()}
LABELS["selected"] = metrics.STALLS["selected"]
LABELS["sm frequency"] = "gpc__cycles_elapsed.avg.per_second"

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
