"""Ends a run: what was timed, what was not and why, and where the report is."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from tabulate import tabulate

from gemm_ladder.study.experiments import TIMING_TABLES
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.plan.summary import label, most_prominent
from gemm_ladder.study.results.rows import Status, Timing
from gemm_ladder.study.results.staged import StagedRows


def timing_table(kernels: Sequence[Sequence[Timing]]) -> str:
    lines = []
    for rows in kernels:
        shown = most_prominent(rows)
        figures = ["", "", "", ""]
        if shown:
            figures = [
                shown.size_text,
                f"{shown.gbps:,.0f} GB/s" if shown.gbps else f"{shown.gflops:,.0f}",
                f"{shown.vs_baseline:.1%}",
                f"{shown.rel_error:.1e}",
            ]
        counts = Counter(row.status for row in rows)
        lines.append([label(rows[0]), *figures, ", ".join(f"{n} {s}" for s, n in counts.items())])
    table: str = tabulate(
        lines,
        ["kernel", "size", "GFLOP/s", "of baseline", "error", "rows"],
        colalign=["left", "right", "right", "right", "right", "left"],
        disable_numparse=True,
    )
    return table


def paragraphs(staged: Sequence[StagedRows]) -> Iterator[str]:
    timings = (row for each in staged for row in each.of(Timing) if type(row) in TIMING_TABLES)
    kernels = [list(rows) for _, rows in itertools.groupby(timings, label)]
    if kernels:
        yield timing_table(kernels)
    failures = [row for rows in kernels for row in rows if row.status != Status.OK]
    reasons = {(label(row), row.status): row.detail for row in reversed(failures)}
    yield "\n".join(f"{k}, {status}: {why}" for (k, status), why in reversed(reasons.items()))
    remarks = {
        label(row): row.detail for rows in kernels for row in rows if row.status == Status.OK
    }
    yield "\n".join(f"{name} {detail}" for name, detail in remarks.items() if detail)
    if any(row.status in (Status.OUT_OF_MEMORY, Status.NO_BASELINE) for row in failures):
        yield "Any stored timing of those sizes was kept. To try again, add --forcerun time_kernel."
    yield from dict.fromkeys(notice for each in staged for notice in each.notices)


def main(report: str, notice: str, *staged: str) -> None:
    """The notice comes behind `--notice=`, or an empty one would drop off the command line."""
    by_card = grouped(map(Path, staged), lambda path: path.parts[1])  # build/<gpu>/...
    found = []
    for gpu, paths in by_card.items():
        said = list(filter(None, paragraphs([StagedRows.read(path) for path in paths])))
        found += [f"{gpu}:", *said] if said and len(by_card) > 1 else said
    ending = [*found, notice.removeprefix("--notice="), f"The report is in {report}."]
    print("\n" + "\n\n".join(filter(None, ending)) + "\n")
