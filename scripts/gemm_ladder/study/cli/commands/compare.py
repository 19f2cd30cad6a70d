"""Show what changed between two folders of results, beyond the noise.

Each is a study, its results folder or one card's folder. The exit status is 1 if a kernel got
slower or stopped working, 2 if the folders cannot be compared, and 0 otherwise.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from tabulate import tabulate

from gemm_ladder.core.describe.kernels import BASELINE
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.cli.changes import REGRESSIONS, Change, Comparison, Entry, Pair, compare
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis.speed import NOISE, verdict
from gemm_ladder.study.results.rows import Timing
from gemm_ladder.study.results.runs import Run

HEADERS = ("Change", "Card", "Kernel", "Size", "Before", "After", "Speed", "Note")
LIBRARIES = {"cublas": "cuBLAS", "cupy": "CuPy", "nvrtc": "NVRTC"}
MOST_SIZES = 4  # on a line
UNCONFIRMED = (
    "Among this many rows, chance alone moves some as far as the unconfirmed ones. "
    "To test one, measure its kernel again and compare that alone."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", metavar="A", type=Path, help="the results before")
    parser.add_argument("after", metavar="B", type=Path, help="the results after")


def main(arguments: argparse.Namespace) -> int:
    try:
        comparison = compare(arguments.before, arguments.after)
    except (StudyError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    print(_as_text(comparison, arguments.before, arguments.after))
    return int(any(pair.change in REGRESSIONS for pair in comparison.pairs))


def _as_text(comparison: Comparison, before: Path, after: Path) -> str:
    pairs, gone, new = comparison
    changed = [p for p in pairs if p.change not in (Change.LEVEL, Change.SAME, Change.STALE)]
    changed.sort(key=lambda pair: (list(Change).index(pair.change), pair.speedup or 0))
    stale = [pair.after for pair in pairs if pair.change == Change.STALE]
    machines = {f"  {p.after.gpu}, {w}: {how}": 1 for p in pairs for w, how in _differences(p)}
    counts = Counter(pair.change for pair in pairs)
    tally = ", ".join(f"{counts[change]} {change}" for change in Change if counts[change])
    outcome = "No regression."
    if regressions := sum(counts[change] for change in REGRESSIONS):
        outcome = f"Regressions: {regressions}."
    elif stale or gone:
        outcome = f"Not compared: {len(stale)} stale, {len(gone)} gone. The rest did not regress."
    blocks = [
        tabulate(map(_line, changed), HEADERS, disable_numparse=True) if changed else "",
        _listed(f"Stale in {after}, where the code has changed since:", stale),
        _listed(f"Only in {before}:", gone),
        _listed(f"Only in {after}:", new),
        "\n".join(["The machines differ:", *machines]) if machines else "",
        UNCONFIRMED if counts[Change.UNCONFIRMED] else "",
        f"Rows in both: {tally}. Times within {NOISE:.0%} of each other are noise.\n{outcome}",
    ]
    return "\n\n".join(filter(None, blocks))


def _line(pair: Pair) -> tuple[str, ...]:
    before, after = pair.before.row, pair.after.row
    baseline = BASELINE if after.dtype == "float32" else "CuPy"
    notes = {
        after.detail: pair.change in REGRESSIONS and not after.seconds,
        "its code changed": pair.code_changed,
        f"{baseline} moved with it": _baseline_moved_too(pair) and after.kernel != BASELINE,
        f"differs in {', '.join(dict(_differences(pair)))}": bool(_differences(pair)),
    }
    times = (f"{r.seconds * 1e6:,.2f} us" if r.seconds else r.status for r in (before, after))
    return (
        pair.change.upper() if pair.change in REGRESSIONS else pair.change,
        *(pair.after.gpu, _kernel(after, *after.varied), after.size_text, *times),
        f"{pair.speedup - 1:+.1%}" if pair.speedup else "",
        "; ".join(" ".join(note.split()) for note, holds in notes.items() if note and holds),
    )


def _kernel(row: Timing, *varied: str) -> str:
    """With whatever sets the row apart from a plain float32 timing."""
    apart = [part for part in (row.dtype, row.stem()) if part not in ("float32", Timing.table)]
    return f"{row.kernel} ({', '.join([*apart, *varied])})" if apart else row.kernel


def _listed(heading: str, entries: Iterable[Entry]) -> str:
    lines = []
    for name, some in grouped(entries, lambda each: f"{each.gpu}, {_kernel(each.row)}").items():
        sizes = {e.row.size_text + ("" if e.row.seconds else f" ({e.row.status})"): 1 for e in some}
        first = list(sizes)[:MOST_SIZES]
        more = f" ({len(some)} rows in all)" if len(some) > len(first) else ""
        lines.append(f"  {name}: {', '.join(first)}{more}")
    return "\n".join([heading, *lines]) if lines else ""


def _baseline_moved_too(pair: Pair) -> bool:
    """Then the machine is a likelier cause than the kernel."""
    before, after = pair.before.row.baseline_seconds, pair.after.row.baseline_seconds
    if not (before and after and pair.speedup):
        return False
    moved = before / after
    return verdict(moved) == verdict(pair.speedup) and verdict(pair.speedup / moved) == "level"


def _differences(pair: Pair) -> list[tuple[str, str]]:
    """Between the machines of the two rows. What only one has recorded is left out."""
    old, new = (_machine(run) if run else {} for run in (pair.before.run, pair.after.run))
    return [(w, f"{old[w]} before, {new[w]} after") for w in old if new.get(w, old[w]) != old[w]]


def _machine(run: Run) -> dict[str, str]:
    card, setup = run.card, run.setup
    figures = {
        "power limit": (setup.power_limit_watts, "W"),
        "highest SM clock": (setup.max_sm_mhz, "MHz"),
        "highest memory clock": (setup.max_memory_mhz, "MHz"),
    }
    return {
        "card": card.name,
        "SM count": str(card.sm_count),
        **{what: f"{figure:g} {unit}" for what, (figure, unit) in figures.items() if figure},
        "driver's CUDA": card.cuda_driver,
        **{LIBRARIES.get(name, name): version for name, version in setup.versions.items()},
        "other process on the card": "yes" if run.card_in_use else "no",
    }
