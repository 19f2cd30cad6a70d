"""`gemm-ladder compare` tells a change from noise."""

import random
import shutil

import pandas as pd
import pytest
from exports import gemm_ladder
from rows import RUN, timing
from studies import add_kernel

from gemm_ladder import load_results
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.study.experiments.basics import LaunchTiming
from gemm_ladder.study.experiments.sizes import RandomTiming, ThinTiming, VariantTiming
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.runs import Setup
from gemm_ladder.study.results.staged import StagedRows

SECONDS = timing().seconds


@pytest.fixture
def compare(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def compare(before, after, *paths, runs=(RUN, RUN)):
        for side, rows, run in zip("ab", (before, after), runs, strict=True):
            publish(tmp_path / side / "results/rtx3090", [StagedRows(runs=[run], rows=rows)])
        status = gemm_ladder("compare", *(paths or ("a/results", "b/results")))
        return status, " ".join("".join(capsys.readouterr()).split())

    return compare


@pytest.mark.parametrize(
    ("before", "after", "status", "says"),
    [
        ({}, {"gflops": 965}, 0, "1 level"),
        ({}, {"gflops": 1035}, 0, "1 level"),
        ({}, {"gflops": 950}, 1, "SLOWER rtx3090 naive 128 4.19 us 4.42 us -5.0%"),
        ({}, {"gflops": 1050, "code_hash": "new"}, 0, "+5.0%"),
        (
            {},
            {"status": "wrong", "detail": "C[0, 1]"},
            1,
            "BROKE rtx3090 naive 128 4.19 us wrong C[0",
        ),
        ({}, {"status": "compile_error"}, 1, "1 broke"),
        ({}, {"status": "over_budget"}, 1, "SLOWER rtx3090 naive 128 4.19 us over_budget"),
        ({}, {}, 0, "1 not measured again"),
        ({}, {"status": "out_of_memory"}, 0, "1 other status"),
        ({"status": "wrong"}, {}, 0, "1 mended"),
        ({"status": "wrong"}, {"status": "wrong"}, 0, "1 level"),
        (
            {"baseline_seconds": 1},
            {"gflops": 800, "baseline_seconds": 1.25},
            1,
            "the baseline moved",
        ),
        (
            {"seconds_low": SECONDS * 0.9, "seconds_high": SECONDS * 1.1},
            {"gflops": 900, "seconds_low": SECONDS, "seconds_high": SECONDS * 1.2},
            0,
            "1 level",
        ),
    ],
)
def test_only_a_loss_beyond_the_noise_is_a_regression(compare, before, after, status, says):
    found, said = compare([timing(**before)], [timing(**after)])
    assert found == status
    assert says in said
    assert ("code" in said) == ("code_hash" in after)


def test_rows_of_one_folder_alone_are_listed_and_are_no_regression(compare):
    status, said = compare([timing(), timing(size=256)], [timing(), timing("mine", status="wrong")])
    assert status == 0
    assert "a/results: rtx3090, naive: 256" in said
    assert "1 gone" in said and "No regression" not in said
    assert "b/results: rtx3090, mine: 128 (wrong)" in said


def test_the_other_experiments_are_compared_too(compare):
    before, after = ([VariantTiming(**timing(gflops=g).model_dump(), variant="x")] for g in (9, 5))
    status, said = compare(before, after)
    assert status == 1 and "naive (variants, x)" in said


@pytest.mark.parametrize(
    "paths", [("a", "b"), ("a/results/rtx3090", "b"), ("a/results/rtx3090", "b/results/rtx3090")]
)
def test_a_study_or_a_cards_folder_will_do(compare, paths):
    assert compare([timing()], [timing(gflops=500)], *paths)[0] == 1


@pytest.mark.parametrize(("paths", "says"), [((), "b/results"), (("a", "typo"), "typo")])
def test_folders_that_cannot_be_compared_are_an_error_and_not_a_pass(compare, paths, says):
    status, said = compare([timing()], [timing(size=256)], *paths)
    assert status == 2 and says in said


def test_each_launch_shape_of_a_sweep_is_compared(compare):
    def sweep(*rates):
        rows = (timing("basic", gflops=rate).model_dump() for rate in rates)
        return [LaunchTiming(**row, threads_x=x) for row, x in zip(rows, (32, 64), strict=True)]

    status, said = compare(sweep(1000, 1000), sweep(300, 1000))
    assert (status, "SLOWER rtx3090 basic (launch_shapes, threads_x=32)" in said) == (1, True)


def noisy_run(seed, factor=lambda kernel, size: 1, edited=""):
    """600 rows. Two such runs differ by 1.7% a row, and so by over 4% in about one row of 50."""
    noise = random.Random(seed)
    return [
        timing(
            kernel,
            size=size,
            gflops=1000 * noise.lognormvariate(0, 0.012) * factor(kernel, size),
            code_hash="new" if kernel == edited else "old",
        )
        for kernel in (f"k{number}" for number in range(100))
        for size in (128, 256, 512, 1024, 2048, 4096)
    ]


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_two_runs_of_the_same_code_have_no_regression_among_many_rows(compare, seed):
    status, said = compare(noisy_run(0), noisy_run(seed))
    assert status == 0 and "unconfirmed" in said


@pytest.mark.parametrize(
    ("factor", "edited"),
    [
        (lambda kernel, size: 0.8 if (kernel, size) == ("k7", 512) else 1, ""),
        (lambda kernel, size: 0.945 if kernel == "k7" else 1, ""),
        (lambda kernel, size: 0.93 if (kernel, size) == ("k7", 512) else 1, "k7"),
    ],
    ids=["one row by much", "one kernel by little", "one row of an edited kernel"],
)
def test_a_real_loss_is_found_among_many_noisy_rows(compare, factor, edited):
    status, said = compare(noisy_run(0), noisy_run(1, factor, edited))
    assert status == 1 and 0 < said.count("SLOWER rtx3090 k7 ") == said.count("SLOWER")


@pytest.mark.parametrize(("baseline_after", "status"), [(2.26e-6, 0), (2e-6, 1), (1.7e-6, 1)])
def test_a_launch_that_costs_the_baseline_more_too_is_no_regression(
    compare, baseline_after, status
):
    def row(seconds, baseline_seconds):
        return timing(gflops=2 * 128**3 / seconds / 1e9, baseline_seconds=baseline_seconds)

    assert compare([row(2e-6, 2e-6)], [row(2.26e-6, baseline_after)])[0] == status


def test_rows_that_were_not_measured_again_excuse_no_loss(compare):
    after = noisy_run(0, lambda kernel, size: 0.95 if (kernel, size) == ("k7", 512) else 1)
    assert compare(noisy_run(0), after)[0] == 1


@pytest.mark.parametrize(("gflops", "status"), [(750, 1), (1000, 0)])
def test_a_differing_power_limit_driver_or_library_is_named(compare, gflops, status):
    def run(watts, cublas, driver):
        versions = {"cublas": cublas, "driver": driver, "cupy": "14.2.0"}
        return RUN.model_copy(update={"setup": Setup(power_limit_watts=watts, versions=versions)})

    runs = run(350, "13.1.0", "580.1"), run(200, "12.4.5", "550.2")
    before, after = timing(run_id=runs[0].run_id), timing(gflops=gflops, run_id=runs[1].run_id)
    found, said = compare([before], [after], runs=runs)
    assert found == status and "14.2.0" not in said
    assert all(
        fact in said for fact in ("W: 350", "before, 200", "13.1.0", "12.4.5", "580.1", "550.2")
    )


def test_a_hundred_rows_of_one_folder_alone_take_one_short_line(compare):
    many = [RandomTiming(**timing(size=size).model_dump()) for size in range(100, 200)]
    _, said = compare([timing()], [timing(), *many])
    assert "naive (random_shapes): 100, 101, 102, 103 (100 rows in all)" in said


@pytest.fixture
def edited(study, tmp_path):
    """A study whose kernel was measured at two sizes and then edited, with a copy from before."""
    add_kernel(study, "naive")
    rows = [timing(size=s, code_hash=load_kernels(study)["naive"].code_hash) for s in (128, 256)]
    publish(study.results / "t4", [StagedRows(runs=[RUN], rows=rows)])
    assert not load_results()["stale"].any()
    shutil.copytree(study.results, tmp_path / "before")
    add_kernel(study, "naive", extra="#define CHANGED\n")
    return study


@pytest.mark.parametrize(
    ("outcome", "status", "says", "stale"),
    [
        ("ok", 0, "1 level, 1 stale", [False, True]),
        ("over_budget", 1, "1 slower, 1 stale", [False, True]),
        ("card_busy", 0, "both: 2 stale", [True, True]),
    ],
)
def test_the_old_codes_row_is_never_counted_as_level(edited, capsys, outcome, status, says, stale):
    row = timing(minute=1, status=outcome, code_hash=load_kernels(edited)["naive"].code_hash)
    publish(edited.results / "t4", [StagedRows(rows=[row])])
    assert gemm_ladder("compare", "../before", "results") == status
    said = capsys.readouterr().out
    assert says in said and "No regression" not in said
    assert list(load_results()["stale"]) == stale


def test_results_open_while_a_description_is_broken_and_none_is_called_fresh(edited):
    (edited.kernels / "naive.yaml").write_text("rung: [")
    assert list(load_results()["stale"]) == [True, True]


@pytest.mark.parametrize(
    ("resave", "status", "says"),
    [
        (lambda frame: frame.assign(note="\xb5s").to_csv().encode("cp1252"), 2, "not UTF-8"),
        (lambda frame: frame.drop(columns="dtype").to_csv().encode(), 2, "lacks the column dtype"),
        (lambda frame: frame.drop(columns="run_id").to_csv().encode(), 2, "run_id is missing"),
        (lambda frame: frame.dropna(axis=1).to_csv().encode(), 1, "SLOWER"),
    ],
)
def test_a_table_is_read_or_refused_by_name(compare, tmp_path, resave, status, says):
    compare(*([timing(), ThinTiming(**timing(gflops=g).model_dump())] for g in (2, 1)))
    path = tmp_path / "b/results/rtx3090/thin_shapes.csv"
    path.write_bytes(resave(pd.read_csv(path)))
    found, said = compare([], [])
    assert found == status and says in said and "thin_shapes" in said
