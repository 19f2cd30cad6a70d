"""`diagnose`: says what holds back each launch of an ncu export."""

import json
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from gemm_ladder.study.diagnose.rules import Diagnosis, diagnose
from gemm_ladder.study.grouping import grouped
from gemm_ladder.study.importing.sources import read_export
from gemm_ladder.study.parsing.units import duration_text
from gemm_ladder.study.profile.ncu_export import Launch

MOST_DIAGNOSED = 20  # launches, or kernels of a longer export
TO_JUDGE_ALL = "For the rest, profile with --set full --csv --page raw. --json names the metrics."


def main(arguments: Namespace) -> None:
    launches = read_export(arguments.file, arguments.decimal)
    if arguments.json:
        print(json.dumps(list(map(_as_record, launches)), indent=2))
    else:
        print(as_text(launches, arguments.all))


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
    blocks, headed = [], [(f"Launch {x.id}: {x.name}: {_time(x)}", x) for x in launches]
    if len(launches) > MOST_DIAGNOSED and not show_all:
        # The costliest first, or without durations the most often launched.
        by_name = grouped(launches, lambda launch: launch.name).values()
        kernels = sorted(by_name, key=lambda own: (-_seconds(own), -len(own)))
        headed = [_longest(own, _seconds(launches)) for own in kernels[:MOST_DIAGNOSED]]
        blocks.append(
            f"{len(launches):,} launches of {len(kernels):,} kernels. The {len(headed)} costliest "
            "are diagnosed, each by its longest launch. --all shows every launch."
        )
    diagnosed = [(heading, diagnose(launch.counters)) for heading, launch in headed]
    blocks += ["\n".join([heading, *_lines(diagnosis)]) for heading, diagnosis in diagnosed]
    return "\n\n".join(blocks + [TO_JUDGE_ALL] * any(each.not_judged for _, each in diagnosed))


def _seconds(launches: Iterable[Launch]) -> float:
    return sum(launch.seconds or 0 for launch in launches)


def _time(*launches: Launch) -> str:
    return duration_text(_seconds(launches), 6) if _seconds(launches) else "no duration given"


def _longest(own: Sequence[Launch], total_seconds: float) -> tuple[str, Launch]:
    """Of a kernel's launches, under its heading."""
    longest = max(own, key=lambda launch: launch.seconds or 0)
    share = f", {_seconds(own) / total_seconds:.1%} of the time" if _seconds(own) else ""
    heading = f"{longest.name}: {len(own):,} launch{'es' * (len(own) > 1)}, {_time(*own)}{share}"
    return f"{heading}\n  Launch {longest.id}: {_time(longest)}", longest


def _lines(diagnosis: Diagnosis) -> Iterator[str]:
    for finding in diagnosis.findings.values():
        yield f"  {'FAULT' if finding.kind.is_fault else 'Found':11}{finding.summary}"
        yield f"  {'':11}Try: {finding.advice}"
    for passed in diagnosis.passed.values():
        yield f"  {'Fine':11}{passed.summary}"
    for reason, rules in diagnosis.gaps.items():
        yield f"  {'Not judged':11}{', '.join(rules)}: {reason}"
