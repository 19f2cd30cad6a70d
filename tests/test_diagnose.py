"""Each rule finds its fault, and avoids the conclusions that counters invite."""

from collections import defaultdict

import pytest
from exports import HEALTHY
from hypothesis import given
from hypothesis import strategies as st
from studies import REPOSITORY

from gemm_ladder.study.diagnose import metrics as m
from gemm_ladder.study.diagnose.findings import Kind
from gemm_ladder.study.diagnose.rules import RULES, diagnose
from gemm_ladder.study.profile.ncu import METRICS
from gemm_ladder.study.results.rows import Counter
from gemm_ladder.study.results.tables import read_table

IDLE = {m.SM_HEADLINE: 30, m.ISSUE: 30, m.FMA: 25}
SIXTEEN_SECTORS = {m.LOAD_SECTORS: 16.5 * HEALTHY[m.LOAD_REQUESTS]}
CLOGGED = {m.L1: 96, m.STALLS["lg_throttle"]: 200}


def faults(counters):
    return [fault.kind for fault in diagnose(counters).faults]


def ideal(actual, needed):
    return dict(zip(m.GLOBAL_SECTORS, (actual, needed), strict=True))


@pytest.mark.parametrize(
    ("spoiled", "kind"),
    [
        ({m.LOAD_SECTORS: 96e6}, Kind.UNCOALESCED),
        (SIXTEEN_SECTORS | CLOGGED | {m.LSU: 6}, Kind.UNCOALESCED),
        (SIXTEEN_SECTORS | ideal(50e6, 12e6), Kind.UNCOALESCED),
        (ideal(100e6, 24e6), Kind.UNCOALESCED),  # in its stores
        ({m.SHARED_LOADS.conflicts: 20e6}, Kind.BANK_CONFLICTS),
        (dict(zip(m.SHARED_STORES, (18e6, 14e6), strict=True)), Kind.BANK_CONFLICTS),
        ({m.LOCAL_SECTORS: 40e6}, Kind.SPILLS),
        (IDLE, Kind.LOW_OCCUPANCY),
        (IDLE | {m.WAVES: 0.25}, Kind.PARTIAL_WAVE),
        (IDLE | {m.WAVES: 1.1, m.OCCUPANCY: 60}, Kind.PARTIAL_WAVE),
    ],
)
def test_a_spoiled_kernel_gets_its_own_fault_and_no_other(spoiled, kind):
    diagnosis = diagnose(HEALTHY | spoiled)
    (fault,) = diagnosis.faults
    assert fault.kind == kind
    assert diagnosis.advice == fault.advice != ""
    assert fault.evidence and fault.evidence.items() <= (HEALTHY | spoiled).items()


INNOCENT = {
    "low occupancy under a full pipe": {m.OCCUPANCY: 12.5},
    "float4": SIXTEEN_SECTORS,
    "float4 that fills L1": SIXTEEN_SECTORS | CLOGGED | {m.LSU: 24},
    "float4 of known width": SIXTEEN_SECTORS | CLOGGED | {m.LSU: 6} | ideal(50e6, 49e6),
    "a scattered epilogue": ideal(2e6, 0.25e6) | {m.LOAD_SECTORS: 0, m.LOAD_REQUESTS: 0},
    "compact loads": ideal(13e6, 2e6),
    "conflicts in a few stores": {m.SHARED_STORES.conflicts: 3e6},
    "a few local loads": {m.LOCAL_SECTORS: 14e3},
    "half a wave that fills a pipe": {m.WAVES: 0.5},
    "a launch of microseconds": IDLE | {m.DURATION: 3000},
}


@pytest.mark.parametrize("change", INNOCENT.values(), ids=INNOCENT)
def test_what_only_looks_bad_is_no_fault(change):
    assert faults(HEALTHY | change) == []


@pytest.mark.parametrize(
    ("change", "kind", "unit"),
    [
        ({}, Kind.BOUND, "fma"),
        ({m.FMA: 20}, Kind.BOUND, "issue"),
        ({m.SM_HEADLINE: 98, m.MEMORY_HEADLINE: 98, m.LSU: 98, m.L1: 98.5}, Kind.BOUND, "lsu"),
        (IDLE | {m.DRAM: 90}, Kind.BOUND, "dram"),
        (IDLE | {m.SM_HEADLINE: 80, m.TENSOR_ON_ADA: 80}, Kind.BOUND, "tensor"),
        (IDLE | {m.SM_HEADLINE: 80, m.TENSOR_ON_ADA: 80, m.TENSOR: 40}, Kind.BOUND, "tensor"),
        (IDLE | {m.SM_HEADLINE: 95}, Kind.BOUND, "unknown"),
        (IDLE, Kind.NO_UNIT_FULL, "l1"),
        (IDLE | {m.ISSUE: 90}, Kind.NO_UNIT_FULL, "l1"),  # busy only while its few blocks ran
    ],
)
def test_the_full_unit_is_named(change, kind, unit):
    finding = diagnose(HEALTHY | change).findings["pipe use"]
    assert (finding.kind, finding.subject) == (kind, unit)


@pytest.mark.parametrize("limiter", m.BLOCK_LIMITS)
def test_low_occupancy_names_its_limiter(limiter):
    (fault,) = diagnose(HEALTHY | IDLE | {m.BLOCK_LIMITS[limiter]: 1}).faults
    assert fault.subject == limiter


def test_a_warp_that_is_ready_is_not_stalled():
    waiting = HEALTHY | {m.STALLS["mio_throttle"]: 18.15}
    assert "91%" in diagnose(waiting).findings["stalls"].summary
    assert "stalls" in diagnose(waiting | {m.STALLS["not_selected"]: 19}).passed


@pytest.mark.parametrize(
    ("counters", "rule", "needs"),
    [
        (HEALTHY | SIXTEEN_SECTORS, "coalescing", m.GLOBAL_SECTORS.ideal),
        ({m.OCCUPANCY: 12.5}, "occupancy", m.SM_HEADLINE),
        ({m.DRAM: 3}, "pipe use", m.FMA),
        ({m.LOCAL_SECTORS: 5}, "local memory", m.INSTRUCTIONS),
        ({m.SHARED_LOADS.conflicts: 5e6}, "shared memory", m.SHARED_LOADS.wavefronts),
        ({m.STALLS["barrier"]: 2}, "stalls", m.CYCLES_PER_INSTRUCTION),
        ({m.STALLS["wait"]: 2, m.CYCLES_PER_INSTRUCTION: 40}, "stalls", m.STALLS["barrier"]),
    ],
)
def test_a_rule_that_cannot_judge_says_what_it_needs(counters, rule, needs):
    assert needs in diagnose(counters).not_judged[rule].needs


@given(
    st.dictionaries(st.sampled_from(sorted(m.KNOWN)), st.sampled_from([0, 1, 80, 1e9]), min_size=20)
)
def test_every_rule_answers_whatever_the_counters(counters):
    found = diagnose(counters)
    assert sorted([*found.findings, *found.passed, *found.not_judged]) == sorted(RULES)


def test_a_launch_that_did_nothing_fills_no_unit():
    counters = dict.fromkeys((m.SM_HEADLINE, m.MEMORY_HEADLINE, m.ISSUE), 0)
    assert diagnose(counters).findings["pipe use"].kind == Kind.NO_UNIT_FULL


def test_the_profiling_job_asks_for_all_that_the_rules_need():
    assert not diagnose(dict.fromkeys(METRICS, 8.0) | {m.LOAD_REQUESTS: 0.5}).not_judged


@pytest.mark.parametrize("gpu", ["h100", "h200"])
def test_the_measured_kernels_get_the_faults_that_they_were_written_with(gpu):
    launches = defaultdict(dict)
    for row in read_table(REPOSITORY.results / gpu, Counter):
        if row.m == 2048:
            launches[row.kernel, row.launch][row.metric] = row.value
    assert faults(launches["naive", 0]) == [Kind.UNCOALESCED]
    assert faults(launches["vectorized", 0]) == [Kind.BANK_CONFLICTS]
    for kernel in ("coalesced", "warptile", "cublas", "cublas_tf32"):
        assert faults(launches[kernel, 0]) == []


def test_a_partial_wave_tells_idle_sms_from_half_empty_ones():
    limits = dict.fromkeys(m.BLOCK_LIMITS.values(), 3)
    summary = diagnose(IDLE | limits | {m.WAVES: 0.33}).findings["waves"].summary
    assert " 3," in summary and " 1.0" in summary
