"""The experiment on whole programs: its place in the workflow, its job on the CPU, its report."""

import sys
from functools import partial

import pytest
from reports import Report, passages
from rows import RUN, START
from whole_steps import add_to_auto, on_the_cpu, only, run_job

from gemm_ladder.study.experiments.training import MODES, PROGRAMS, ProgramStep
from gemm_ladder.study.jobs.train_models import PyTorchJob
from gemm_ladder.study.plan.plan import make_plan
from gemm_ladder.study.plan.stages import notice_for, stages
from gemm_ladder.study.report.figures.speed import plot_programs
from gemm_ladder.study.report.style import look_of
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.staged import StagedRows

PLAIN = ("pinn", "knn", "complex")


@pytest.fixture
def study(study):
    return add_to_auto(study)


@pytest.fixture
def small_programs(monkeypatch, fake_card):
    torch = pytest.importorskip("torch")
    from gemm_ladder.study.training import programs

    assert tuple(programs.WORKLOADS) == PROGRAMS
    sizes = {"num_hidden_layers": 2, "hidden_size": 32, "intermediate_size": 48}
    sizes |= {"num_attention_heads": 4}
    llama = sizes | {"num_key_value_heads": 2, "vocab_size": 50}
    whisper = {"d_model": 24, "encoder_layers": 1, "max_source_positions": 10}
    text, normal = partial(programs.sentences, 4, 6, 50), programs.normal
    for name, config, batch in (
        ("vit", sizes | {"image_size": 32}, partial(programs.images, 3, 32, 1000)),
        ("bert", sizes, text),
        ("lora", llama, text),
        ("prefill", llama, text),
        ("whisper", whisper, partial(normal, (2, 80, 20))),
        ("pinn", {}, partial(programs.points, 20, 2)),
        ("knn", {}, partial(normal, (30, 22), (40, 22))),
        ("complex", {}, partial(normal, (9, 9), (9, 9), dtype=torch.complex64)),
    ):
        full = programs.WORKLOADS[name]
        small = full._replace(model=partial(full.model, **config), batch=batch)
        monkeypatch.setitem(programs.WORKLOADS, name, small)
    return on_the_cpu(monkeypatch)


def measured(study, monkeypatch, *names):
    only(monkeypatch, "programs", *names)
    return {row.key: row for row in run_job(study, "programs").of(ProgramStep)}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_is_checked_and_timed_in_each_mode(study, small_programs, monkeypatch, name):
    if name not in PLAIN:
        pytest.importorskip("peft")
    rows = measured(study, monkeypatch, name)
    assert list(rows) == [(name, mode) for mode in MODES]
    for row in rows.values():
        assert (row.status, row.detail) == ("ok", "")
        assert 1e-8 < row.rel_error < 1e-5
        assert row.vs_baseline * row.seconds == pytest.approx(rows[name, "pytorch"].seconds, 1e-4)
        assert bool(row.ran) == bool(row.share_taken)
    assert rows[name, "ours"].ran or name == "complex"


def test_the_reference_of_a_llama_is_not_rounded_to_fp32_on_the_way(small_programs):
    pytest.importorskip("transformers")
    import torch

    from gemm_ladder.study.training import programs, steps

    exact = steps._in_float64(programs.WORKLOADS["prefill"].model())
    hidden = exact(torch.tensor([[1, 2, 3]])).last_hidden_state
    assert (hidden != hidden.float()).all()


def test_a_missing_package_costs_only_its_programs(study, small_programs, monkeypatch):
    for package in ("transformers", "peft"):
        monkeypatch.setitem(sys.modules, package, None)
    rows = measured(study, monkeypatch, "vit", "lora", "knn")
    found = {(row.program, row.status, bool(row.seconds)) for row in rows.values()}
    assert found == {("knn", "ok", True), *((x, "missing_tool", False) for x in ("vit", "lora"))}
    assert "peft" in rows["lora", "ours"].detail


def test_a_wrong_output_gets_no_time(study, small_programs, monkeypatch):
    right = small_programs._plan
    small_programs._plan = lambda dtype, x: right(dtype, x._replace(k=23) if x.k == 24 else x)
    rows = measured(study, monkeypatch, "knn", "pinn").values()
    found = {row.program: (row.status, bool(row.seconds)) for row in rows}
    assert found == {"knn": ("wrong", False), "pinn": ("ok", True)}


@pytest.mark.parametrize("has_attention", [False, True])
def test_a_row_also_has_the_speed_without_our_attention(
    study, small_programs, monkeypatch, has_attention
):
    from gemm_ladder.study.training import modes, programs
    from gemm_ladder.torch import shortcut, tally

    def run(_, queries, keys):
        if has_attention and shortcut.switch.attention:
            tally.count(("attention", keys.dtype, keys.device, "attention", ""), (1, 30, 40, 22))
        return queries @ keys.T

    monkeypatch.setitem(programs.WORKLOADS, "knn", programs.WORKLOADS["knn"]._replace(run=run))
    seconds = {"pytorch": 12, "ours": 3, "tf32": 4, modes.GEMMS_ONLY: 6}
    monkeypatch.setattr(modes, "_seconds", lambda mode, *_: seconds[mode])
    row = measured(study, monkeypatch, "knn")["knn", "ours"]
    assert (row.vs_baseline, row.vs_baseline_gemms_only) == (4, 2 if has_attention else 4)
    assert ("attention" in row.ran.split(), row.share_taken) == (has_attention, 1)


def test_only_the_mode_tf32_lets_convolutions_use_it(small_programs):
    import torch

    from gemm_ladder.study.training.modes import in_mode

    for mode in reversed(MODES):
        with in_mode(mode):
            assert torch.backends.cudnn.allow_tf32 == (mode == "tf32")


def store(study, speeds, failed=(), **changed):
    params = PyTorchJob(make_plan(study, {}), "rtx3090", "programs")
    stamp = {"run_id": RUN.run_id, "measured_at": START}
    stamp |= params.hashes | {"pytorch": "2.0"} | changed
    rows = [
        ProgramStep(program=name, mode=mode, status="missing_tool", detail="no peft", **stamp)
        for name in failed
        for mode in MODES
    ]
    stamp |= {"status": "ok", "vs_baseline_gemms_only": 1.25, "ran": "mine attention"}
    for name, ours in speeds.items():
        for mode, speed, error in zip(MODES, (1, ours, 3), (2e-7, 1e-7, 5e-4), strict=True):
            figures = {"seconds": 0.06 / speed, "vs_baseline": speed, "rel_error": error}
            rows.append(ProgramStep(program=name, mode=mode, peak_bytes=1, **figures, **stamp))
    publish(study.results / "rtx3090", [StagedRows(rows=rows, runs=[RUN])])


def test_it_runs_when_asked_for_and_is_missing_until_each_program_has_rows(study, fake_card):
    def runs(goal="all", **settings):
        return "programs" in stages(make_plan(study, settings), "rtx3090", [goal], [])

    assert [runs(), runs("training"), runs("everything")] == [False, False, True]
    without_auto = make_plan(study, {"experiments": "programs", "kernels": "mine"})
    assert "auto is not among the kernels" in notice_for(without_auto, ["all"])
    store(study, dict.fromkeys(PROGRAMS[1:], 2), failed=PROGRAMS[:1])
    assert runs(experiments="programs", measure="missing")
    store(study, {PROGRAMS[0]: 2})
    assert not runs(experiments="programs", measure="missing")


def test_the_report_shows_each_program_and_their_geometric_mean(study, fake_card):
    assert "|" not in Report(study).page("programs")
    store(study, {"knn": 0.5, "vit": 8}, failed=["lora"])
    report = Report(study)
    page = report.page("programs")
    assert passages(
        page, "`vit`", 60, "8.00", "1.25", "3.00", "2.67", "2.0e-07", "5.0e-04", "`attention`"
    )
    assert passages(page, "Geometric mean", "2.00", "1.25", "3.00")
    assert passages(page, "`lora`", "`missing_tool`", "no peft")
    assert "stale" not in page
    of_speed, _ = plot_programs(report.results, look_of(report.results)).axes
    assert [bar.get_width() for bar in of_speed.patches] == [1, 1, 8, 0.5, 3, 3]


@pytest.mark.parametrize("column", ["code_hash", "attention_hash"])
def test_rows_turn_stale_with_the_kernels_and_with_attention(study, fake_card, column):
    store(study, {"vit": 2}, **{column: "abc"})
    assert passages(Report(study).page("programs"), "`vit`", "stale")
