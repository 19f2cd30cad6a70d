"""The attention experiment, from its setting to its section of the report."""

import itertools
import shutil
from pathlib import Path

import pytest
from reports import Report, passages
from rows import START
from studies import REPOSITORY, RTX3090, snakemake
from whole_steps import InThisProcess

from gemm_ladder.study.experiments import IN_PYTORCH
from gemm_ladder.study.experiments.attention import CASES, DIRECTIONS, AttentionTiming, Case
from gemm_ladder.study.jobs.train_models import PyTorchJob
from gemm_ladder.study.plan.plan import make_plan
from gemm_ladder.study.plan.stages import stages
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.staged import StagedRows


@pytest.fixture
def measure(study, fake_card, monkeypatch):
    """On the CPU, where `attention` is PyTorch's. The baseline takes 600 us, and ours 200."""
    torch = pytest.importorskip("torch")
    from gemm_ladder.study.measure import attention

    shutil.copytree(
        REPOSITORY.kernels / "attention", study.kernels / "attention", dirs_exist_ok=True
    )
    for name in list(CASES):
        monkeypatch.delitem(CASES, name)
    monkeypatch.setitem(CASES, "grouped", Case(1, 2, 1, 16, 8, "causal"))
    cells = [{"case": "grouped", "direction": x} | CASES["grouped"]._asdict() for x in DIRECTIONS]
    monkeypatch.setitem(IN_PYTORCH, "attention", {"grouped": (AttentionTiming, cells)})
    monkeypatch.setattr(attention, "DEVICE", "cpu")
    times = itertools.cycle([6e-4, 2e-4])
    monkeypatch.setattr(attention, "_seconds", lambda call: next(times))
    monkeypatch.setattr("gemm_ladder.study.jobs.card_job.Worker", InThisProcess)
    torch.set_num_threads(1)
    return attention


def run_job(study):
    params = PyTorchJob(make_plan(study, {}), "rtx3090", "attention")
    params.main(START.isoformat(), "staged.json", "attention.log")
    return StagedRows.read(Path("staged.json"))


def is_planned(study, goal="all", **settings):
    return "attention" in stages(make_plan(study, settings), "rtx3090", [goal], [])


def test_it_runs_when_asked_for_until_it_is_stored_and_again_once_its_code_changes(study, measure):
    def is_missing():
        return is_planned(study, experiments="attention", measure="missing")

    assert (is_planned(study), is_missing()) == (False, True)
    publish(study.results / "rtx3090", [run_job(study)])
    page = Report(study).page("programs")
    assert (
        "| `grouped` | 1, 2 on 1, 16, 8 | causal | `math` | 200 | 3.00 \N{MULTIPLICATION SIGN} |"
        in page
    )
    assert "| Geometric mean | | | | | 3.00 " in page
    assert passages(Report(study).page(), "geometric mean", "3.00", "`grouped`")
    assert not is_missing()

    with (study.kernels / "attention/halves.py").open("a") as source:
        source.write("TOP = 1\n")
    assert is_missing()
    assert "| `grouped` stale |" in Report(study).page("programs")


def test_a_kernel_that_is_right_only_near_one_gets_no_time(study, measure, monkeypatch):
    def in_a_fixed_scale(q, k, v, *rest, right=measure.attention, **options):
        return right(q, k, v + 1e-12 - 1e-12, *rest, **options)

    monkeypatch.setattr(measure, "attention", in_a_fixed_scale)
    staged = run_job(study)
    assert [(row.status, row.seconds) for row in staged.rows] == [("wrong", None)] * 2
    assert "on values of 1e-30, out is off by" in staged.notices[0]
    publish(study.results / "rtx3090", [staged])
    assert passages(Report(study).page("programs"), "`grouped`", "`wrong`")


@pytest.mark.slow
def test_the_run_goes_on_where_pytorch_cannot_use_the_card(study, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-fake")  # which hides a real one
    words = ("--config", "sizes=64", "profile=false", "kernels=cublas", "experiments=attention")
    assert "attention was measured (missing_tool" in snakemake(study, *words, card=RTX3090, cores=2)
    assert not (study.results / "rtx3090/builtin/attention.csv").exists()
    assert (study.results / "rtx3090/timings.csv").exists()


def test_a_wrong_case_costs_no_other_its_time(study, measure, monkeypatch):
    def wrong_if_causal(*tensors, right=measure.attention, **options):
        return right(*tensors, **options) * (1.01 if options["is_causal"] else 1)

    monkeypatch.setattr(measure, "attention", wrong_if_causal)
    monkeypatch.setitem(CASES, "plain", CASES["grouped"]._replace(mask="none"))
    table, keys = (parts := IN_PYTORCH["attention"])["grouped"]
    parts["plain"] = (table, [key | {"case": "plain", "mask": "none"} for key in keys])
    assert [row.status for row in run_job(study).rows] == ["wrong", "wrong", "ok", "ok"]
