"""Ends a run: what was timed, what was not and why, and where the report is."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from tabulate import tabulate

from gemm_ladder.describe.shapes import HEADLINE
from gemm_ladder.describe.tasks import SGEMM
from gemm_ladder.jobs import run_job
from gemm_ladder.results.publish import Parcel
from gemm_ladder.results.rows import PASSING_TROUBLES, LaunchTiming, Status, Timing, VariantTiming


def label(row: Timing) -> str:
    if isinstance(row, VariantTiming):
        return f"{row.kernel}.{row.variant}"
    apart = [part for part in (row.dtype, row.table) if part not in (SGEMM.dtype, Timing.table)]
    return f"{row.kernel} ({', '.join(apart)})" if apart else row.kernel


def _prominence(row: Timing) -> tuple[bool, int, float]:
    """Of a sweep over launch shapes, the best is shown."""
    rate = row.gflops if isinstance(row, LaunchTiming) else None
    return row.shape == HEADLINE, row.shape.flops, rate or 0.0


def timing_table(kernels: Sequence[Sequence[Timing]]) -> str:
    lines = []
    for rows in kernels:
        timed = [row for row in rows if row.status == Status.OK]
        shown = max(timed, key=_prominence, default=None)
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


def paragraphs(parcels: Sequence[Parcel]) -> Iterator[str]:
    timings = (row for parcel in parcels for row in parcel.all_timings)
    kernels = [list(rows) for _, rows in itertools.groupby(timings, label)]
    if kernels:
        yield timing_table(kernels)
    failures = [row for rows in kernels for row in rows if row.status != Status.OK]
    reasons = {(label(row), row.status): row.detail for row in reversed(failures)}
    yield "\n".join(f"{k}, {status}: {why}" for (k, status), why in reversed(reasons.items()))
    if any(row.status in PASSING_TROUBLES - {Status.OVER_BUDGET} for row in failures):
        yield "Any stored timing of those sizes was kept. To try again, add --forcerun time_kernel."
    yield from dict.fromkeys(notice for parcel in parcels for notice in parcel.notices)


def main(report: str, notice: str, *parcels: str) -> None:
    """The notice comes behind `--notice=`, or an empty one would drop off the command line."""
    by_card: dict[str, list[Parcel]] = {}
    for path in map(Path, parcels):  # build/<gpu>/...
        by_card.setdefault(path.parts[1], []).append(Parcel.read(path))
    found = []
    for gpu, of_card in by_card.items():
        said = list(filter(None, paragraphs(of_card)))
        found += [f"{gpu}:", *said] if said and len(by_card) > 1 else said
    ending = [*found, notice.removeprefix("--notice="), f"The report is in {report}."]
    print("\n" + "\n\n".join(filter(None, ending)) + "\n")


if __name__ == "__main__":
    run_job(main)
