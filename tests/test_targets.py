"""Which jobs a target asks for, and what `measure=missing` leaves out."""

from pathlib import Path

import fake_gpu
import pytest
from rows import RUN, START, timing
from studies import RTX3090, add_kernel, copy_study, snakemake

from gemm_ladder.study.experiments import CARD_TABLES
from gemm_ladder.study.experiments.sizes import ThinTiming, VariantTiming
from gemm_ladder.study.jobs.own_experiment import OwnJob
from gemm_ladder.study.jobs.time_kernel import TimeJob
from gemm_ladder.study.plan import stages as plan_stages
from gemm_ladder.study.plan.plan import make_plan
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.rows import Resources, Trial
from gemm_ladder.study.results.staged import StagedRows
from gemm_ladder.study.results.tables import read_table
from gemm_ladder.study.results.winners import staleness

GPU = "rtx3090"


@pytest.fixture
def ladders(study, fake_card):
    half = ("kernels/bf16/parts", "kernels/bf16/bf16_mma.cu", "kernels/bf16/bf16_mma.yaml")
    copy_study(study.root, *half, "kernels/basics")
    add_kernel(study, "mine")
    return study


def stages(study, *goals, **config):
    found = plan_stages.stages(make_plan(study, config), GPU, goals, ())
    return {stage for stage in found if not stage.startswith("compiled/")}


def types(study, stage, kernel="bf16_mma"):
    return {
        problem.dtype for problem, _ in TimeJob(make_plan(study, {}), GPU, stage, kernel).points
    }


def test_quick_times_the_rungs_and_the_baseline_at_one_size(ladders):
    assert stages(ladders, "quick") == {"ceilings", "quick/mine", "quick/bf16_mma", "quick/cublas"}
    assert stages(ladders, "quick", kernels="add") == {"ceilings", "quick/add"}
    for config, side in (({}, 4096), ({"sizes": 512}, 512)):
        params = TimeJob(make_plan(ladders, config), GPU, "quick", "cublas")
        points = [(problem.dtype, problem.columns["m"]) for problem, _ in params.points]
        assert (params.experiment, points) == ("timings", [("float32", side), ("bfloat16", side)])


def test_fp16_is_a_target_of_its_own_and_part_of_everything(ladders):
    added = stages(ladders, "fp16") - stages(ladders, "all")
    assert added == {"fp16/bf16_mma", "fp16/cublas"}
    assert added < stages(ladders, "everything")
    assert (types(ladders, "timings"), types(ladders, "fp16")) == ({"bfloat16"}, {"float16"})


def test_a_card_without_bf16_has_fp16_in_its_main_job(ladders, monkeypatch):
    turing = fake_gpu.facts("Tesla T4").model_copy(update={"compute_capability": "7.5"})
    monkeypatch.setattr(fake_gpu, "facts", lambda _: turing)
    plan = make_plan(ladders, {})
    assert "float16" in {
        problem.dtype for problem, _ in TimeJob(plan, "t4", "timings", "bf16_mma").points
    }
    assert set(plan_stages.stages(plan, "t4", ["fp16"], ())) == set(
        plan_stages.stages(plan, "t4", ["all"], ())
    )


def measure(study, stage, kernel, **config):
    params = TimeJob(make_plan(study, config), GPU, stage, kernel)
    params.main(START.isoformat(), "rows", "log")
    publish(study.results / GPU, [StagedRows.read(Path("rows"))])


def test_only_what_is_missing_or_stale_is_measured_again(study, fake_card):
    def left(**config):
        return stages(study, "all", **{"sizes": 64, "measure": "missing"} | config)

    add_kernel(study, "mine")
    add_kernel(study, "faulty", extra="int fault_wrong;")
    before = left()
    for kernel in ("mine", "faulty"):
        measure(study, "timings", kernel, sizes=64)
    assert before - left() == {"timings/mine", "timings/faulty", "profiled/faulty"}
    assert left(measure="auto") == left(sizes="64,96") == before

    plan = make_plan(study, {"sizes": 64, "measure": "missing"})
    assert plan_stages.timed(plan, GPU, ["mine", "cublas"]) == [f"build/{GPU}/timings/cublas.json"]
    own = OwnJob(plan, GPU)
    assert own.verdicts == {
        "mine": True,
        "faulty": False,
        "cublas": f"build/{GPU}/timings/cublas.json",
    }

    add_kernel(study, "mine", extra="int edited;")
    assert "timings/mine" in left()


@pytest.mark.parametrize("fault", ["FAKE_BUSY", "FAKE_IN_USE"])
def test_a_row_from_a_busy_card_is_still_missing(study, fake_card, monkeypatch, fault):
    monkeypatch.setenv(fault, "1")
    measure(study, "timings", "cublas", sizes=64)
    assert "timings/cublas" in stages(study, "all", sizes=64, measure="missing")


@pytest.mark.slow
def test_everything_that_is_missing_leaves_no_stale_row(study):
    def stored():
        return [row for table in CARD_TABLES for row in read_table(study.results / GPU, table)]

    def run(*words):
        words = (f"build/{GPU}/published", "everything", "--config", "measure=missing", *words)
        return snakemake(study, *words, card=RTX3090, unchecked="1")

    study.config_file.write_text("sizes: 64\nprofile: false\n")
    (study.kernels / "rivals/cublas.yaml").write_text(
        (study.kernels / "rivals/cublas.yaml").read_text().replace("experiments", "#")
    )
    add_kernel(study, "mine")
    add_kernel(study, "rival")
    path = study.kernels / "rival.yaml"
    path.write_text(path.read_text().replace("rung: 1", "rival: true"))
    old = timing("mine", 48).model_dump()
    renewed = [timing("mine", 48), timing("rival", 64)]
    renewed += [Resources(kernel="rival", status="ok", nvrtc="13", code_hash="abc")]
    obsolete = [Trial(**old), ThinTiming(**old), VariantTiming(variant="gone", **old)]
    removed = timing("removed", 64)
    publish(study.results / GPU, [StagedRows(runs=[RUN], rows=[*renewed, *obsolete, removed])])

    run("sizes=32")  # a narrow call keeps the rest
    assert all(row in stored() for row in (renewed[0], *obsolete))
    assert "Dropped 3 stale rows" in run()
    assert not any(staleness()(study.results / GPU, row) for row in stored())
    assert {row.key for row in (*renewed, removed)} <= {row.key for row in stored()}
