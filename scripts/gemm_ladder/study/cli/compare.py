"""`compare`: matches the rows of two folders of results, and says what changed."""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tabulate import tabulate

from gemm_ladder.core.describe.precisions import BASELINE
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.cli.changes import REGRESSIONS, Change, Pair, allow_for_chance
from gemm_ladder.study.experiments import TIMING_TABLES
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.report.analysis.speed import NOISE, verdict
from gemm_ladder.study.results.rows import Timing
from gemm_ladder.study.results.runs import Run, cards_in, read_runs
from gemm_ladder.study.results.tables import read_table
from gemm_ladder.study.results.winners import staleness

HEADERS = ("Change", "Card", "Kernel", "Size", "Before", "After", "Speed", "Note")
MOST_SIZES = 4  # on a line
UNCONFIRMED = (
    "Among this many rows, chance alone moves some as far as the unconfirmed ones. "
    "To test one, measure its kernel again and compare that alone."
)


class Side:
    """What one of the two folders holds. Each key starts with the card."""

    def __init__(self, cards: dict[str, Path]) -> None:
        runs = ((gpu, run) for gpu in cards for run in read_runs(cards[gpu]).values())
        self.machines = {(gpu, run.run_id): _machine(run) for gpu, run in runs}
        self.rows: dict[Any, Timing] = {
            (gpu, model, row.key, row.varied): row
            for gpu, folder in cards.items()
            for model in TIMING_TABLES
            for row in read_table(folder, model)
        }

    def beyond(self, other: "Side") -> list[tuple[str, Timing]]:
        return [(key[0], row) for key, row in self.rows.items() if key not in other.rows]


def main(arguments: Namespace) -> int:
    try:
        return _compare(arguments.before, arguments.after)
    except (StudyError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2


def _compare(first: Path, second: Path) -> int:
    _, folders = cards = _cards(first.resolve(), second.resolve())
    (old, new), is_stale = map(Side, cards), staleness()
    pairs = [Pair(key[0], old.rows[key], new.rows[key]) for key in old.rows if key in new.rows]
    if not pairs:
        raise StudyError(f"{first} and {second} have no card, kernel and size in common.")
    allow_for_chance(pairs)

    lines, stale, machines = [], [], dict[str, int]()
    for pair in sorted(pairs, key=lambda pair: (list(Change).index(pair.change), pair.speedup)):
        was = old.machines.get((pair.gpu, pair.old.run_id), {})
        now = new.machines.get((pair.gpu, pair.new.run_id), {})
        differing = [what for what in was if was[what] and now.get(what) not in (was[what], None)]
        machines |= {f"  {pair.gpu}, {w}: {was[w]} before, {now[w]} after": 1 for w in differing}
        if pair.change not in REGRESSIONS and is_stale(folders[pair.gpu], pair.new):
            pair.change = Change.STALE
            stale.append((pair.gpu, pair.new))
        elif pair.change not in (Change.LEVEL, Change.SAME):
            lines.append(_line(pair, differing))

    counts, gone, outcome = Counter(p.change for p in pairs), old.beyond(new), "No regression."
    tally = ", ".join(f"{counts[change]} {change}" for change in Change if counts[change])
    if regressions := sum(counts[change] for change in REGRESSIONS):
        outcome = f"Regressions: {regressions}."
    elif stale or gone:
        outcome = f"Not compared: {len(stale)} stale, {len(gone)} gone. The rest did not regress."
    blocks = [
        tabulate(lines, HEADERS, disable_numparse=True) if lines else "",
        _listed(f"Stale in {second}, where the code has changed since:", stale),
        _listed(f"Only in {first}:", gone),
        _listed(f"Only in {second}:", new.beyond(old)),
        "\n".join(["The machines differ:", *machines]) if machines else "",
        UNCONFIRMED if counts[Change.UNCONFIRMED] else "",
        f"Rows in both: {tally}. Times within {NOISE:.0%} of each other are noise.\n{outcome}",
    ]
    print(*filter(None, blocks), sep="\n\n")
    return int(regressions > 0)


def _cards(first: Path, second: Path) -> tuple[dict[str, Path], dict[str, Path]]:
    old, new = ({card.name: card for card in cards_in(path)} for path in (first, second))
    if first in old.values() and second in new.values():  # one may be a copy, called `before`
        return {second.name: first}, new
    if first in old.values() or second in new.values():
        name, others = (first.name, new) if first in old.values() else (second.name, old)
        if name not in others:
            raise StudyError(f"To compare {name}, name a card's folder: {' or '.join(others)}.")
        return {name: old[name]}, {name: new[name]}
    return old, new


def _line(pair: Pair, differing: list[str]) -> tuple[str, ...]:
    old, new = pair.old, pair.new
    # If the baseline moved alike, the machine is a likelier cause than the kernel.
    before, after = old.baseline_seconds, new.baseline_seconds
    moved = before / after if before and after and pair.speedup else 1
    alike = verdict(moved) == verdict(pair.speedup) and verdict(pair.speedup / moved) == "level"
    notes = {
        new.detail: pair.change in REGRESSIONS and not new.seconds,
        "its code changed": pair.code_changed,
        "the baseline moved with it": alike and new.kernel != BASELINE,
        f"differs in {', '.join(differing)}": differing,
    }
    times = (f"{r.seconds * 1e6:,.2f} us" if r.seconds else r.status for r in (old, new))
    return (
        pair.change.upper() if pair.change in REGRESSIONS else pair.change,
        *(pair.gpu, new.label(*new.varied), new.size_text, *times),
        f"{pair.speedup - 1:+.1%}" if pair.speedup else "",
        "; ".join(" ".join(note.split()) for note, holds in notes.items() if note and holds),
    )


def _listed(heading: str, rows: Iterable[tuple[str, Timing]]) -> str:
    lines = []
    for name, some in grouped(rows, lambda each: f"{each[0]}, {each[1].label()}").items():
        sizes = {row.size_text + ("" if row.seconds else f" ({row.status})"): 1 for _, row in some}
        first = list(sizes)[:MOST_SIZES]
        more = f" ({len(some)} rows in all)" if len(some) > len(first) else ""
        lines.append(f"  {name}: {', '.join(first)}{more}")
    return "\n".join([heading, *lines]) if lines else ""


def _machine(run: Run) -> dict[str, Any]:
    """What a run has not recorded is None."""
    return {
        "card": run.card.name,
        "SM count": run.card.sm_count,
        "power limit in W": run.setup.power_limit_watts,
        "highest SM clock in MHz": run.setup.max_sm_mhz,
        "highest memory clock in MHz": run.setup.max_memory_mhz,
        "driver's CUDA": run.card.cuda_driver,
        **run.setup.versions,
        "other process on the card": "yes" if run.card_in_use else "no",
    }
