"""The jobs that visit the card, called as their rules would call them, on the stand-in."""

import json
import os
from pathlib import Path

import pytest
from rows import START
from studies import RTX3090, add_kernel

from gemm_ladder.errors import StudyError
from gemm_ladder.jobs import profile_kernel, time_kernel
from gemm_ladder.jobs.orders import ProfileOrder, TimeOrder, profile_order, time_order
from gemm_ladder.jobs.plan import make_plan
from gemm_ladder.results.publish import Parcel, publish


@pytest.fixture
def timed(study, stand_in):
    def run(kernel="cublas", **config):
        plan = make_plan(study, {"sizes": 64} | config)
        order = TimeOrder.model_validate_json(time_order(plan, *plan.gpus, "timings", kernel))
        time_kernel.main(order, START.isoformat(), "timed.json", "timed.log")
        return Parcel.read(Path("timed.json"))

    return run


def statuses(parcel):
    assert all((row.seconds is None) == (row.status != "ok") for row in parcel.timings)
    return [row.status for row in parcel.timings]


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
    add_kernel(study, "mine", extra=f"// stand-in: {fault}")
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
    monkeypatch.setenv("STAND_IN_CUBLAS", "tf32")
    assert statuses(timed("cublas")) + statuses(timed("mine")) == ["wrong", "no_baseline"]


def test_on_a_cluster_a_job_learns_its_card_on_the_node_and_refuses_another(timed, monkeypatch):
    with pytest.raises(StudyError, match=f"is for a100, but found the {RTX3090}"):
        timed(cluster=True, gpu="a100")
    assert not Path("timed.json").exists()
    monkeypatch.setenv("STAND_IN_BUSY", "1")
    parcel = timed(cluster=True, gpu="3090", label="lab")
    assert (statuses(parcel), parcel.runs[0].card.name) == (["card_busy"], RTX3090)


def test_a_card_in_use_is_measured_with_a_warning_that_its_run_keeps(study, timed, monkeypatch):
    assert not timed().notices
    monkeypatch.setenv("STAND_IN_IN_USE", "1")
    parcel = timed()
    assert statuses(parcel) == ["ok"]
    assert "another process was using rtx3090" in parcel.notices[0]
    publish(study.results / "rtx3090", [parcel])
    record = study.results / "rtx3090" / "runs" / parcel.timings[0].run_id / "run.json"
    assert json.loads(record.read_text())["card_in_use"] is True


def test_ncu_sees_only_the_chosen_card(study, timed, monkeypatch, tmp_path):
    timed()
    (tmp_path / "ncu").write_text('#!/bin/sh\necho "==ERROR== sees $CUDA_VISIBLE_DEVICES."')
    (tmp_path / "ncu").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("STAND_IN_CARD", f"NVIDIA L40,{RTX3090},NVIDIA L4")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,1")
    plan = make_plan(study, {"gpu": 3090})
    order = ProfileOrder.model_validate_json(profile_order(plan, "rtx3090", "cublas"))
    profile_kernel.main(order, START.isoformat(), "timed.json", "profiled.json", "profiled.log")
    assert Parcel.read(Path("profiled.json")).notices[0].endswith("sees 1.")
