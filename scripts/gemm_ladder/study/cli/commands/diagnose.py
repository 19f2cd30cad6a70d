"""Say what holds back each launch in an ncu export. Needs no GPU.

It reads the CSV of the details page, the raw page, a summary or the GUI. For the fullest answer:
    ncu --set full --csv --page raw PROGRAM > profile.csv
See docs/method.md.
"""

import argparse
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from gemm_ladder.study.diagnose.rules import Diagnosis, diagnose
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.importing.sources import read_export
from gemm_ladder.study.parsing.units import duration_text
from gemm_ladder.study.profile.ncu_export import Launch

MOST_DIAGNOSED = 20  # launches, or kernels of a longer export


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", type=Path)
    add("--all", action="store_true", help="every launch, however many there are")
    add("--json", action="store_true", help="print a list of launches, as JSON")
    add("--decimal", choices=("point", "comma"), help="the decimal mark, if a file leaves it open")


def main(arguments: argparse.Namespace) -> int:
    launches = read_export(arguments.file, arguments.decimal)
    if arguments.json:
        print(json.dumps(list(map(_as_record, launches)), indent=2))
    else:
        print(as_text(launches, arguments.all))
    return 0


def _as_record(launch: Launch) -> dict[str, Any]:
    findings, passed, not_judged = diagnose(launch.counters)
    found = ({"rule": r, "is_fault": x.kind.is_fault} | x._asdict() for r, x in findings.items())
    return {
        "id": launch.id,
        "name": launch.name,
        "seconds": launch.seconds,
        "findings": list(found),
        "passed": [{"rule": rule} | each._asdict() for rule, each in passed.items()],
        "not_judged": [{"rule": rule} | each._asdict() for rule, each in not_judged.items()],
        "metrics": {name: each._asdict() for name, each in sorted(launch.readings.items())},
    }


def as_text(launches: Sequence[Launch], show_all: bool = False) -> str:
    if show_all or len(launches) <= MOST_DIAGNOSED:
        blocks, headed = [], [(_launch_heading(x, f": {x.name}"), x) for x in launches]
    else:
        by_name = grouped(launches, lambda launch: launch.name).values()
        # The costliest first, or without durations the most often launched.
        kernels = sorted(by_name, key=lambda own: (-_seconds(own), -len(own)))
        rest = kernels[MOST_DIAGNOSED:]
        left_out = f" {len(rest):,} cheaper kernels are left out." if rest else ""
        blocks = [
            f"{len(launches):,} launches, by kernel and the costliest first. Each kernel's "
            f"longest launch is diagnosed.{left_out} --all shows every launch."
        ]
        headed = [_kernel_heading(own, _seconds(launches)) for own in kernels[:MOST_DIAGNOSED]]
    diagnosed = [(heading, diagnose(launch.counters)) for heading, launch in headed]
    blocks += ["\n".join([heading, *_lines(diagnosis)]) for heading, diagnosis in diagnosed]
    if any(diagnosis.not_judged for _, diagnosis in diagnosed):
        blocks.append(
            "To judge the rest, profile with `--set full --csv --page raw`. "
            "--json names the metrics that each rule lacks."
        )
    return "\n\n".join(blocks)


def _seconds(launches: Iterable[Launch]) -> float:
    return sum(launch.seconds or 0 for launch in launches)


def _kernel_heading(own: Sequence[Launch], total_seconds: float) -> tuple[str, Launch]:
    longest, seconds = max(own, key=lambda launch: launch.seconds or 0), _seconds(own)
    cost = (
        f", {duration_text(seconds, 6)}, {seconds / total_seconds:.1%} of the time"
        if seconds
        else ""
    )
    count = f"{len(own):,} launches" if own[1:] else "1 launch"
    return f"{longest.name}: {count}{cost}\n  {_launch_heading(longest, '')}", longest


def _launch_heading(launch: Launch, name: str) -> str:
    time = "no duration given" if launch.seconds is None else duration_text(launch.seconds, 6)
    return f"Launch {launch.id}{name}: {time}"


def _lines(diagnosis: Diagnosis) -> Iterator[str]:
    for finding in diagnosis.findings.values():
        yield f"  {'FAULT' if finding.kind.is_fault else 'Found':11}{finding.summary}"
        yield f"  {'':11}Try: {finding.advice}"
    for passed in diagnosis.passed.values():
        yield f"  {'Fine':11}{passed.summary}"
    for reason, rules in diagnosis.gaps.items():
        yield f"  {'Not judged':11}{', '.join(rules)}: {reason}"
