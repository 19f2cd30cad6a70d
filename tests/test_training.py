"""The training experiment: its place in the workflow, its job on the CPU, and its report."""

import subprocess
import sys
from functools import partial

import pytest
from reports import Report, passages
from rows import RUN, START
from studies import RTX3090, snakemake
from whole_steps import add_to_auto, on_the_cpu, only, run_job

from gemm_ladder.study.experiments.training import MODELS, MODES, HandedBack, Training, TrainingLoss
from gemm_ladder.study.plan.plan import make_plan
from gemm_ladder.study.plan.stages import stages
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.staged import StagedRows
from gemm_ladder.study.results.winners import attention_hash


@pytest.fixture
def study(study):
    return add_to_auto(study)


@pytest.fixture
def small_models(monkeypatch, fake_card):
    """The same models, but tiny, and on the CPU."""
    torch = pytest.importorskip("torch")
    from gemm_ladder.study.training import models, steps

    assert tuple(models.WORKLOADS) == MODELS
    text = partial(models.sentences, 8, 6, 50)
    mlp = models.Workload(partial(models.Mlp, 2, 16, torch.nn.SiLU), partial(models.points, 20, 16))
    workloads = {
        "gpt2": models.Workload(partial(models.gpt2, 1, 16, 2, 50), text),
        "llama": models.Workload(partial(models.llama, 1, 16, 24, 2, 50), text),
        "mlp": mlp,
    }
    monkeypatch.setattr(models, "WORKLOADS", workloads)
    monkeypatch.setattr(models, "LOSS_TASK", mlp)
    only(monkeypatch, "training", *workloads, "the loss curves", "the small products")
    monkeypatch.setattr(steps, "LOSS_STEPS", 5)
    return on_the_cpu(monkeypatch)


def test_it_runs_when_named_or_with_everything_and_only_with_auto(study, fake_card):
    def trains(goal, **settings):
        return "training" in stages(make_plan(study, settings), "rtx3090", [goal], [])

    assert [trains(goal) for goal in ("all", "training", "everything")] == [False, True, True]
    assert not trains("everything", kernels="mine")


def test_the_run_goes_on_where_pytorch_cannot_train(study, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-fake")  # which hides a real one
    words = ("training", "--config", "sizes=64", "profile=false", "kernels=auto")
    output = snakemake(study, *words, card=RTX3090, cores=2)
    assert "PyTorch" in output.partition("GFLOP/s")[2]
    assert not (study.results / "rtx3090/training.csv").exists()
    assert (study.results / "rtx3090/timings.csv").exists()


def test_without_pytorch_the_job_and_the_import_say_what_to_install(study, fake_card):
    staged = run_job(study, pytorch="")
    assert (staged.rows, "pip install torch" in staged.notices[0]) == ([], True)
    code = "import sys; sys.modules['torch'] = None; import gemm_ladder.torch"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install" in done.stderr.splitlines()[-1]


def test_each_model_is_trained_in_each_mode(study, small_models):
    staged = run_job(study)
    rows = {row.key: row for row in staged.of(Training)}
    assert list(rows) == [(model, mode) for model in MODELS[:3] for mode in MODES]
    for (model, mode), row in rows.items():
        assert 0 < row.gradient_error < 1e-5
        assert row.vs_baseline * row.seconds == pytest.approx(rows[model, "pytorch"].seconds, 1e-4)
        assert row.share_taken == (1 if mode == "ours" else None)
    losses = staged.of(TrainingLoss)
    assert len(losses) == 5 * len(MODES)
    assert 0 < max(row.from_float64 for row in losses) < 1e-5


def test_a_wrong_gradient_gets_no_time_and_the_other_models_go_on(study, small_models):
    right = small_models._plan

    def spoiled(dtype, gemm):
        return right(dtype, gemm._replace(k=23) if gemm.k == 24 else gemm)

    small_models._plan = spoiled
    rows = run_job(study).of(Training)
    found = {row.model: (row.status, bool(row.seconds)) for row in rows}
    assert found == {"gpt2": ("ok", True), "llama": ("wrong", False), "mlp": ("ok", True)}


@pytest.fixture
def only_small_products(small_models, monkeypatch):
    from gemm_ladder.torch import costs, takeover

    monkeypatch.setattr(takeover, "wins", costs.wins)
    only(monkeypatch, "training", "the small products")


def test_each_small_product_is_timed_without_enable_and_with_it(study, only_small_products):
    import gemm_ladder.torch

    rows = {row.key: row for row in run_job(study).of(HandedBack)}
    operations = ("mm", "addmm", "bmm", "baddbmm")
    assert list(rows) == [(each, mode) for each in operations for mode in ("pytorch", "ours")]
    for (operation, _), row in rows.items():
        assert row.seconds_low <= row.seconds <= row.seconds_high
        alone = rows[operation, "pytorch"].seconds
        assert row.vs_baseline * row.seconds == pytest.approx(alone, 1e-4)
    [calls] = gemm_ladder.torch.summary()["calls"]  # of the last operation
    assert calls > 2  # the check's, so the timed ones went through `enable()` too


def test_a_small_product_that_is_taken_gets_no_time(study, small_models):
    staged = run_job(study)
    assert staged.of(HandedBack) == []
    assert "a small mm was not handed back" in staged.notices[-1]


def test_a_small_product_with_other_bits_gets_no_time(study, only_small_products, monkeypatch):
    import torch

    from gemm_ladder.torch import shortcut

    def spoiled(*operands, right=torch.addmm):
        return right(*operands) * (1 + 2**-22 * (shortcut.switch.key != shortcut.OFF))

    monkeypatch.setattr(torch, "addmm", spoiled)
    staged = run_job(study)
    assert staged.of(HandedBack) == []
    assert "a small addmm did not give PyTorch's bits" in staged.notices[-1]


def small_product_rows(**stamp):
    stamp |= {"operation": "bmm", "size": 32, "seconds_low": 9e-6, "seconds_high": 14e-6}
    return [
        HandedBack(mode=mode, seconds=seconds, vs_baseline=10e-6 / seconds, **stamp)
        for mode, seconds in (("pytorch", 10e-6), ("ours", 12.5e-6))
    ]


def test_it_is_missing_until_each_of_its_tables_has_rows(study, fake_card):
    code_hash = make_plan(study, {}).kernel_on("rtx3090", "auto").code_hash
    stamp = {"run_id": RUN.run_id, "code_hash": code_hash, "measured_at": START, "status": "ok"}
    stamp |= {"attention_hash": attention_hash(study)}

    def is_missing_after(*rows):
        publish(study.results / "rtx3090", [StagedRows(rows=list(rows), runs=[RUN])])
        plan = make_plan(study, {"measure": "missing"})
        return "training" in stages(plan, "rtx3090", ["training"], [])

    loss = TrainingLoss(mode="ours", step=1, loss=1, from_float64=0, **stamp)
    steps = (Training(model=x, mode=mode, **stamp) for x in MODELS for mode in MODES)
    assert is_missing_after(*steps, loss)
    assert not is_missing_after(*small_product_rows(**stamp))


def test_the_report_shows_each_model_and_turns_stale_with_the_kernels(study, fake_card):
    code_hash = make_plan(study, {}).kernel_on("rtx3090", "auto").code_hash
    stamp = {"run_id": RUN.run_id, "code_hash": code_hash, "measured_at": START, "pytorch": "2.0"}
    rows = [Training(model="big", mode=mode, status="out_of_memory", **stamp) for mode in MODES]
    stamp |= {"status": "ok"}
    for speed, mode in enumerate(MODES, start=1):
        figures = {"seconds": 0.06 / speed, "vs_baseline": speed, "peak_bytes": 100 + 5 * speed}
        rows += [
            Training(model="mlp", mode=mode, gradient_error=speed * 1e-7, **figures, **stamp),
            *(
                TrainingLoss(mode=mode, step=s, loss=1 / s, from_float64=s * speed * 1e-5, **stamp)
                for s in (1, 2)
            ),
        ]
    rows += small_product_rows(**stamp)
    assert "|" not in Report(study).page("training")
    publish(study.results / "rtx3090", [StagedRows(rows=rows, runs=[RUN])])

    report = Report(study)
    section = report.page("training")
    assert passages(section, "`mlp`", 60, "2.00", "3.00", "1.0e-07", "2.0e-07", "3.0e-07", "1.05")
    assert passages(section, "`big`", "`out_of_memory`")
    assert all(passages(section, "0.5", far) for far in ("2.0e-05", "4.0e-05", "6.0e-05"))
    assert passages(section, "`bmm`", "10 (9 to 14)", "12.5 (9 to 14)", "+2.5")
    assert "stale" not in section

    with (study.kernels / "mine.cu").open("a") as source:
        source.write("constexpr int changed = 1;\n")
    assert passages(Report(study).page("training"), "`mlp`", "stale")
