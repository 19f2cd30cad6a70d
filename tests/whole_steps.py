"""Runs the job of `training` and `programs` in this process, on the CPU."""

from pathlib import Path

import pytest
from fake_torch import FakeCard
from rows import START
from studies import add_kernel

from gemm_ladder.study.experiments import IN_PYTORCH
from gemm_ladder.study.jobs.train_models import PyTorchJob
from gemm_ladder.study.measure.isolate import explain
from gemm_ladder.study.plan.plan import make_plan
from gemm_ladder.study.results.staged import StagedRows


def add_to_auto(study):
    add_kernel(study, "mine")
    with (study.kernels / "mine.yaml").open("a") as description:
        description.write("auto: true\n")
    return study


def run_job(study, experiment="training", pytorch="2.0"):
    params = PyTorchJob(make_plan(study, {"sample_seconds": 0.01}), "rtx3090", experiment)
    params.pytorch = pytorch
    params.main(START.isoformat(), "staged.json", "training.log")
    return StagedRows.read(Path("staged.json"))


def only(monkeypatch, experiment, *names):
    parts = {name: IN_PYTORCH[experiment][name] for name in names}
    monkeypatch.setitem(IN_PYTORCH, experiment, parts)


def on_the_cpu(monkeypatch):
    """Returns the stand-in for our kernels, which takes every product."""
    torch = pytest.importorskip("torch")
    from gemm_ladder.study.training import steps
    from gemm_ladder.torch import takeover

    monkeypatch.setattr(steps, "DEVICE", "cpu")
    monkeypatch.setattr(steps, "get_ready", lambda log: None)
    monkeypatch.setattr(takeover, "wins", lambda *_, **__: True)
    for name in ("synchronize", "reset_peak_memory_stats", "max_memory_allocated"):
        monkeypatch.setattr(torch.cuda, name, lambda: 1)
    # In this process: PyTorch's threads do not survive a fork.
    monkeypatch.setattr("gemm_ladder.study.jobs.card_job.Worker", InThisProcess)
    return FakeCard().put_in(monkeypatch)


class InThisProcess:
    """In a worker's place."""

    def __init__(self, patience, open_card, log):
        self.device, self.log = open_card(log), log

    def remote(self, function, *_):
        def call(*arguments):
            try:
                return function(*arguments)
            except Exception as error:
                raise explain(error) from None

        return call

    def close(self):
        pass
