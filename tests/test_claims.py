"""Each verdict, and each experiment's findings, follow the stored rows."""

from dataclasses import replace

import pytest
from reports import Report, passages
from rows import RUN, timing
from studies import add_kernel, copy_study

from gemm_ladder.study.diagnose import metrics
from gemm_ladder.study.experiments.limits import BandwidthTiming, PowerTiming, ShareTiming
from gemm_ladder.study.experiments.sizes import RandomTiming
from gemm_ladder.study.report.analysis import claims, comparisons, limits
from gemm_ladder.study.report.figures import speed
from gemm_ladder.study.report.results import CardInfo, read_results, summary_of
from gemm_ladder.study.report.style import house_style, look_of, to_svg
from gemm_ladder.study.results.rows import Ceiling, Counter, PublishedRate, Timing

HOLDS, FAILS, UNKNOWN = claims.Answer
LADDER = {"plain": 2000, "tiled": 10_000, "top": 14_000, "cublas": 20_000}


class Lab:
    """Invents results. A card with no run is described by its datasheet."""

    def __init__(self, study):
        for name, rung in (("plain", 2), ("tiled", 5), ("top", 6)):
            add_kernel(study, name, rung)
        self.study, self.empty = study, read_results(study)
        self.kernels, self.rows, self.runs = self.empty.kernels, {}, {}

    def add(self, gpu, model, kernel, size, gflops, baseline=20_000, **columns):
        cells = timing(kernel, size, gflops=gflops, code_hash=self.kernels[kernel].code_hash)
        cells = cells.model_dump() | {"vs_baseline": gflops / baseline} | columns
        cells["seconds"] = 2 * cells["m"] * cells["n"] * cells["k"] / gflops / 1e9
        self.keep(gpu, model(**cells))

    def keep(self, gpu, row):
        key = (row.key, getattr(row, "elapsed_seconds", 0), getattr(row, "metric", ""))
        self.rows.setdefault((gpu, type(row)), {})[key] = row

    def ladder(self, gpu, size=4096, scale=1, **changes):
        rates = LADDER | changes
        for kernel, rate in rates.items():
            self.add(gpu, Timing, kernel, size, rate * scale, rates["cublas"] * scale)

    def control(self, gain):
        for gpu, rate in (("h100", 1000), ("h200", 1000 * gain)):
            self.add(gpu, BandwidthTiming, "cublas", 8192, rate, rate, m=8)

    def long_run(self, size, burst, settled, reasons="power_cap", joules_a_second=500, watts=480):
        for step in range(1, 16):
            sensors = {
                "joules": joules_a_second and joules_a_second * step / 5,
                "watts": watts,
                "throttle_reasons": reasons * (step > 3),
            }
            window = {"elapsed_seconds": step / 5, "burst_gflops": burst} | sensors
            self.add("h100", PowerTiming, "top", size, settled if step > 3 else burst, **window)

    def profile(self, gpu, **full_units):
        units = ("FMA", "LSU", "L1", "L2", "DRAM")
        for kernel, full in full_units.items():
            row = timing(kernel, 2048, code_hash=self.kernels[kernel].code_hash)
            call = row.model_dump(include=set(Counter.model_fields))
            percents = dict.fromkeys(units, 10) | ({full: 90} if isinstance(full, str) else full)
            for unit, percent in percents.items():
                reading = {"metric": getattr(metrics, unit), "value": percent}
                self.keep(gpu, Counter(**call, **reading, launch=0, launch_name=kernel))

    def run(self, gpu, in_use=False, **facts):
        card = RUN.card.model_copy(update=facts)
        run = RUN.model_copy(update={"card": card, "card_in_use": in_use})
        self.runs[gpu] = {RUN.run_id: run}

    def results(self):
        """In memory, which is many times faster than through the files."""
        cards, stored = dict(self.empty.cards), {model: [] for model in self.empty.stored}
        for gpu, _ in self.rows:
            sheet = cards.get(gpu.partition("@")[0], CardInfo(gpu, None, {})).datasheet
            cards[gpu] = CardInfo(gpu, sheet, self.runs.get(gpu, {}))
        for (gpu, model), rows in self.rows.items():
            for row in rows.values():
                stale = model is not Ceiling and row.code_hash != self.kernels[row.kernel].code_hash
                stored[model].append(summary_of(row, cards[gpu], stale))
        stored[PublishedRate] = self.empty.stored[PublishedRate]
        tuned = dict.fromkeys(cards, self.kernels)
        return replace(self.empty, stored=stored, cards=cards, tuned=tuned)

    def claim(self, number):
        return claims.findings(self.results())["claims"][number - 1]

    def verdict(self, number):
        claim = self.claim(number)
        return claim.answer, claim.on_proxy

    def report(self):
        return Report(self.study, self.results())

    def words(self, number):
        """The claim's part of the report."""
        return self.report().page("claims").split("\n## ")[number]


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory):
    return Lab(copy_study(tmp_path_factory.mktemp("claims")))


@pytest.fixture
def lab(shared_lab):
    shared_lab.rows, shared_lab.runs = {}, {}
    return shared_lab


def test_a_smaller_gpu_narrows_the_gap_only_if_the_rung_gains(lab):
    lab.ladder("h100")
    assert lab.verdict(1) == (UNKNOWN, False)  # although the published figures would say it holds
    quarter = {"sm_share": 0.25, "sms": 33}
    lab.add("h100", ShareTiming, "top", 4096, 4000, baseline=5000, **quarter)
    assert lab.verdict(1) == (HOLDS, True)
    lab.add("h100", ShareTiming, "top", 4096, 3500, baseline=3600, **quarter)
    assert lab.verdict(1) == (FAILS, True)
    assert lab.claim(1).parts[0].witnesses[0].fair_share == pytest.approx(0.7)
    assert passages(lab.words(1), 33, "`top`", "97.2%", "70.0%")
    lab.ladder("t4", scale=0.2, top=18_000)
    assert lab.verdict(1) == (HOLDS, True)
    lab.ladder("rtx4050", scale=0.2, top=18_000)
    assert lab.verdict(1) == (HOLDS, False)
    lab.ladder("rtx4050", scale=0.2, top=14_400)  # inside the noise
    assert lab.verdict(1) == (FAILS, False)


def test_a_claim_about_a_mobile_card_is_untested_until_one_is_measured(lab):
    def verdicts():
        rows = (row for row in lab.report().section("claims").splitlines() if "| **" in row)
        return [row.split("**")[1].lower() for row in rows]

    lab.ladder("h100")
    lab.add("h100", ShareTiming, "top", 4096, 3600, baseline=5000, sm_share=0.25, sms=33)
    assert lab.verdict(1) == (FAILS, True) and verdicts() == [*["untested"] * 4, UNKNOWN]
    assert passages(lab.report().section("claims"), 33, "72.0%", "70.0%", "proxy")
    assert FAILS not in (lab.report().page() + lab.words(1)).lower()
    lab.ladder("rtx4050", scale=0.2)
    assert verdicts()[:4] == [FAILS, "untested", "untested", FAILS]


def test_the_drop_at_4096_needs_a_throttled_or_a_mobile_card(lab):
    lab.ladder("h100", 2048)
    lab.ladder("h100", scale=1.1)
    lab.long_run(2048, 14_000, 14_000)
    lab.long_run(4096, 15_000, 12_000, reasons="")
    assert lab.verdict(2) == (UNKNOWN, False)
    lab.long_run(4096, 15_000, 12_000)
    assert lab.verdict(2) == (HOLDS, True)
    lab.long_run(4096, 15_000, 13_900)
    assert lab.verdict(2) == (FAILS, True)
    lab.ladder("rtx4050", 2048, scale=0.3)
    lab.ladder("rtx4050", scale=0.2)
    assert lab.verdict(2) == (HOLDS, False)
    lab.ladder("h100", scale=0.9)  # the large card drops too
    assert lab.verdict(2) == (FAILS, False)


def test_bandwidth_is_judged_on_twins_until_a_mobile_card_is_profiled(lab):
    lab.ladder("h100")
    lab.ladder("h200", scale=1.4)
    assert lab.verdict(3) == (HOLDS, True)
    lab.ladder("h200")
    lab.control(gain=1.4)
    assert lab.verdict(3) == (FAILS, True)
    assert not lab.report()["twins"][0].control_is_weak
    lab.control(gain=1.1)
    assert lab.report()["twins"][0].control_is_weak
    assert passages(lab.report().page("experiments"), "1.10", "weak")
    lab.control(gain=1.02)
    assert lab.verdict(3) == (UNKNOWN, True)
    lab.ladder("rtx4050")
    lab.profile("rtx4050", plain="DRAM", tiled="DRAM", top="L1")
    assert lab.verdict(3) == (HOLDS, False)
    lab.profile("rtx4050", tiled="L1")
    assert lab.verdict(3) == (FAILS, False)


def test_the_dram_probe_is_a_control_where_the_thin_product_gains_nothing(lab):
    stamp = timing().model_dump(include={"status", "run_id", "code_hash", "measured_at"})
    for gpu, gbps in (("h100", 3000), ("h200", 4500)):
        lab.ladder(gpu)
        lab.keep(gpu, Ceiling(ceiling="dram", value=gbps, unit="GB/s", **stamp))
    lab.control(gain=1.02)
    assert lab.verdict(3) == lab.verdict(4) == (FAILS, True)
    (pair,), text = lab.report()["twins"], lab.report().page("experiments")
    assert (pair.is_probed, pair.ratio, pair.control_gains) == (True, 1.5, False)
    assert passages(text, "reads DRAM", "1.50") and passages(text, "8x8192x8192", "1.02")


def test_the_findings_own_up_to_random_shapes_that_are_slower(lab):
    lab.ladder("h100")
    for size, gflops in ((100, 30_000), (200, 20_000), (300, 12_000)):
        lab.add("h100", RandomTiming, "top", size, gflops)
    (sweep,) = lab.report()["sweeps_in"]("random_shapes")
    assert [sweep.count(each) for each in ("faster", "level", "slower")] == [1, 1, 1]
    assert passages(lab.report().section("findings"), 300, "0.60", "loss")


def test_twins_are_found_by_their_figures_and_not_their_names(lab):
    lab.run("narrow")
    lab.ladder("narrow")
    lab.ladder("wide")

    def twins(**changes):
        lab.run("wide", **{"memory_bus_bits": 768} | changes)
        return [(pair.narrow.gpu, pair.ratio) for pair in limits.find_twins(lab.results())]

    assert twins() == [("narrow", 2)]
    assert twins(sm_count=84) == twins(boost_mhz=1900) == twins(memory_bus_bits=400) == []


def test_tiling_must_gain_more_on_the_card_with_less_bandwidth(lab):
    lab.ladder("h200")
    lab.ladder("h100", plain=1500)
    assert lab.verdict(4) == (HOLDS, True)
    lab.ladder("h100", plain=1950)
    assert lab.verdict(4) == (FAILS, True)
    lab.control(gain=1)
    assert lab.verdict(4) == (UNKNOWN, True)
    lab.ladder("rtx4050", scale=0.2, plain=1000)
    assert lab.verdict(4) == (HOLDS, False)
    lab.run("other", name="Another Laptop GPU")
    lab.ladder("other", scale=0.2, plain=3000)
    assert lab.verdict(4) == (UNKNOWN, False) and lab.claim(4).is_disputed
    assert (
        UNKNOWN in lab.words(4).lower() and len(passages(lab.words(4), "`tiled`", "`plain`")) == 2
    )


def test_profiles_must_sort_the_kernels_as_their_timings_do(lab):
    lab.ladder("h100", 2048)
    lab.profile("h100", plain="LSU", tiled="L1")
    assert lab.verdict(5) == (UNKNOWN, False)
    lab.profile("h100", top="FMA", cublas="FMA")
    assert lab.verdict(5) == (HOLDS, False) and not lab.claim(5).is_fragile
    report = lab.report()
    limits = ("the load/store pipe in 1", "L1 and shared memory in 1", "the FMA pipe in 1")
    assert passages(report.section("findings"), *limits)
    (use,) = lab.claim(3).parts[0].witnesses  # with one card, its counters are the evidence
    assert (use.bound, len(use.percents)) == ([], 4) and passages(lab.words(3), "DRAM", 4, "10%")
    lab.ladder("h100", 2048, tiled=16_000)
    assert lab.verdict(5) == (FAILS, False)


def test_a_verdict_on_profiling_that_another_sorting_would_overturn_says_so(lab):
    lab.ladder("h100", 2048)
    lab.profile("h100", plain={"ISSUE": 80, "FMA": 65}, tiled="L1", top="FMA", cublas="FMA")
    assert lab.verdict(5) == (HOLDS, False)
    assert lab.claim(5).is_fragile and passages(lab.words(5), "Holds", "fails")
    assert passages(lab.words(5), "`plain`", "`top`", "`cublas`", "0.20", "`tiled`", "slower")
    # Issue is named, and not the FMA pipe at 65%.
    assert passages(lab.report().section("findings"), "instruction issue in 1")


def test_rows_of_other_code_or_of_a_shared_card_decide_nothing(lab):
    lab.ladder("h100")
    lab.add("rtx4050", Timing, "top", 4096, 19_000, code_hash="older")
    assert lab.verdict(1) == (UNKNOWN, False)
    lab.add("rtx4050", Timing, "top", 4096, 19_000)
    assert lab.verdict(1) == (HOLDS, False)
    lab.run("rtx4050", in_use=True, sm_count=20)
    assert lab.verdict(1) == (UNKNOWN, False)


@pytest.mark.parametrize(
    ("joules_a_second", "watts", "per_joule"),
    [(500, 480, 25), (500, None, 24), (500, 9000, 24), (9000, None, None)],
)
def test_power_comes_from_the_sensor_unless_it_is_missing_or_implausible(
    lab, joules_a_second, watts, per_joule
):
    lab.long_run(4096, 15_000, 12_000, joules_a_second=joules_a_second, watts=watts)
    ((run,),) = limits.findings(lab.results())["long_runs"]
    assert (run.gflops, run.gflop_per_joule) == pytest.approx((12_000, per_joule))


def test_a_ratio_splits_into_sms_lanes_clock_and_efficiency(lab):
    lab.add("h100", Timing, "cublas", 4096, 52_800, sm_mhz=2000)
    lab.add("t4", Timing, "cublas", 4096, 3000, sm_mhz=1000)
    split = comparisons.findings(lab.results())["across_cards"][1].splits["cublas"]
    factors = (split.sms, split.lanes, split.clock, split.efficiency)
    assert factors == pytest.approx((40 / 132, 0.5, 0.5, 0.75))
    assert passages(lab.report().page("experiments"), "T4", "37.0%", "0.30", "0.75")


def test_the_experiments_are_worded_and_drawn_with_their_failures(lab):
    for gpu in ("h100", "h200"):
        lab.add(gpu, Timing, "top", 4096, 14_000)
    lab.control(gain=1.4)
    lab.add("h100", ShareTiming, "top", 4096, 3850, sm_share=0.25, sms=33)
    lab.long_run(4096, 15_000, 12_000, reasons="heat")
    failed = timing("cublas", 4096, status="unsupported", detail="why")
    lab.keep("h200", ShareTiming(**failed.model_dump(), sm_share=0.25))
    results = lab.results()
    report = lab.report()
    timings = report.page("timings")
    assert passages(report.page("experiments"), "`top`", "80.0%", "`heat`")
    assert passages(timings, "H200", r"sm\_shares", 4096, "unsupported", "why")
    assert passages(timings, "`top`", "3.85", 33)
    assert "heat" not in timings
    page = report.page("experiments")
    assert passages(page, "`cublas`", "1.40") and passages(page, "`top`", "3.85", "1.10")
    with house_style():
        assert "<!-- top" in to_svg(speed.plot_power(results, look_of(results))).decode()
