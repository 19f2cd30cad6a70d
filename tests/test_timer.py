import itertools

import numpy as np
import pytest

from gemm_ladder.study.gpu.interface import Batch, Clocks
from gemm_ladder.study.measure.timer import median_interval, time_against_baseline, time_interleaved


class Scripted:
    """A device whose calls return their own invented duration."""

    def __init__(self, throttle=()):
        self.order, self.clocks = [], Clocks(900, frozenset(throttle))
        self.rests = []

    def time_batch(self, call, count):
        self.order.append(call)
        return Batch(call() * count, self.clocks)

    def rest(self, seconds):
        self.rests.append(seconds)

    def time(self, *calls):
        return time_interleaved(self, calls, 1.0, lambda: None)


@pytest.mark.parametrize(
    ("count", "ranks"), [(3, (1, 3)), (6, (1, 6)), (10, (2, 9)), (20, (6, 15)), (100, (40, 61))]
)
def test_the_interval_has_the_ranks_of_the_sign_test(count, ranks):
    assert median_interval(range(count, 0, -1)) == ranks


def test_the_kernel_and_its_baseline_take_turns_in_batches_of_milliseconds():
    device, calls = Scripted(), [lambda: 1e-4, lambda: 1e-6]
    kernel, baseline = device.time(*calls)
    assert device.order == calls * (len(device.order) // 2)
    assert (kernel.median, baseline.median) == pytest.approx((1e-4, 1e-6))
    assert (kernel.calls_per_batch, baseline.calls_per_batch) == (20, 100)


@pytest.mark.parametrize("after_the_kernel", [1.05e-3, 0.9e-3], ids=["throttled", "warmed up"])
def test_the_baseline_is_taken_at_its_best_and_the_kernel_as_it_ran(after_the_kernel):
    device = Scripted()

    def kernel():
        return 2e-4

    def baseline():
        return after_the_kernel if kernel in device.order else 1e-3

    timed = time_against_baseline(device, [kernel, baseline], 1.0, lambda: None)
    medians = [samples.median for samples in timed]
    assert medians == pytest.approx([2e-4, min(after_the_kernel, 1e-3)])


@pytest.mark.parametrize(("seconds", "rest"), [(0.004, 0.004), (1e-6, 1e-4), (1.0, 0.015)])
def test_the_card_rests_for_half_of_each_round_but_never_long(seconds, rest):
    time_against_baseline(device := Scripted(), [lambda: seconds] * 2, 1.0, lambda: None)
    assert device.rests[-3:] == pytest.approx([rest] * 3)


def test_a_cold_start_is_left_out():
    durations = itertools.chain([0.02] * 4, itertools.repeat(0.01))
    (samples,) = Scripted().time(lambda: next(durations))
    assert set(samples.seconds) == {0.01}


def test_noise_gets_more_samples_until_the_budget_ends():
    rng = np.random.default_rng(0)
    (steady,) = Scripted().time(lambda: 0.01)
    (noisy,) = Scripted().time(lambda: rng.uniform(0.005, 0.015))
    assert len(steady.seconds) == 15
    assert sum(noisy.seconds) == pytest.approx(1.0, abs=0.015)


def test_a_slow_kernel_still_gets_three_samples():
    assert Scripted().time(lambda: 2.5)[0].seconds == [2.5] * 3


def test_a_card_that_always_throttles_is_timed_and_marked():
    (samples,) = Scripted(["heat", "power_cap"]).time(lambda: 0.01)
    expected = {"sm_mhz": 900, "throttled_share": 1, "throttle_reasons": "heat power_cap"}
    assert (samples.median, samples.clock_columns()) == (0.01, expected)
