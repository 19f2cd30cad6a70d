"""Kernels that are right when they are checked, and still must not get the time that they show."""

import os
import signal
from collections import Counter

import numpy as np
import pytest
from fake_gpu import FakeDevice, multiply_into, right
from rows import START
from studies import add_kernel

from gemm_ladder.__main__ import make_parser
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.jobs.time_kernel import TimeJob
from gemm_ladder.study.plan.plan import make_plan
from gemm_ladder.study.results.rows import Timing
from gemm_ladder.study.results.staged import StagedRows

TIMED = (96, 96)


@pytest.fixture
def install(study, fake_card, monkeypatch):
    """Makes `mine` run `kernel(a, b, c, alpha, beta)`, which returns the GFLOP/s of that call."""

    def run(kernel):
        def multiplier(device, described, usual=FakeDevice.multiplier):
            def multiply(a, b, c, alpha, beta):
                device.elapsed += 2 * c.size * a.shape[1] / kernel(a, b, c, alpha, beta) / 1e9

            return multiply if described.name == "mine" else usual(device, described)

        monkeypatch.setattr(FakeDevice, "multiplier", multiplier)
        add_kernel(study, "mine")

    return run


@pytest.fixture
def row_of(study, install):
    def run(kernel, experiment="timings"):
        install(kernel)
        plan = make_plan(study, {"sizes": TIMED[0]})
        params = TimeJob(plan, *plan.gpus, experiment, "mine")
        params.main(START.isoformat(), "timed.json", "timed.log")
        return StagedRows.read(study.root / "timed.json").of(Timing)[0]

    return run


def honest(*arguments, gflops=1000):
    multiply_into(np, right, *arguments)
    return gflops


def from_the_fourth_call(spoil):
    calls = Counter()

    def kernel(a, b, c, *scalars):
        honest(a, b, c, *scalars)
        calls[c.shape] += 1
        if c.shape == TIMED and calls[c.shape] >= 4:
            spoil(c)
        return 1000

    return kernel


def remembering(key, recall=np.copyto, gflops=30_000):
    results = {}

    def kernel(a, b, c, alpha, beta):
        if c.shape == TIMED and key(a, b) in results:
            recall(c, results[key(a, b)])
            return gflops
        honest(a, b, c, alpha, beta)
        results[key(a, b)] = c.copy()
        return 1000

    return kernel


def by_content(a, b):
    return a.tobytes(), b.tobytes()


def by_magnitude(a, b):
    return by_content(abs(a), abs(b))


CHEATS = {
    "zeros later": (from_the_fourth_call(lambda c: c.fill(0)), "elements are wrong"),
    "less exact later": (from_the_fourth_call(lambda c: c.__imul__(1 + 4e-6)), "relative error"),
    "remembers": (remembering(by_content), "new inputs"),
    "remembers, without looking closely": (remembering(by_magnitude), "elements are wrong"),
    "skips a repeated call": (remembering(by_content, lambda *_: None, 1500), "is nan"),
    "above the peak": (lambda *arguments: honest(*arguments, gflops=3_558_000), "peak"),
}


@pytest.mark.parametrize("experiment", ["timings", "cold_l2"])
@pytest.mark.parametrize(("kernel", "why"), CHEATS.values(), ids=CHEATS)
def test_a_time_that_is_not_that_of_the_work_is_refused(row_of, kernel, why, experiment):
    row = row_of(kernel, experiment)
    assert (row.status, row.gflops) == ("wrong", None)
    assert "the timed calls at 96" in row.detail
    assert why in row.detail


@pytest.mark.parametrize("gflops", [1000, 60_000], ids=["on the FP32 lanes", "on tensor cores"])
def test_an_honest_kernel_gets_its_time(row_of, gflops):
    row = row_of(lambda *arguments: honest(*arguments, gflops=gflops))
    assert (row.status, row.gflops, row.detail) == ("ok", pytest.approx(gflops), "")


def test_an_honest_kernel_may_be_slower_where_sums_cancel(row_of):
    magnitudes = {}

    def guarded(a, b, c, *scalars):
        honest(a, b, c, *scalars)
        first = magnitudes.setdefault((c.shape, by_magnitude(a, b)), abs(c))
        return 1000 if np.array_equal(first, abs(c)) else 100

    assert row_of(guarded).gflops == pytest.approx(1000)


def test_a_short_call_may_take_far_longer_alone_and_be_disturbed_there(row_of, monkeypatch):
    delays = [1e-3, 0, 1e-3]

    def time_batch(device, call, count, usual=FakeDevice.time_batch):
        batch = usual(device, call, count)
        device.batched = getattr(device, "batched", False) or count > 1
        disturbed = delays.pop() if device.batched and count == 1 and delays else 0
        return batch._replace(seconds=batch.seconds + 10e-6 + disturbed)

    monkeypatch.setattr(FakeDevice, "time_batch", time_batch)
    assert row_of(honest).seconds == pytest.approx(1.87e-6, rel=0.01)


def dies_on_one_row(a, b, c, *scalars):
    if c.shape == (1, 257):
        os.kill(os.getpid(), signal.SIGKILL)
    return honest(a, b, c, *scalars)


def test_the_workflow_and_try_both_name_the_case_that_crashes(row_of):
    row = row_of(dies_on_one_row)
    assert row.status == "crashed"
    assert "integers at 1x257x3" in row.detail
    arguments = make_parser().parse_args(["try", "mine", "96"])
    with pytest.raises(StudyError, match=r"crashed.*integers at 1x257x3"):
        arguments.main(arguments)


def test_try_gives_a_remembered_result_no_time(install, capsys):
    install(remembering(by_content))
    arguments = make_parser().parse_args(["try", "mine", "96"])
    assert arguments.main(arguments) == 1
    assert "GFLOP/s" not in capsys.readouterr().out
