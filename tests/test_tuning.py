"""Tuning, on the fake card. Its speed and its faults follow a kernel's parameters."""

import shutil
from pathlib import Path

import pytest
from fake_gpu import facts
from reports import render_report
from rows import START
from studies import RTX3090, add_kernel, snakemake

from gemm_ladder import load_results
from gemm_ladder.core.describe.cards import Card
from gemm_ladder.core.describe.kernel import Setting, parse_setting
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.describe.learned import folder_of
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.gpu.choice import choose
from gemm_ladder.study.jobs.publish_results import PublishJob
from gemm_ladder.study.jobs.tune_kernel import TuneJob
from gemm_ladder.study.plan.plan import make_plan
from gemm_ladder.study.plan.stages import notice_for
from gemm_ladder.study.results.rows import Trial
from gemm_ladder.study.results.staged import StagedRows
from gemm_ladder.study.results.winners import load_tuned
from gemm_ladder.study.tune import next_batch, pick_winner

ESTIMATES_BY_M = """
def estimate_seconds(kernel, card, shape):
    return 1.0 if (shape.m > 64) == (kernel.configuration == "large") else 1.2
"""


def add_tunable(study, tuning, more="", extra=""):
    add_kernel(study, "mine", extra=extra)
    path = study.kernels / "mine.yaml"
    steering = "parameters:\n  permille_faster: 0\n  card_likes: 0\n  fault: 0\n"
    described = path.read_text().replace("parameters:\n", steering)
    path.write_text(f"{described}tuning: {tuning}\n{more}")


@pytest.fixture
def tune(study, fake_card):
    def run(publish=True, **config):
        plan = make_plan(study, {"tune_size": 64} | config)
        order = TuneJob(plan, *plan.gpus, "mine")
        order.main(START.isoformat(), "tuned.json", "tuned.log", "2")
        if publish:
            PublishJob(plan, *plan.gpus).main("tuned.json")
        return StagedRows.read(Path("tuned.json"))

    return run


def parameter(study, name, gpu="rtx3090"):
    return load_tuned(study, gpu)["mine"].description.parameters[name]


def outcomes(staged):
    return {row.parameters: row.status for row in staged.of(Trial)}


def test_the_fastest_setting_wins_and_only_on_its_own_card(study, tune):
    add_tunable(study, "{permille_faster: [-100, 50, 200]}")
    assert tune().notices == ["mine at 64: permille_faster=200 is 20.0% faster"]
    assert parameter(study, "permille_faster") == 200
    assert parameter(study, "permille_faster", "rtx4090") == 0
    assert parameter(study, "permille_faster", "rtx3090@lab") == 0


def test_a_winner_lapses_when_its_value_is_no_longer_listed(study, tune):
    add_tunable(study, "{permille_faster: [30, 200]}")
    tune()
    add_tunable(study, "{permille_faster: [30]}")
    assert parameter(study, "permille_faster") == 0
    tune()
    assert parameter(study, "permille_faster") == 30


def test_tuning_says_when_it_had_nothing_to_try(study, tune):
    add_tunable(study, "{tile_m: [0]}")
    assert "no other setting could run" in tune().notices[0]
    plan = make_plan(study, {"kernels": "cublas"})
    assert (notice_for(plan, ["all"]), notice_for(plan, ["tune"])[:17]) == (
        "",
        "Nothing was tuned",
    )


def test_only_a_tunable_kernel_keeps_its_launchers_parameters_from_its_source(study):
    """Another's hash must stay what stored rows have."""
    for tuning, in_the_source in (("{}", True), ("{fault: [1]}", False)):
        add_tunable(study, tuning, "launcher: cublas.py\n")
        assert ("fault" in load_kernels(study)["mine"].sources["parameters.cuh"]) == in_the_source


def test_a_winner_lapses_when_its_kernel_is_edited(study, tune):
    add_tunable(study, "{permille_faster: [200]}")
    tune()
    with (study.kernels / "mine.cu").open("a") as source:
        source.write("int edited;\n")
    assert parameter(study, "permille_faster") == 0
    assert len(tune().of(Trial)) == 2


@pytest.mark.parametrize(
    ("parameters", "says"),
    [
        ("huge", "no configuration 'huge'"),
        ("tile_q=2", "Unknown parameter"),
        ("", "two rows of mine"),
    ],
)
def test_a_stored_winner_that_makes_no_sense_names_its_file(study, tune, parameters, says):
    add_tunable(study, "{permille_faster: [200]}")
    tune()
    path = study.results / "rtx3090" / "tuning.csv"
    path.write_text(path.read_text().replace("permille_faster=200", parameters))
    with pytest.raises(StudyError, match=f"tuning.csv: .*{says}"):
        load_tuned(study, "rtx3090")


def test_a_fast_setting_that_is_wrong_or_crashes_never_wins(study, tune):
    add_tunable(study, "{fault: [1, 2, 3]}")
    path = study.kernels / "mine.yaml"
    path.write_text(path.read_text().replace("  fault: 0", "  fault: 0\n  faults_are_fast: 1"))
    # The third is right in its trial, and is caught by the whole contract before the final.
    assert outcomes(tune()) == {
        "": "ok",
        "fault=1": "wrong",
        "fault=2": "crashed",
        "fault=3": "wrong",
    }
    assert parameter(study, "fault") == 0


def test_the_compiler_rules_out_what_cannot_run(study, tune):
    assertion = 'static_assert(card_likes != 7, "unlucky");\n'
    add_tunable(study, "{card_likes: [7], tile_m: [0, 4096]}", extra=assertion)
    details = {
        row.parameters: row.detail for row in tune().of(Trial) if row.status == "unsupported"
    }
    assert "unlucky" in details["card_likes=7"]
    assert "cannot be worked out" in details["tile_m=0"] or "whole number" in details["tile_m=0"]
    assert "more threads" in details["tile_m=4096"]


def test_a_search_that_runs_out_of_time_goes_on_where_it_stopped(study, tune):
    add_tunable(study, "{permille_faster: [50, 200]}")
    tried = []
    for _ in range(3):
        staged = tune(tune_seconds=1e-9)
        tried += outcomes(staged)
        assert ("out of time" in staged.notices[0]) == (len(tried) < 3)
    assert tried == ["", "permille_faster=50", "permille_faster=200"]
    assert parameter(study, "permille_faster") == 200
    done = tune()
    assert done.rows == []


def test_trials_that_were_never_published_are_not_lost(study, tune):
    add_tunable(study, "{permille_faster: [200]}")
    (first,) = tune(publish=False, tune_seconds=1e-9).of(Trial)
    Path("tuned.json").unlink()
    assert first in tune().of(Trial)
    shutil.rmtree(study.results / "rtx3090")
    assert first not in tune().of(Trial)


def columns(seconds, spread=0.0):
    return {"seconds": seconds, "seconds_low": seconds - spread, "seconds_high": seconds + spread}


@pytest.mark.parametrize(
    ("challenger", "wins"),
    [(columns(90), True), (columns(90, 12), False), (columns(99.5), False), (columns(105), False)],
    ids=["clear", "within the noise", "too small", "slower afresh"],
)
def test_noise_cannot_win(challenger, wins):
    setting = parse_setting("stages=4")
    winner = pick_winner({Setting(): columns(100), setting: challenger})
    assert (winner == setting) == wins


def test_the_search_finds_a_gain_that_takes_two_changes_at_once(study):
    add_tunable(study, "{tile_m: [4, 8], tile_n: [4, 8], card_likes: [1, 2]}")
    kernel, speeds = load_kernels(study)["mine"], {}
    while batch := next_batch(kernel, [Setting()], speeds):
        for setting in batch:
            both = {("tile_m", 4), ("tile_n", 4)} <= set(setting.changes)
            speeds[setting] = 2 + len(setting.changes) if both else 1 / (1 + len(setting.changes))
    assert max(speeds.values()) == 5
    assert len(speeds) < 27


def test_a_family_has_a_winner_for_each_tuned_shape_and_the_model_for_others(study, tune):
    family = "launcher: mine.py\nconfigurations: {small: {}, large: {permille_faster: 300}}\n"
    add_tunable(study, "{}", family)
    (study.kernels / "mine.py").write_text(ESTIMATES_BY_M)
    tune(sizes="32")
    kernel, card = load_tuned(study, "rtx3090")["mine"], Card(facts(RTX3090), None)
    gemms = [StridedGemm.without_gaps(Shape(m, 32, 32)) for m in (32, 33, 100)]
    configurations = [choose(kernel, card, gemm).configuration for gemm in gemms]
    assert configurations == ["large", "small", "large"]
    assert kernel.code_hash != load_kernels(study)["mine"].code_hash


def test_the_report_has_the_gain_and_the_loss_with_another_cards_winner(study, tune, monkeypatch):
    def report(page="tuning.md"):
        render_report(study)
        return (study.root / "report" / page).read_text()

    add_tunable(study, "{card_likes: [1, 2]}")
    path = study.kernels / "mine.yaml"
    monkeypatch.setenv("FAKE_LIKES", "0.25")
    tune()
    assert "| card\\_likes=2 | 1.50 \u00d7 |  |" in report()

    monkeypatch.setenv("FAKE_LIKES", "-0.1")
    monkeypatch.setenv("FAKE_CARD", "NVIDIA GeForce RTX 4090")
    tune()
    swaps = [line for line in report().splitlines() if line.count("RTX") == 2 and "`mine`" in line]
    assert [line.split("|")[-2].strip() for line in swaps] == [
        "RTX 4090: 0.67 \u00d7",
        "RTX 3090: 0.80 \u00d7",
    ]

    path.write_text(path.read_text().replace("fault: 0", "fault: 0\n  more: 1"))
    assert "`mine`" not in report()


def test_matmul_looks_in_the_folder_that_the_config_labels(study):
    assert folder_of(study, facts(RTX3090)) == "rtx3090"
    study.config_file.write_text("sizes: 64\nlabel: lab\n")
    assert folder_of(study, facts(RTX3090)) == "rtx3090@lab"


@pytest.mark.parametrize("text", ["a=1 b=-2", "b = -2  a=1"])
def test_parameters_read_the_same_in_any_order(text):
    assert str(parse_setting(text)) == "a=1 b=-2"


def test_parameters_that_are_none_say_so():
    with pytest.raises(StudyError, match="not a list of parameters"):
        parse_setting("a=1 b=fast")


def test_the_rule_tunes_and_the_next_run_times_the_winner(study):
    add_tunable(study, "{permille_faster: [200]}", "auto: true\n")
    config = ("--config", "sizes=64", "tune_size=64", "profile=false", "kernels=mine,auto")
    assert "is 20.0% faster" in snakemake(study, "tune", *config, card=RTX3090)
    assert load_results(study.root).empty
    snakemake(study, "random_shapes", *config, "random_count=2", "random_seed=4", card=RTX3090)
    rows = load_results(study.root).query("dtype == 'float32'").set_index("kernel")
    assert list(rows.gflops) == pytest.approx([1200, 1200])
    assert rows.choice["auto"] == "mine"
    shapes, timings = ((study.root / f"report/{p}.md").read_text() for p in ("shapes", "timings"))
    assert "| `auto` | float32 | 2 | 0 | 0 | 2 | 0.06 \u00d7 |" in shapes
    assert "| none |" in timings  # of stale kernels
