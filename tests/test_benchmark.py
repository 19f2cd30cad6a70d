"""The experiments' own measurements, on the fake card."""

import pytest
from fake_gpu import FakeDevice
from studies import RTX3090, add_kernel

from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.describe.problems import Gemm
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.check.comparison import WrongResultError
from gemm_ladder.study.describe.settings import Method
from gemm_ladder.study.experiments.inputs import FamilyTiming
from gemm_ladder.study.experiments.limits import SustainedTiming
from gemm_ladder.study.experiments.sizes import ColdTiming
from gemm_ladder.study.measure import benchmark as steps
from gemm_ladder.study.measure.benchmark import Benchmark
from gemm_ladder.study.measure.isolate import NoTimeError

PROBLEM = Gemm(Shape(96, 64, 128))


@pytest.fixture
def benchmark_of(study, monkeypatch):
    def make(fault="none"):
        monkeypatch.setenv("FAKE_CARD", RTX3090)
        add_kernel(study, "mine", rung=2, extra=f"int fault_{fault};")
        kernels = load_kernels(study)
        return Benchmark(FakeDevice(), *kernels.values(), Method(), lambda line="": None)

    return make


MEASUREMENTS = {
    "bursts": Benchmark.in_bursts,
    "cold": ColdTiming.measure,
    "sustained": SustainedTiming.measure,
    "family": lambda benchmark, shape: FamilyTiming.measure(benchmark, shape, "all_positive"),
}


@pytest.mark.parametrize("measure", MEASUREMENTS.values(), ids=MEASUREMENTS)
def test_every_experiment_checks_before_it_times(benchmark_of, measure):
    columns = measure(benchmark_of(), PROBLEM)
    assert (columns["gflops"], columns["vs_baseline"]) == pytest.approx((2000, 0.1))
    with pytest.raises(WrongResultError):
        measure(benchmark_of("wrong_at_96"), PROBLEM)


def test_a_cold_l2_means_turns_through_twice_its_size(benchmark_of):
    benchmark, seen = benchmark_of(), set()
    ours = benchmark.contenders[0]

    def watching(a, *rest):
        if benchmark.device.timing:
            seen.add(a.ctypes.data)
        ours.compute(a, *rest)

    benchmark.contenders[0] = type(ours)(benchmark.device, watching)
    benchmark.contenders.pop()
    ColdTiming.measure(benchmark, PROBLEM)
    assert len(seen) * PROBLEM.bytes >= 2 * benchmark.device.facts.l2_bytes


def test_a_call_that_a_watchdog_would_end_is_not_started(benchmark_of):
    benchmark = benchmark_of()
    benchmark.best_rate = PROBLEM.operations / 2.5
    assert benchmark.allocate(PROBLEM)
    benchmark.device.facts = benchmark.device.facts.model_copy(update={"has_watchdog": True})
    with pytest.raises(NoTimeError, match="watchdog") as caught:
        benchmark.allocate(PROBLEM)
    assert caught.value.status == "over_budget"


@pytest.mark.parametrize(
    ("top_mhz", "pause", "heating", "is_short"),
    [(1695, 0, 2**36, True), (2100, 0, 2**36, False), (1695, 1, 2**36, False), (1695, 0, 1, False)],
)
def test_the_warm_up_is_short_only_for_a_small_product_just_after_the_top_clock(
    benchmark_of, monkeypatch, top_mhz, pause, heating, is_short
):
    benchmark, now, rounds = benchmark_of(), [1.0], []
    device = benchmark.device
    device.setup = device.setup.model_copy(update={"max_sm_mhz": top_mhz})
    monkeypatch.setattr(steps, "HEATING_OPERATIONS", heating)
    monkeypatch.setattr(steps.time, "monotonic", lambda: now[0])
    monkeypatch.setattr(device, "rest", lambda _: rounds.append(now[0]))
    benchmark.in_bursts(PROBLEM)
    first = len(rounds)
    now[0] += pause
    assert benchmark.in_bursts(PROBLEM)["samples"] == 15
    assert (len(rounds) - first < first) == is_short
