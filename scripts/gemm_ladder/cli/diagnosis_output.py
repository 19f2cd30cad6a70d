"""The diagnoses of an export, for a terminal and for programs."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict

from gemm_ladder.diagnose.rules import Diagnosis, diagnose
from gemm_ladder.profile.ncu_export import Launch


def as_json(launches: Iterable[Launch]) -> str:
    records = []
    for launch in launches:
        diagnosis = diagnose(launch.counters)
        findings = [
            {"rule": rule, "is_fault": finding.kind.is_fault, **asdict(finding)}
            for rule, finding in diagnosis.findings.items()
        ]
        records.append(
            {
                "id": launch.id,
                "name": launch.name,
                "seconds": launch.seconds,
                "findings": findings,
                "passed": [{"rule": r, **asdict(x)} for r, x in diagnosis.passed.items()],
                "not_judged": [{"rule": r, **asdict(x)} for r, x in diagnosis.not_judged.items()],
                "metrics": {name: x._asdict() for name, x in sorted(launch.readings.items())},
            }
        )
    return json.dumps(records, indent=2)


def as_text(launches: Iterable[Launch]) -> str:
    diagnosed = [(launch, diagnose(launch.counters)) for launch in launches]
    blocks = ["\n".join(_lines(launch, diagnosis)) for launch, diagnosis in diagnosed]
    if any(diagnosis.not_judged for _, diagnosis in diagnosed):
        blocks.append(
            "To judge the rest, profile with `--set full --csv --page raw`. "
            "--json names the metrics that each rule lacks."
        )
    return "\n\n".join(blocks)


def _lines(launch: Launch, diagnosis: Diagnosis) -> Iterator[str]:
    time = "no duration given" if launch.seconds is None else _duration(launch.seconds)
    yield f"Launch {launch.id}: {launch.name}: {time}"
    for finding in diagnosis.findings.values():
        yield f"  {'FAULT' if finding.kind.is_fault else 'Found':11}{finding.summary}"
        yield f"  {'':11}Try: {finding.advice}"
    for passed in diagnosis.passed.values():
        yield f"  {'Fine':11}{passed.summary}"
    for reason, rules in diagnosis.gaps.items():
        yield f"  {'Not judged':11}{', '.join(rules)}: {reason}"


def _duration(seconds: float) -> str:
    return f"{seconds * 1e3:,.6g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.6g} us"
