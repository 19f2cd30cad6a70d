"""The jobs that use the card, called as their rules would call them, on the fake."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from rows import START
from studies import RTX3090, add_kernel, environment

from gemm_ladder.core.describe.kernels import load_probes
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study import gpu
from gemm_ladder.study.describe.sizes import random_shapes
from gemm_ladder.study.experiments import limits
from gemm_ladder.study.experiments.experiment import at
from gemm_ladder.study.experiments.limits import PowerTiming
from gemm_ladder.study.jobs.measure_ceilings import CeilingsJob
from gemm_ladder.study.jobs.profile_kernel import ProfileJob
from gemm_ladder.study.jobs.time_kernel import TimeJob
from gemm_ladder.study.plan.plan import make_plan
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.staged import StagedRows
from gemm_ladder.study.results.tables import read_table


@pytest.fixture
def timed(study, fake_card):
    def run(kernel="cublas", experiment="timings", **config):
        plan = make_plan(study, {"sizes": 64} | config)
        params = TimeJob(plan, *plan.gpus, experiment, kernel)
        params.main(START.isoformat(), "timed.json", "timed.log")
        return StagedRows.read(Path("timed.json"))

    return run


def statuses(staged):
    assert all((row.seconds is None) == (row.status != "ok") for row in staged.rows)
    return [row.status for row in staged.rows]


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("wrong", ["wrong", "wrong", "wrong"]),
        ("crash", ["crashed", "crashed", "crashed"]),
        ("wrong_at_96", ["ok", "wrong", "ok"]),
        ("illegal_access_at_96", ["ok", "crashed", "ok"]),
        ("hang_at_96", ["ok", "hung", "ok"]),
        ("out_of_memory_at_96", ["ok", "out_of_memory", "ok"]),
    ],
)
def test_each_fault_gets_a_row_and_the_job_goes_on(study, timed, fault, expected):
    add_kernel(study, "mine", extra=f"int fault_{fault};")
    assert (
        statuses(timed("mine", sizes="64,96,128", hang_seconds=3, max_call_seconds=1)) == expected
    )


def test_a_kernel_for_a_newer_card_and_a_size_beyond_this_one_say_so(study, timed):
    add_kernel(study, "future")
    with (study.kernels / "future.yaml").open("a") as description:
        description.write("min_compute_capability: 12.0\n")
    assert statuses(timed("future", sizes="64,96")) == ["unsupported"] * 2
    assert statuses(timed(sizes="64,40000,100000")) == ["ok", "over_budget", "out_of_memory"]


def test_a_baseline_that_slips_into_tf32_gives_nobody_a_ratio(study, timed, monkeypatch):
    add_kernel(study, "mine")
    monkeypatch.setenv("FAKE_CUBLAS", "tf32")
    assert statuses(timed("cublas")) + statuses(timed("mine")) == ["wrong", "no_baseline"]


def test_on_a_cluster_a_job_learns_its_card_on_the_node_and_refuses_another(timed, monkeypatch):
    with pytest.raises(StudyError, match=f"is for a100, but found the {RTX3090}"):
        timed(cluster=True, gpu="a100")
    assert not Path("timed.json").exists()
    monkeypatch.setenv("FAKE_BUSY", "1")
    staged = timed(cluster=True, gpu="3090", label="lab")
    assert (statuses(staged), staged.runs[0].card.name) == (["card_busy"], RTX3090)


def test_a_card_in_use_is_measured_with_a_warning_that_its_run_keeps(study, timed, monkeypatch):
    assert not timed().notices
    monkeypatch.setenv("FAKE_IN_USE", "1")
    staged = timed()
    assert statuses(staged) == ["ok"]
    assert "another process was using rtx3090" in staged.notices[0]
    publish(study.results / "rtx3090", [staged])
    record = study.results / "rtx3090" / "runs" / staged.rows[0].run_id / "run.json"
    assert json.loads(record.read_text())["card_in_use"] is True


@pytest.mark.parametrize(
    "switch", ["CUDA_LAUNCH_BLOCKING", "CUBLAS_EMULATE_DOUBLE_PRECISION", "CUBLAS_WORKSPACE_CONFIG"]
)
def test_a_job_drops_a_switch_before_it_starts_cuda(timed, monkeypatch, switch):
    find, planner = gpu.find_card, os.getpid()

    def find_card(ordinal=0):
        assert os.getpid() == planner or switch not in os.environ
        return find(ordinal)

    monkeypatch.setattr(gpu, "find_card", find_card)
    monkeypatch.setenv(switch, "1")
    assert statuses(timed()) == ["ok"]
    assert os.environ[switch] == "1"  # for the user's own rules


def test_each_ceiling_is_stored_with_the_hash_of_its_own_code(study, fake_card):
    params = CeilingsJob(make_plan(study, {}), "rtx3090")
    params.main(START.isoformat(), "ceilings.json", "ceilings.log")
    main, mma = (kernel.code_hash for kernel in load_probes(study).values())
    hashes = {row.ceiling: row.code_hash for row in StagedRows.read(Path("ceilings.json")).rows}
    assert hashes == {"ffma": main, "dram": main, "mma": mma}


def test_ncu_sees_only_the_chosen_card(study, fake_card, monkeypatch, tmp_path):
    (tmp_path / "ncu").write_text('#!/bin/sh\necho "==ERROR== sees $CUDA_VISIBLE_DEVICES."')
    (tmp_path / "ncu").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("FAKE_CARD", f"NVIDIA L40,{RTX3090},NVIDIA L4")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,1")
    plan = make_plan(study, {"gpu": 3090})
    params = ProfileJob(plan, "rtx3090", "cublas")
    params.verdict = True
    params.main(START.isoformat(), "profiled.json", "profiled.log")
    assert StagedRows.read(Path("profiled.json")).notices[0].endswith("sees 1.")


def test_each_profiled_call_lands_under_its_own_size(study, fake_card, monkeypatch):
    for name, value in environment(RTX3090).items():
        monkeypatch.setenv(name, value)
    config = {"profile_size": 96, "profile_small_size": 32, "keep_profiles": True}
    params = ProfileJob(make_plan(study, config), "rtx3090", "cublas")
    params.verdict = True
    words = (START.isoformat(), "profiled.json", "profiled.log")
    params.main(*words)
    rows = StagedRows.read(Path("profiled.json")).rows
    assert [(row.m, row.launch, row.value) for row in rows] == [(32, 0, 1234567), (96, 0, 7654321)]
    assert Path("profiled.ncu-rep").exists()


def test_the_program_under_ncu_opens_no_card_if_its_job_ends_before_its_turn(study, fake_card):
    job = ProfileJob(make_plan(study, {"profile_size": 512}), "rtx3090", "cublas")
    job.begin(START.isoformat(), Path("profiled.json"), Path("profiled.log"))
    Path("job.pickle").write_bytes(pickle.dumps(job))
    words = ("-m", "gemm_ladder.study.jobs", ".profile_kernel:launch_once", "job.pickle")
    for line, opens in ((b"", False), (b"\n", True)):
        env = environment(RTX3090, unchecked="1")
        subprocess.run([sys.executable, *words], input=line, env=env, capture_output=True)
        assert Path("card.lock").exists() == opens


def test_a_kernel_for_aligned_sizes_is_checked_at_those_and_skips_the_others(study, timed):
    for name, fault in (("mine", ""), ("faulty", "int fault_wrong;")):
        add_kernel(study, name, extra=fault)
        with (study.kernels / f"{name}.yaml").open("a") as description:
            description.write("multiple_of: {m: 2, n: 4, k: tile_m}\n")
    staged = timed("mine", sizes="64,64x66x65")
    assert (statuses(staged), staged.passed) == (["ok", "unsupported"], True)
    assert staged.rows[1].detail.startswith("needs n to be a multiple of 4 and k to be")
    assert statuses(timed("faulty")) == ["wrong"]


@pytest.fixture
def small_cubes(monkeypatch):
    monkeypatch.setattr(limits, "TWO_CUBES", cubes := [Shape(64, 64, 64)])
    monkeypatch.setattr(PowerTiming, "points", at(cubes))


def test_a_share_of_the_sms_has_its_own_rows_with_the_baseline_on_it(study, timed, small_cubes):
    add_kernel(study, "mine")
    rows = timed("mine", "sm_shares", sm_shares="0.5,0.25").rows
    assert [(row.sms, row.gflops, row.vs_baseline) for row in rows] == [
        (41, 500, 0.05),
        (20, 250, 0.05),
    ]


def test_a_long_run_keeps_each_window_and_a_newer_run_replaces_them_all(study, timed, small_cubes):
    staged = timed("cublas", "power")
    first, last = staged.rows[0], staged.rows[-1]
    assert (first.gflops, first.throttle_reasons, first.joules) == (20_000, "", 0)
    assert (last.gflops, last.throttle_reasons, last.vs_baseline) == (10_000, "power_cap", 0.5)
    assert last.joules / (last.elapsed_seconds - first.elapsed_seconds) == pytest.approx(300)
    publish(study.results / "rtx3090", [staged])
    publish(study.results / "rtx3090", [timed("cublas", "power", power_seconds=2)])
    assert len(read_table(study.results / "rtx3090", PowerTiming)) == 10


def test_random_shapes_follow_their_seed_and_are_log_uniform():
    assert random_shapes(5, 0) == random_shapes(100, 0)[:5] != random_shapes(5, 1)
    sides = [side for shape in random_shapes(1000, 0) for side in shape]
    assert 32 <= min(sides) < 40 and 7000 < max(sides) <= 8192
    assert sum(side < 512 for side in sides) / len(sides) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(
    ("start", "knows_bfloat16"),
    [
        ("from gemm_ladder.study.jobs import publish_results, report, summarise_run", False),
        ("from gemm_ladder.study import gpu; gpu.load_libraries()", True),
        ("from gemm_ladder.study.cli import try_", True),
    ],
)
def test_only_the_processes_that_compute_wait_for_bfloat16(start, knows_bfloat16):
    code = f"{start}; import numpy; print('bfloat16' in numpy.sctypeDict)"
    said = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert said.strip() == str(knows_bfloat16)
