"""The rivals' target, and what the report says of them."""

import importlib.util
import shutil

import pytest
from reports import Report, passages
from rows import RUN, timing
from studies import REPOSITORY, RTX3090, add_kernel, snakemake, statuses

from gemm_ladder import load_results
from gemm_ladder.study.plan.plan import make_plan
from gemm_ladder.study.plan.stages import stages
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.staged import StagedRows

RIVALS = {"cublaslt", "triton_fp32", "triton_tf32x3", "triton_bf16x6"}


@pytest.fixture
def with_rivals(study):
    shutil.copytree(REPOSITORY.kernels / "rivals", study.kernels / "rivals", dirs_exist_ok=True)
    add_kernel(study, "mine")
    return study


@pytest.mark.parametrize(
    ("goal", "settings", "rivals", "ours"),
    [
        ("all", {}, set(), True),
        ("rivals", {}, RIVALS, False),
        ("everything", {}, RIVALS, True),
        ("all", {"kernels": "cublaslt"}, {"cublaslt"}, False),
        ("everything", {"kernels": "mine"}, set(), True),
    ],
)
def test_rivals_are_timed_only_when_asked_for(with_rivals, fake_card, goal, settings, rivals, ours):
    asked = stages(make_plan(with_rivals, settings), "rtx3090", {goal}, ())
    timed = {stage.removeprefix("timings/") for stage in asked}
    assert (timed & RIVALS, "mine" in timed) == (rivals, ours)


@pytest.mark.skipif(bool(importlib.util.find_spec("triton")), reason="Triton is installed")
@pytest.mark.skipif(not shutil.which("g++"), reason="nvcc needs g++")
def test_without_triton_their_rows_say_so_and_the_run_goes_on(with_rivals):
    snakemake(with_rivals, "rivals", "--config", "sizes=64", card=RTX3090)
    assert statuses(with_rivals) == {
        (name, 64): "ok" if name == "cublaslt" else "missing_tool" for name in RIVALS
    }
    rows = load_results(with_rivals.root).set_index("kernel")
    assert "triton" in rows["detail"]["triton_fp32"]


@pytest.mark.parametrize(("theirs", "is_ahead"), [(1500.0, True), (1010.0, True), (900.0, False)])
def test_the_report_says_where_a_rival_is_ahead(with_rivals, theirs, is_ahead):
    rows = [
        *(timing("mine", size, rel_error=1e-7) for size in (128, 256)),
        timing("cublaslt", 128, gflops=500.0, rel_error=3e-7),
        timing("cublaslt", 256, gflops=theirs, rel_error=4e-7),
        timing("triton_fp32", 256, status="unsupported"),
    ]
    publish(with_rivals.results / "rtx3090", [StagedRows(runs=[RUN], rows=rows)])
    page = Report(with_rivals).page("rivals")
    (line,) = passages(page, 256, "4.0e-07", "unsupported")
    assert (f"**{theirs / 1000:.2f}**" in line, "**1.00**" in line) == (is_ahead, not is_ahead)
