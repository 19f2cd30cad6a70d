"""The explanation of each kernel: its key lines, its speed, its aim, and what limits it now."""

import textwrap
from collections.abc import Callable, Iterator, Mapping
from pathlib import PurePath
from typing import Any

from gemm_ladder.core.describe.descriptions import Aim
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.study.diagnose import metrics
from gemm_ladder.study.report.analysis.counter_tables import explained_kernels
from gemm_ladder.study.report.analysis.diagnoses import Profile, profiles_on
from gemm_ladder.study.report.analysis.speed import NOISE, measured
from gemm_ladder.study.report.results import Results, Summary

LEAST_POINTS = 1  # of a percentage: from 0.1% to 0.2% is no change worth a word
WARP = 32  # instructions are counted for whole warps

GAP = " ... "


def _ratio(profile: Profile, top: list[str], bottom: list[str], times: float = 1) -> float | None:
    above, below = profile.total(*top), profile.total(*bottom)
    return times * above / below if below and above is not None else None


def _bank_conflicts(profile: Profile) -> float | None:
    both = metrics.SHARED_LOADS, metrics.SHARED_STORES
    return _ratio(profile, [x.conflicts for x in both], [x.wavefronts for x in both], 100)


def _load_waits(profile: Profile) -> float | None:
    shares = profile.longest.warp_time
    return shares.get("long_scoreboard", 0) + shares.get("barrier", 0) if shares else None


# How each aim is read. parts/measured.md.j2 has its words.
COUNTS: dict[Aim, Callable[[Profile], float | None]] = {
    "sectors_per_load": lambda p: _ratio(p, [metrics.LOAD_SECTORS], [metrics.LOAD_REQUESTS]),
    "shared_loads": lambda p: p.loads("shared"),
    "global_loads": lambda p: p.loads("global"),
    "l2_loads": lambda p: p.loads("l2"),
    "dram_loads": lambda p: p.loads("dram"),
    "global_load_instructions": lambda p: p.per_result(metrics.LOAD_REQUESTS, WARP),
    "shared_load_instructions": lambda p: p.per_result(metrics.SHARED_LOAD_INSTRUCTIONS, WARP),
    "instructions": lambda p: p.per_result(metrics.INSTRUCTIONS, WARP),
}
PERCENTAGES: dict[Aim, Callable[[Profile], float | None]] = {
    "bank_conflicts": _bank_conflicts,
    "load_waits": _load_waits,
    "occupancy": lambda p: p.longest.counters.get(metrics.OCCUPANCY),
    "fma_pipe": lambda p: p.longest.busy.get("fma"),
    "tensor_pipe": lambda p: p.longest.busy.get("tensor"),
    "l2_pipe": lambda p: p.longest.busy.get("l2"),
}
SHOULD_RISE = ("occupancy", "fma_pipe", "tensor_pipe")


def findings(results: Results) -> dict[str, Any]:
    found = []
    for name, kernel in explained_kernels(results).items():
        timed = sorted(_timings(results, name), key=lambda each: not each.speed)
        # Another card appears only where it says what the leading one does not.
        others = [x for x in timed[1:] if x.status or x.verdict not in (None, timed[0].verdict)]
        # It may be another card's: many machines forbid reading the counters.
        profiled = next(_profiled(results, kernel), None)
        if (lead := next(iter(timed), None)) or profiled or name in results.rungs:
            found.append(Summary(kernel=kernel, lead=lead, departures=others, profiled=profiled))
    return {"explanations": found, "excerpt_of": excerpt_of}


def _timings(results: Results, name: str) -> Iterator[Summary]:
    """On each card: at its headline size, or else at the largest that has the kernel."""
    for each in measured(results):
        columns = [each.headline, *sorted(each.columns.values(), key=lambda c: -c.shape.flops)]
        if column := next((c for c in columns if name in c.speeds or name in c.statuses), None):
            speed, gain = column.speeds.get(name), column.gains.get(name)
            found = Summary(card=each.card, shape=column.shape, speed=speed, gain=gain)
            found.status, found.verdict = column.statuses.get(name), gain and gain.verdict
            yield found


def _profiled(results: Results, kernel: Kernel) -> Iterator[Summary]:
    """On each card: its largest profile, and that of the nearest lower rung at the same shape."""
    rungs = results.rungs
    lower = rungs[: rungs.index(kernel.name)] if kernel.name in rungs else []
    for card in results.shown:
        calls = {(each.kernel, each.shape): each for each in profiles_on(results, card)}
        for profile in [each for each in calls.values() if each.kernel == kernel.name][-1:]:
            below = next(filter(None, (calls.get((n, profile.shape)) for n in lower[::-1])), None)
            shifts = [_shift(aim, below, profile) for aim in kernel.description.aims]
            yield Summary(profile=profile, below=below, shifts=shifts)


def _shift(aim: Aim, below: Profile | None, profile: Profile) -> Summary:
    """A figure that the kernel means to move, beside that of the rung below."""
    read, movement, in_percent = (COUNTS | PERCENTAGES)[aim], None, aim in PERCENTAGES
    before, after = read(below) if below else None, read(profile)
    if before is not None and after is not None:
        least = max(NOISE * min(before, after), LEAST_POINTS if in_percent else 0)
        way = "better" if (after > before) == (aim in SHOULD_RISE) else "worse"
        movement = way if abs(after - before) > least else "unmoved"
    return Summary(aim=aim, in_percent=in_percent, before=before, after=after, movement=movement)


def excerpt_of(kernel: Kernel) -> str:
    """From its source as it is now. Empty if an edit has removed any part: half would mislead."""
    pieces, file = [], next(iter(kernel.sources), "")
    for wanted in kernel.description.excerpt:
        if not (found := _find(kernel.sources, wanted)):
            return ""
        if found[0] != file:
            pieces.append(f"// in {PurePath(file := found[0]).name}")
        elif pieces:
            pieces.append("// ...")
        pieces.append(textwrap.dedent("\n".join(found[1])))
    return "\n".join(pieces)


def _find(sources: Mapping[str, str], wanted: str) -> tuple[str, list[str]] | None:
    """The first line that has the last words, back to the nearest that has the first."""
    first, _, last = wanted.partition(GAP)
    for name, text in sources.items():
        lines = [line for line in text.splitlines() if line.strip() and "#pragma" not in line]
        end = next((n + 1 for n, line in enumerate(lines) if (last or first) in line), 0)
        if starts := [n for n, line in enumerate(lines[:end]) if first in line]:
            run = lines[starts[-1] : end]
            for line in lines[end:]:  # the braces that close what it opens
                if line.strip()[0] != "}" or "".join(run).count("{") <= "".join(run).count("}"):
                    break
                run.append(line)
            return name, run
    return None
