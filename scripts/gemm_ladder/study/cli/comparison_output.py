"""A comparison of two folders, for a terminal."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from tabulate import tabulate

from gemm_ladder.core.describe.kernels import BASELINE
from gemm_ladder.study.cli.changes import Change, Comparison, Pair, Place
from gemm_ladder.study.report.analysis.speed import NOISE
from gemm_ladder.study.results.rows import Timing

HEADERS = ("Change", "Card", "Kernel", "Size", "Before", "After", "Speed", "Note")
UNCONFIRMED = (
    "Among this many rows, chance alone moves some as far as the unconfirmed ones. "
    "To test one, measure its kernel again and compare that alone."
)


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
        "\n".join(_machines(comparison.pairs)),
        UNCONFIRMED if counts[Change.UNCONFIRMED] else "",
        f"Rows in both: {tally}. Times within {NOISE:.0%} of each other are noise.\n"
        + (f"Regressions: {regressions}." if regressions else "No regression."),
    ]
    return "\n\n".join(filter(None, blocks))


def _row(pair: Pair) -> tuple[str, ...]:
    place, before, after = pair.place, pair.before, pair.after
    baseline = BASELINE if after.dtype == "float32" else "CuPy"
    notes = {
        after.detail: pair.change == Change.BROKE,
        "its code changed": pair.code_changed,
        f"{baseline} moved with it": pair.baseline_moved_too and after.kernel != BASELINE,
        f"differs in {', '.join(each.what for each in pair.differences)}": bool(pair.differences),
    }
    return (
        pair.change.upper() if pair.is_regression else pair.change,
        *(place.gpu, _kernel(place, after), after.size_text, _time(before), _time(after)),
        f"{pair.speedup - 1:+.1%}" if pair.speedup else "",
        "; ".join(" ".join(note.split()) for note, holds in notes.items() if note and holds),
    )


def _machines(pairs: Iterable[Pair]) -> Iterator[str]:
    found = dict.fromkeys((pair.place.gpu, each) for pair in pairs for each in pair.differences)
    if found:
        yield "The machines differ:"
    for gpu, (what, before, after) in found:
        yield f"  {gpu}, {what}: {before} before, {after} after"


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
