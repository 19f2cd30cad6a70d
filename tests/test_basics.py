"""The basics from its settings to the report, on the fake card."""

import pandas as pd
import pytest
from reports import render_report
from rows import RUN, timing
from studies import REPOSITORY, RTX3090, copy_study, snakemake

from gemm_ladder import load_results
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.describe.settings import load_settings
from gemm_ladder.study.experiments.basics import CpuTiming, LaunchTiming
from gemm_ladder.study.jobs.own_experiment import OwnJob
from gemm_ladder.study.jobs.time_kernel import TimeJob
from gemm_ladder.study.measure import cpu
from gemm_ladder.study.plan.plan import make_plan
from gemm_ladder.study.report.figures.heat_maps import plot_launch_shapes
from gemm_ladder.study.report.results import read_results
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.staged import StagedRows

FILES = (
    "basic.cu",
    "basic.yaml",
    "add.cu",
    "add.yaml",
    "minimum.cu",
    "minimum.yaml",
    "minimum.py",
    "vectors.cuh",
    "elementwise.cuh",
)


@pytest.fixture
def basics(study):
    return copy_study(study.root, *(f"kernels/basics/{name}" for name in FILES))


@pytest.fixture
def timed(basics, fake_card):
    def run(kernel, experiment, *shapes):
        params = TimeJob(make_plan(basics, {}), "rtx3090", experiment, kernel)
        described = load_kernels(basics)[kernel]
        dtypes = dict.fromkeys(problem.dtype for problem, _ in params.points)
        points = [(described.in_type(t).problem(shape), {}) for t in dtypes for shape in shapes]
        params.points = points
        params.main(RUN.started.isoformat(), "staged.json", "log")
        return StagedRows.read(basics.root / "staged.json").rows

    return run


def render(study):
    render_report(study)
    return (study.root / "report/basics.md").read_text(), read_results(study)


def test_the_main_job_times_every_type_and_the_vectors(basics):
    said = snakemake(basics, "--config", "sizes=24", "lengths=2^10,1001", card=RTX3090)
    rows = load_results(basics.root).set_index(["kernel", "dtype", "m"]).sort_index()
    assert set(rows.index) == {
        *(("basic", dtype, 24) for dtype in ("float32", "float64", "int32")),
        *((name, "int32", length) for name in ("add", "minimum") for length in (1024, 1001)),
        ("cublas", "float32", 24),
    }
    assert set(rows["status"]) == {"ok"}
    add, least = (rows.loc[name, "int32", 1024] for name in ("add", "minimum"))
    assert add["gbps"] == pytest.approx(12 * 1024 / add["seconds"] / 1e9, rel=1e-4)
    assert least["gbps"] == pytest.approx(4 * 1025 / least["seconds"] / 1e9, rel=1e-4)
    assert pd.isna(rows.loc["basic", "int32", 24]["gbps"])
    assert "basic (float64)" in said
    assert "`basic`" not in (basics.root / "report/ANALYSIS.md").read_text()
    assert "`minimum`" in (basics.root / "report/basics.md").read_text()


def test_a_type_that_fails_its_checks_does_not_stop_the_others(timed, monkeypatch):
    monkeypatch.setenv("FAKE_BASIC", "wrong_in_float64")
    rows = timed("basic", "timings", Shape(8, 8, 8), Shape(9, 9, 9))
    assert [row.status for row in rows] == ["ok", "ok", "wrong", "wrong", "ok", "ok"]


def test_rows_with_a_cold_l2_are_shown_apart(basics, timed):
    rows = timed("add", "cold_l2", Shape(2**16, 1, 1))
    publish(basics.results / "rtx3090", [StagedRows(runs=[RUN], rows=rows)])
    render(basics)
    assert "`add`, int32, with a cold L2" in (basics.root / "report/basics.md").read_text()


def test_an_own_experiment_is_given_only_float32_products(basics, fake_card):
    params = OwnJob(make_plan(basics, {}), "rtx3090")
    assert tuple(params.verdicts) == ("cublas", "basic")


@pytest.mark.parametrize(
    ("config", "lengths"),
    [
        ({"lengths": "2^20, 7"}, [2**20, 7]),
        ({"sizes": "5,6x2x3"}, [5, 6]),
        ({"sizes": 5, "lengths": 9}, [9]),
    ],
)
def test_sizes_narrow_the_vectors_too_unless_they_have_lengths(study, config, lengths):
    assert list(load_settings(study, config).lengths) == lengths


def test_the_basics_have_sizes_of_their_own(basics, fake_card):
    plan = make_plan(basics, {"basics_sizes": "7,4096x2048x1024"})
    basic, cublas = (TimeJob(plan, "rtx3090", "timings", name) for name in ("basic", "cublas"))
    assert ([str(each) for each, _ in basic.points[:2]], len(cublas.points)) == (
        ["7", "4096x2048x1024"],
        12,
    )


@pytest.mark.parametrize("lengths", ["0", "2^41", "4x4x4", "1e6", "2^999", ""])
def test_a_bad_length_is_refused(study, lengths):
    with pytest.raises(StudyError, match=r"length|too large"):
        load_settings(study, {"lengths": lengths})


@pytest.mark.parametrize(
    ("kernel", "old", "new", "says"),
    [
        ("add", "dtype: int32", "dtype: float32", "need `dtype: int32`"),
        ("add", "[cpu, ", "[power, ", "power is only"),
        ("basic", "dtype: float64", "dtype: int32", "a type needs one entry"),
        ("basic", "basics: true", "rung: 3", "rung is only"),
        ("minimum", "operation:", "auto_for: [int32]\noperation:", "no matmul entry"),
    ],
)
def test_a_description_that_does_not_suit_its_types_is_refused(basics, kernel, old, new, says):
    path = basics.kernels / f"basics/{kernel}.yaml"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(StudyError, match=says):
        make_plan(basics, {"measure": "never"})


@pytest.mark.parametrize(("dtype", "kernel"), [("float64", "cublas"), ("int32", "matmul_int32")])
def test_auto_has_a_kernel_for_each_type(dtype, kernel):
    auto = load_kernels(REPOSITORY)["auto"].in_type(dtype)
    (chosen,) = auto.offered or [auto]
    assert (chosen.name, chosen.precision.dtype) == (kernel, dtype)


def test_the_sweep_finds_the_block_that_the_card_likes(basics, timed):
    rows = timed("add", "launch_shapes", Shape(5000, 1, 1))
    assert len({(row.threads_x, row.blocks, row.one_each) for row in rows}) == len(rows) == 49
    assert max(rows, key=lambda row: row.gbps).threads_x == 64
    sides = timed("basic", "launch_shapes", Shape(8, 8, 8))
    assert {(16, 16), (32, 1), (8, 128)} <= {(row.threads_x, row.threads_y) for row in sides}

    publish(basics.results / "rtx3090", [StagedRows(runs=[RUN], rows=rows)])
    assert len(render(basics)[1].stored[LaunchTiming]) == 49


@pytest.mark.parametrize("best", [32, 256])
def test_the_heat_map_shows_the_best_shape(basics, best):
    cells = {"threads_y": 1, "blocks": 0, "one_each": 1}
    rows = [
        LaunchTiming(
            **timing("basic", gflops=900 + 100 * (x == best)).model_dump(), threads_x=x, **cells
        )
        for x in (32, 64, 256)
    ]
    publish(basics.results / "rtx3090", [StagedRows(runs=[RUN], rows=rows)])
    text, record = render(basics)
    assert f"| {best} \u00d7 1: 1.00 TFLOP/s |" in text
    (axes,) = plot_launch_shapes(record, None).axes
    cells = zip(axes.get_xticklabels(), axes.texts, strict=True)
    assert [label.get_text() for label, cell in cells if cell.get_text() == "100"] == [str(best)]


@pytest.mark.parametrize("kernel", ["basic", "add", "minimum"])
def test_the_cpu_is_timed_and_named(timed, kernel):
    (row,) = timed(kernel, "cpu", Shape(16, 16, 16) if kernel == "basic" else Shape(999, 1, 1))
    assert min(row.loop_seconds, row.numpy_seconds, row.with_copies_seconds) > 0
    assert row.processor == cpu.processor() != ""


def test_a_time_that_is_only_foretold_is_not_stored(basics, timed):
    basics.config_file.write_text("sizes: 1\ncpu_seconds: 1e-9\n")
    (row,) = timed("basic", "cpu", Shape(2 * cpu.BLAS_ROWS, 4, 4))
    assert (row.status, row.loop_seconds, row.numpy_seconds) == ("ok", None, None)


def test_a_wrong_result_on_the_cpu_is_no_yardstick(timed, monkeypatch):
    monkeypatch.setattr(cpu, "numpy_function", lambda task: lambda x, y, out: None)
    (row,) = timed("add", "cpu", Shape(999, 1, 1))
    assert (row.status, row.detail[:10]) == ("no_baseline", "on the CPU")


def test_the_gpus_speed_over_the_cpus_is_given_at_each_size_that_the_cpu_finished(basics):
    rows = []
    for size, speed_up in ((8, 0.5), (16, 30), (32, None)):
        row = timing("basic", size)
        times = {"loop_seconds": speed_up and speed_up * row.seconds, "with_copies_seconds": 1}
        rows.append(CpuTiming(**row.model_dump(), **times, processor="A *fine* chip"))
    publish(basics.results / "rtx3090", [StagedRows(runs=[RUN], rows=rows)])
    text, _ = render(basics)
    assert all(cells in text for cells in ("| 8 | 0.5 |", "| 16 | 30 |", "| 32 | \u2013 |"))
    assert r"A \*fine\* chip" in text


def test_one_slow_timing_of_the_cpu_does_not_flatter_a_kernel(basics):
    copy_study(basics.root, "kernels/basics/tiled16.cu", "kernels/basics/tiled16.yaml")
    rows = [
        CpuTiming(**row.model_dump(), numpy_seconds=factor * row.seconds, with_copies_seconds=1)
        for row, factor in ((timing("basic"), 300), (timing("tiled16"), 10))
    ]
    publish(basics.results / "rtx3090", [StagedRows(runs=[RUN], rows=rows)])
    assert render(basics)[0].count("| 128 | \u2013 | \u2013 | 10 |") == 2
