"""A comparison of two folders, for a terminal."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from tabulate import tabulate

from gemm_ladder.cli.changes import Change, Comparison, Pair, Place
from gemm_ladder.describe.kernels import BASELINE
from gemm_ladder.report.analysis.speed import NOISE
from gemm_ladder.results.rows import Timing

HEADERS = ("Change", "Card", "Kernel", "Size", "Before", "After", "Speed", "Note")


def as_text(comparison: Comparison, before: Path, after: Path) -> str:
    changed = [pair for pair in comparison.pairs if pair.change != Change.LEVEL]
    changed.sort(key=lambda pair: (list(Change).index(pair.change), pair.speedup or 0))
    counts = Counter(pair.change for pair in comparison.pairs)
    tally = ", ".join(f"{counts[change]} {change}" for change in Change if counts[change])
    regressions = sum(pair.is_regression for pair in changed)
    blocks = [
        tabulate(map(_row, changed), HEADERS, disable_numparse=True) if changed else "",
        "\n".join(_only_in(before, comparison.only_before)),
        "\n".join(_only_in(after, comparison.only_after)),
        *(f"These are different cards: {old} and {new}." for old, new in comparison.other_cards),
        f"Rows in both: {tally}. Times within {NOISE:.0%} of each other are noise.\n"
        + (f"Regressions: {regressions}." if regressions else "No regression."),
    ]
    return "\n\n".join(filter(None, blocks))


def _row(pair: Pair) -> tuple[str, ...]:
    place, before, after = pair
    baseline = BASELINE if after.dtype == "float32" else "CuPy"
    notes = {
        after.detail: pair.change == Change.BROKE,
        "its code changed": before.code_hash != after.code_hash,
        f"{baseline} moved with it": pair.baseline_moved_too and after.kernel != BASELINE,
    }
    return (
        pair.change.upper() if pair.is_regression else pair.change,
        *(place.gpu, _kernel(place, after), after.size_text, _time(before), _time(after)),
        f"{pair.speedup - 1:+.1%}" if pair.speedup else "",
        "; ".join(" ".join(note.split()) for note, holds in notes.items() if note and holds),
    )


def _kernel(place: Place, row: Timing) -> str:
    """With whatever sets the row apart from a plain float32 timing."""
    apart = [part for part in (row.dtype, place.table) if part not in ("float32", Timing.table)]
    return f"{row.kernel} ({', '.join([*apart, *row.varied])})" if apart else row.kernel


def _time(row: Timing) -> str:
    return f"{row.seconds * 1e6:,.2f} us" if row.seconds else row.status


def _only_in(folder: Path, rows: Mapping[Place, Timing]) -> Iterator[str]:
    sizes = defaultdict(list)
    for place, row in rows.items():
        status = "" if row.seconds else f" ({row.status})"
        sizes[f"{place.gpu}, {_kernel(place, row)}"].append(f"{row.size_text}{status}")
    if sizes:
        yield f"Only in {folder}:"
    for kernel, listed in sizes.items():
        yield f"  {kernel}: {', '.join(listed)}"
