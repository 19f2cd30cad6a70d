"""Invented counters and ncu exports, and the command line that reads them."""

import csv
import io

from gemm_ladder.__main__ import make_parser
from gemm_ladder.study.diagnose import metrics

# A kernel with nothing wrong, which each test spoils in one way.
HEALTHY = {
    metrics.DURATION: 400_000,
    metrics.INSTRUCTIONS: 300e6,
    metrics.WAVES: 3.9,
    metrics.OCCUPANCY: 24,
    **dict(zip(metrics.BLOCK_LIMITS.values(), (2, 3, 8, 32), strict=True)),
    **{metrics.SM_HEADLINE: 82, metrics.ISSUE: 82, metrics.FMA: 74, metrics.LSU: 20},
    **{metrics.L1: 50, metrics.L2: 15, metrics.DRAM: 3},
    **{metrics.LOAD_REQUESTS: 3e6, metrics.LOAD_SECTORS: 12e6, metrics.LOCAL_SECTORS: 0},
    **dict(zip((*metrics.SHARED_LOADS, *metrics.SHARED_STORES), (50e6, 1e3, 4e6, 0), strict=True)),
    **dict.fromkeys(metrics.STALLS.values(), 0.05),
    metrics.STALLS["selected"]: 1,
}


def as_csv(rows, separator=",", quoting=csv.QUOTE_ALL):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n").writerows(rows)
    return text.getvalue()


def raw_page(*launches):
    """From pairs of a kernel's name and its counters."""
    names = list(launches[0][1])
    units = ["ns" if name == metrics.DURATION else "" for name in names]
    rows = [
        [number, "4242", "alices-laptop", kernel, *(f"{counters[name]:,.2f}" for name in names)]
        for number, (kernel, counters) in enumerate(launches)
    ]
    header = ["ID", "Process ID", "Host Name", "Kernel Name", *names]
    return as_csv([header, ["", "", "", "", *units], *rows])


def gemm_ladder(*words):
    arguments = make_parser().parse_args(list(map(str, words)))
    return arguments.main(arguments)
