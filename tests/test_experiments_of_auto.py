"""Real operands, layouts and stacks on the fake card, and how `auto` uses measured winners."""

import re
from collections import Counter
from functools import partial
from pathlib import Path

import fake_gpu
import numpy as np
import pytest
from fake_gpu import HostDevice, facts
from reports import Report, passages
from rows import START, timing
from studies import REPOSITORY, RTX3090, add_kernel, snakemake

from gemm_ladder import load_results
from gemm_ladder.core.describe.cards import Card
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.describe.problems import Gemm
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.check.buffers import Operands
from gemm_ladder.study.check.checker import Checker
from gemm_ladder.study.check.comparison import WrongResultError
from gemm_ladder.study.describe.sizes import random_shapes
from gemm_ladder.study.experiments import programs
from gemm_ladder.study.experiments.inputs import KINDS
from gemm_ladder.study.jobs.time_kernel import TimeJob, name_choice
from gemm_ladder.study.plan import stages as plan_stages
from gemm_ladder.study.plan.plan import make_plan
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.staged import StagedRows
from gemm_ladder.study.results.winners import load_tuned


def offer(study, name, rung, parameter=""):
    add_kernel(study, name, rung)
    path = study.kernels / f"{name}.yaml"
    path.write_text(path.read_text().replace("parameters:", f"auto: true\nparameters:{parameter}"))


def measure(study, experiment, kernel="auto", size=128):
    plan = make_plan(study, {"operands_size": size})
    params = TimeJob(plan, *plan.gpus, experiment, kernel)
    params.main(START.isoformat(), "timed.json", "timed.log")
    staged = StagedRows.read(Path("timed.json"))
    publish(study.results / "rtx3090", [staged])
    return staged.rows


def test_each_kind_of_operands_has_a_row_and_a_normal_one_beside_it(study, fake_card):
    offer(study, "mine", 4)
    rows = measure(study, "operands")
    assert {row.status for row in rows} == {"ok"}
    assert {row.operands for row in rows} == {"normal", *KINDS}
    normal = {(row.shape, row.layout) for row in rows if row.operands == "normal"}
    assert normal == {(row.shape, row.layout) for row in rows}
    page = Report(study).page("operands")
    assert passages(page, "`relu_gradient`", "64x64x112", "tn", "0.20")


def test_layouts_and_stacks_have_their_rows_in_the_report(study, fake_card, monkeypatch):
    monkeypatch.setattr(programs, "STACKS", [(3, Shape(40, 32, 8)), (5, Shape(40, 32, 8))])
    offer(study, "mine", 4)
    layouts = [(row.m, row.layout) for row in measure(study, "layouts") if row.seconds]
    assert layouts == [(m, each) for m in (64, 128) for each in ("nn", "nt", "tn", "tt")]
    assert {row.status for row in measure(study, "batches")} == {"unsupported"}
    stacks = measure(study, "batches", "cublas")
    assert [(row.batch, row.gflops) for row in stacks] == [(3, 20_000), (5, 20_000)]
    report = Report(study)
    assert passages(report.page("operands"), "5 of 40x32x8", "20.0")
    assert passages(report.page("operands"), "128 tt", "0.20")


def test_program_shapes_stand_beside_their_limits(study, fake_card, monkeypatch):
    small = {"wide": Gemm(Shape(400, 500, 100), 1, "nt"), "stack": Gemm(Shape(40, 32, 8), 3)}
    monkeypatch.setattr(programs, "PROBLEMS", small)
    offer(study, "mine", 4)
    rows = measure(study, "program_shapes")
    assert [(row.name, row.status) for row in rows] == [("stack", "unsupported"), ("wide", "ok")]
    assert (study.results / "rtx3090/builtin/program_shapes.csv").is_file()
    # cuBLAS takes 2 us. On this card 1.16 MB take 1.24 us, longer than the arithmetic's 1.12.
    page = Report(study).page("program_shapes")
    assert passages(page, "`wide`", "400x500x100 nt", "0.20", "0.62")
    assert passages(page, "`auto`", "1 of 2", "0.20", "`wide`")


def test_a_gram_matrix_is_timed_on_one_buffer_and_complex64_by_its_8_mnk(
    study, fake_card, monkeypatch
):
    def only_on_one_buffer(a, b, c, *scalars, usual=fake_gpu.right):
        usual(a, b, c, *scalars)
        assert np.shares_memory(a, b) == (a.dtype == "float32")

    def watched(xp, multiply, a, b, c, *scalars, usual=fake_gpu.multiply_into):
        is_timed_size = c.shape == (256, 256)
        return (only_on_one_buffer if is_timed_size else partial(usual, xp, multiply))(
            a, b, c, *scalars
        )

    monkeypatch.setattr(fake_gpu, "multiply_into", watched)
    add_kernel(study, "mine", 4)
    (study.kernels / "mine.py").write_text("def estimate_seconds(*_): return 1e-6")
    with (study.kernels / "mine.yaml").open("a") as description:
        description.write("auto: true\nlauncher: mine.py\ndtypes: [float32, complex64]\n")
    rows = measure(study, "special_products", size=256)
    assert [(row.name, row.dtype, row.choice) for row in rows] == [
        ("gram", "float32", "mine"),
        ("complex", "complex64", "mine"),
    ]
    assert rows[1].gflops * rows[1].seconds == pytest.approx(8 * 256**3 / 1e9, rel=1e-4)
    assert passages(Report(study).page("program_shapes"), "`gram`", "256 nt", "0.20")
    plan = make_plan(study, {})
    for name in ("mine", "auto", "cublas"):
        assert "complex64" not in {
            each.dtype for each, _ in TimeJob(plan, "rtx3090", "timings", name).points
        }


@pytest.mark.parametrize(
    ("kernels", "types"),
    [("auto", {"float32"}), ("all", {"float32", "bfloat16", "float16"})],
)
def test_program_shapes_has_the_half_types_if_the_run_has_their_kernels(fake_card, kernels, types):
    plan = make_plan(REPOSITORY, {"kernels": kernels})
    points = TimeJob(plan, "rtx3090", "program_shapes", "auto").points
    assert Counter(problem.dtype for problem, _ in points) == dict.fromkeys(types, 24)


@pytest.mark.parametrize(
    ("kernel", "types"), [("auto", {"float32"}), ("bf16_general", {"bfloat16", "float16"})]
)
def test_random_shapes_are_the_same_in_both_half_types(fake_card, kernel, types):
    plan = make_plan(REPOSITORY, {"random_count": 7, "random_seed": 0})
    points = TimeJob(plan, "rtx3090", "random_shapes", kernel).points
    assert sorted((problem.dtype, problem.shape) for problem, _ in points) == sorted(
        (dtype, shape) for dtype in types for shape in random_shapes(7, 0)
    )


def test_experiments_are_asked_for_by_a_setting_or_by_everything(study, fake_card):
    def stages(goal, **settings):
        return set(plan_stages.stages(make_plan(study, settings), "rtx3090", [goal], []))

    offer(study, "mine", 4)
    asked = stages("all", experiments="Program_Shapes, thin_shapes") - stages("all")
    assert asked == {"program_shapes/auto", "thin_shapes/auto"}
    assert {*asked, "special_products/auto", "input_families/auto"} <= stages("everything")
    with pytest.raises(StudyError, match="program_shapes"):
        stages("all", experiments="program_shape")


def test_a_kernel_that_ignores_a_transpose_is_wrong():
    def as_if_row_major(a, b, c, alpha, beta):
        c[...] = a @ b.ravel("K").reshape(b.shape)

    checker = Checker(device := HostDevice(), as_if_row_major)
    checker.check_shape(Operands.allocate(device, Gemm(Shape(5, 6, 7), layout="tn")))
    with pytest.raises(WrongResultError):
        checker.check_shape(Operands.allocate(device, Gemm(Shape(5, 6, 7), layout="nt")))


def test_one_wrong_element_of_a_stack_is_found(monkeypatch):
    def spoils_one(a, b, c, alpha, beta):
        np.matmul(a, b, out=c)
        c[6, 2, 3] += 1

    monkeypatch.setattr("gemm_ladder.study.check.accuracy.SLICE_ELEMENTS", 300)
    operands = Operands.allocate(device := HostDevice(), Gemm(Shape(5, 6, 7), batch=7))
    with pytest.raises(WrongResultError, match=r"1 of 210 .* C\[6, 2, 3\]"):
        Checker(device, spoils_one).check_shape(operands)


def test_auto_takes_a_measured_winner_only_where_fresh_rows_show_one(study):
    offer(study, "low", 1)
    offer(study, "high", 2)
    hashes = {name: kernel.code_hash for name, kernel in load_kernels(study).items()}

    def row(kernel, size, gflops, **columns):
        return timing(kernel, size, gflops=gflops, **({"code_hash": hashes[kernel]} | columns))

    rows = [row("high", size, 1000) for size in (64, 128)]
    rows += [row("low", 64, 2000), row("low", 128, 2000, code_hash="stale"), row("low", 256, 2000)]
    publish(study.results / "rtx3090", [StagedRows(rows=[*rows, row("cublas", 64, 9000)])])

    def choice(size, **layout):
        gemm = StridedGemm.without_gaps(Shape(size, size, size), **layout)
        auto = load_tuned(study, "rtx3090")["auto"]
        assert auto.code_hash == hashes["auto"]
        return name_choice(auto, Card(facts(RTX3090), None), gemm)

    assert [choice(size) for size in (64, 128, 256)] == ["low", "high", "high"]
    assert choice(64, layout="nt") == choice(64, batch=2) == "high"


def test_one_run_times_auto_with_its_winner_and_a_second_redoes_nothing(study):
    offer(study, "low", 1, "\n  permille_faster: 2000")
    offer(study, "high", 2)
    words = ("build/rtx3090/published", "--config", "sizes=64", "profile=false")
    snakemake(study, *words, card=RTX3090)
    rows = load_results(study.root).query("kernel == 'auto'").set_index("dtype")
    assert rows["choice"].to_dict() == {"float32": "low", "float64": "cublas"}
    assert rows["gflops"]["float32"] == 3000
    assert not re.search(r"^\|.*stale", Report(study).page("timings"), re.MULTILINE)
    assert not re.search("Checking and timing", snakemake(study, *words, card=RTX3090))
