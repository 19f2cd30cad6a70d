"""Several machines' results in one study: merged by git, or gathered on a cluster."""

import re
import subprocess

from rows import RUN, timing
from studies import snakemake

from gemm_ladder import load_results
from gemm_ladder.study.jobs.publish_results import PublishJob
from gemm_ladder.study.plan.plan import make_plan
from gemm_ladder.study.results.rows import Resources
from gemm_ladder.study.results.staged import StagedRows

CLUSTER = ("--profile", "workflow/profiles/slurm")
QUICK = ("sizes=64", "profile=false")
# A dry run prints the resources of such a rule.
RULE_WITH_NO_MESSAGE = """
rule mine:
    output: own_table("mine")
    resources: **ON_THE_CARD
    shell: "false"
"""


def git(*words):
    identity = ("-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=no")
    subprocess.run(["git", *identity, *words], check=True, capture_output=True)


def test_the_folders_of_different_machines_merge_with_no_conflict(study):
    def measure(gpu, minute):
        run = RUN.model_copy(update={"commit": str(minute)})
        row = timing("cublas", minute=minute, gflops=minute, run_id=run.run_id)
        compiled = Resources(kernel="cublas", status="ok", nvrtc="13", code_hash=str(minute))
        staged = StagedRows(runs=[run], rows=[row, compiled], logs={"a.log": gpu})
        staged.write(study.root / "staged.json")
        PublishJob(make_plan(study, {}), gpu).main("staged.json")
        git("add", "results")
        git("commit", "--message", gpu)

    git("init", "--initial-branch", "main")
    measure("rtx3090", 1)
    machines = {"rtx3090": 2, "rtx3090@lab": 3, "rtx3090@home": 4, "l40": 5}
    for gpu, minute in machines.items():
        git("switch", "--create", gpu, "main")
        measure(gpu, minute)
    git("switch", "main")
    for gpu in machines:
        git("merge", "--no-edit", gpu)
    assert dict(load_results()[["gpu", "gflops"]].to_numpy()) == machines


def test_the_slurm_profile_asks_one_gpu_of_each_cards_partition_and_renders_once(study):
    settings = ("--config", "gpu=a100,h100", "partitions={H100: 'big:hopper'}", *QUICK)
    (study.root / "workflow/rules/mine.smk").write_text(RULE_WITH_NO_MESSAGE)
    output = snakemake(study, *CLUSTER, "--dry-run", *settings)
    asked = [set(line.split(", ")) for line in re.findall(r"resources: (.*partition.*)", output)]
    assert len(asked) == 2
    assert any(each >= {"gpu=1", "slurm_partition=a100"} for each in asked)
    assert any(each >= {"gpu=1", "slurm_partition=big", "gpu_model=hopper"} for each in asked)
    counts = dict(re.findall(r"^(\w+) +(\d+)$", output, re.MULTILINE))
    assert [counts[job] for job in ("time_kernel", "publish_results", "render_report")] == [*"221"]


def test_the_partitions_may_list_a_card_with_no_file_that_this_call_leaves_out(study):
    plan = make_plan(study, {"cluster": True, "gpu": "t4", "partitions": {"t4": "a", "b200": "b"}})
    assert (plan.gpus, plan.unidentified) == (("t4",), ())


def test_on_a_cluster_a_job_without_its_card_fails_the_call_and_stores_nothing(study):
    words = ("build/a100/published", "--config", "cluster=true", "gpu=a100", *QUICK)
    assert "is for a100, but found no card" in snakemake(study, *words, fails=True)
    assert not (study.results / "a100").exists()


def test_on_a_cluster_a_card_with_no_file_must_be_the_one_that_was_named(study):
    words = ("--config", "cluster=true", "gpu=b200", *QUICK)
    output = snakemake(study, *words, card="NVIDIA L40", fails=True)
    assert "is for b200, but found the NVIDIA L40" in output
    assert load_results().empty
