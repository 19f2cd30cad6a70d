"""Puts one launch through every rule. docs/method.md explains them."""

from collections import UserDict
from collections.abc import Callable
from typing import NamedTuple

from gemm_ladder.study.diagnose import memory, pipes, warps
from gemm_ladder.study.diagnose.findings import Finding, NotJudged, Outcome, Passed
from gemm_ladder.study.diagnose.metrics import Counters
from gemm_ladder.study.grouping import grouped

# In the order of mending: a fault early in the list distorts the figures of the later rules.
RULES: dict[str, Callable[[Counters], Outcome]] = {
    "coalescing": memory.coalescing,
    "local memory": memory.spills,
    "shared memory": memory.bank_conflicts,
    "waves": warps.waves,
    "occupancy": warps.occupancy,
    "pipe use": pipes.pipe_use,
    "stalls": warps.stalls,
}


class Diagnosis(NamedTuple):
    """Each rule's answer is in one of the three, under the rule's name."""

    findings: dict[str, Finding]
    passed: dict[str, Passed]
    not_judged: dict[str, NotJudged]

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings.values() if finding.kind.is_fault]

    @property
    def gaps(self) -> dict[str, list[str]]:
        """The rules that could not judge, under each reason."""
        return grouped(self.not_judged, lambda rule: self.not_judged[rule].summary)

    @property
    def advice(self) -> str:
        """The one thing to try next."""
        return next((finding.advice for finding in self.findings.values()), "")


class _Watched(UserDict[str, float]):
    """Counters that note which of them are read."""

    def __init__(self, counters: Counters) -> None:
        self.data, self.read = dict(counters), dict[str, float]()

    def __getitem__(self, metric: str) -> float:
        return self.read.setdefault(metric, self.data[metric])


def diagnose(counters: Counters) -> Diagnosis:
    found = Diagnosis({}, {}, {})
    for name, rule in RULES.items():
        match rule(watched := _Watched(counters)):
            case Finding() as finding:
                found.findings[name] = finding._replace(evidence=watched.read)
            case Passed(summary):
                found.passed[name] = Passed(summary, watched.read)
            case NotJudged(needs, summary):
                found.not_judged[name] = NotJudged([m for m in needs if m not in counters], summary)
    return found
