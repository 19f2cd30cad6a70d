"""The Slurm profile against a real Slurm, with the fake card on its one node."""

import os
import re
import subprocess

import pytest
from one_node import slurm
from studies import RTX3090, snakemake

from gemm_ladder import load_results

pytestmark = pytest.mark.xdist_group("slurm")

PROFILE = ("--profile", "workflow/profiles/slurm", "--slurm-status-command", "squeue")
SMALL = ("sizes=64", "profile=false")
TYPED = "partitions={rtx3090: 'mixed:rtx-3090'}"
# The executor would wait 10 s longer each time that it finds no job ended.
IMPATIENCE = """
from snakemake_executor_plugin_slurm import Executor

Executor.next_seconds_between_status_checks = property(lambda _: 0.2, lambda *_: None)
"""


@pytest.fixture(scope="module")
def cluster():
    with slurm() as client:
        yield client


@pytest.fixture
def submit(study, cluster, monkeypatch):
    """Runs the workflow, and returns each job's partition and request for GPUs."""
    monkeypatch.setenv("SLURM_CONF", cluster["SLURM_CONF"])
    (study.root / "workflow/rules/impatience.smk").write_text(IMPATIENCE)

    def run(target, *settings):
        cards = {"card_mixed": RTX3090, "card_gh200": "NVIDIA GH200 480GB"}
        words = (target, *PROFILE, "--config", *SMALL, *settings)
        snakemake(study, *words, **cards)
        jobs = subprocess.check_output(["scontrol", "--oneliner", "show", "job"], text=True)
        ours = (job for job in jobs.splitlines() if os.fspath(study.root) in job)
        return {re.search(r"Partition=(\S+).* (TresPer\S+gpu\S+)", j).groups() for j in ours}

    return run


def test_a_type_with_a_hyphen_and_a_card_with_no_file_are_measured_in_one_call(study, submit):
    asked = submit("report/timings.md", "gpu=rtx3090,GH200", TYPED)
    assert {(partition, re.sub("gres[:/]", "", gpus)) for partition, gpus in asked} == {
        ("mixed", "TresPerJob=gpu:rtx-3090:1"),
        ("gh200", "TresPerJob=gpu:1"),
    }
    rows = load_results()[["gpu", "status"]].to_numpy().tolist()
    assert rows == [["gh200480gb", "ok"], ["rtx3090", "ok"]]


def test_a_site_that_uses_gres_gets_no_other_request(study, submit):
    (request,) = submit("build/rtx3090/timings/cublas.json", "gpu=rtx3090", "gres=true", TYPED)
    assert re.fullmatch("TresPerNode=gres[:/]gpu:rtx-3090:1", request[1])
    assert '"status": "ok"' in (study.root / "build/rtx3090/timings/cublas.json").read_text()
