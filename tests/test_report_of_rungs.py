"""Each rung's explanation, the figures of counters and the hardware page follow the data."""

import pytest
from exports import HEALTHY
from reports import Report, passages
from rows import RUN, timing
from studies import add_kernel

from gemm_ladder.core.describe.kernels import load_kernels, load_probes
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.diagnose import metrics as m
from gemm_ladder.study.diagnose.metrics import LEVEL_BYTES
from gemm_ladder.study.report.figures import heat_maps, rooflines
from gemm_ladder.study.report.pages.templates import escape
from gemm_ladder.study.report.style import house_style, look_of, to_svg
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.rows import Ceiling, Counter, Resources
from gemm_ladder.study.results.staged import StagedRows

SIZE = 1024
STAMP = timing().model_dump(include={"status", "run_id", "measured_at"})
SPILLING = {m.LOCAL_SECTORS: 40e6}


@pytest.fixture(autouse=True)
def ladder(study):
    add_kernel(study, "low", 1)
    add_kernel(study, "high", 2)
    describe(study, "high", "aims: [sectors_per_load]\n")


def describe(study, kernel, more, instead_of=None):
    """Adds to a description, or replaces all of it from a key on."""
    path = study.kernels / f"{kernel}.yaml"
    text = path.read_text()
    path.write_text((text[: text.index(instead_of)] if instead_of else text) + more)


def store(study, kernel, counters=None, gflops=1000, gpu="rtx3090", size=SIZE, **columns):
    code = {"code_hash": load_kernels(study)[kernel].code_hash}
    call = {"kernel": kernel, "m": size, "n": size, "k": size, "launch": 0, "launch_name": kernel}
    values = {} if counters is None else HEALTHY | counters
    rows = [Counter(**call, **STAMP, **code, metric=name, value=x) for name, x in values.items()]
    timed = timing(kernel, size, gflops=gflops, **code, **columns)
    publish(study.results / gpu, [StagedRows(runs=[RUN], rows=[timed, *rows])])


def store_ceilings(study, **values):
    stamp = STAMP | {"code_hash": load_probes(study)["ceilings"].code_hash, "unit": "GB/s"}
    rows = [Ceiling(ceiling=name, value=value, **stamp) for name, value in values.items()]
    publish(study.results / "rtx3090", [StagedRows(rows=rows)])


def floats_per_result(level, floats):
    return {LEVEL_BYTES[level]: 4 * floats * SIZE**2}


def explained(study):
    """By kernel: its explanation, and the part of the report that words it."""
    report = Report(study)
    parts = report.page("kernels").split("### ")[1:]
    return {e.kernel.name: (e, part) for e, part in zip(report["explanations"], parts, strict=True)}


def test_a_rung_is_held_to_its_aim_and_other_cards_appear_only_where_they_differ(study):
    cards = {"a100": 2000, "h100": 3000, "h200": 1030, "l4": 800}  # the rung below has 1000
    for gpu, gflops in cards.items():
        store(study, "low", {}, gpu=gpu)
        store(study, "high", {m.LOAD_SECTORS: 2.5 * HEALTHY[m.LOAD_REQUESTS]}, gflops, gpu)
    store(study, "high", gpu="rtx4090", status="crashed")
    (low, _), (high, text) = explained(study).values()
    assert low.departures == [] and "H100" not in text
    assert passages(text, "A100 SXM4 80GB", "2.00", 1024, "10.0%", "2.5 sectors", "down from 4")
    assert {each.card.gpu for each in high.departures} == {"h200", "l4", "rtx4090"}
    assert "H200 it has 1.03 \u00d7 the speed of rung 1, which is no clear gain" in text
    assert "L4 it has 0.80 \u00d7 the speed of rung 1, which is a step back" in text
    assert "RTX 4090 it has no time: `crashed`" in text


@pytest.mark.parametrize(
    ("sectors", "words"),
    [(2, "down from 4."), (4.1, "much as before"), (4.8, "up from 4, which is the wrong way")],
)
def test_an_aim_is_met_missed_or_unmoved(study, sectors, words):
    store(study, "low", {})
    store(study, "high", {m.LOAD_SECTORS: sectors * HEALTHY[m.LOAD_REQUESTS]})
    assert f"{sectors} sectors on average, {words}" in Report(study).section("rungs")


def test_the_limit_the_advice_and_the_tables_follow_the_counters(study):
    store(study, "low", {})
    store(study, "low", {}, size=128)
    store(study, "high", SPILLING | {m.L1: 95, m.STALLS["barrier"]: 3})
    store(study, "high", {m.WAVES: 0.2, m.FMA: 9, m.ISSUE: 12, m.SM_HEADLINE: 20}, size=128)
    (low, low_text), (high, text) = explained(study).values()
    advice = [escape(each.profiled.profile.longest.diagnosis.advice) for each in (low, high)]
    assert advice[0] in low_text and advice[1] in text and advice[0] != advice[1]
    assert passages(low_text, "The limit is", "the FMA pipe")
    assert passages(text, "The limit is now L1 and shared memory", "95%")
    page = Report(study).page("counters")
    small, large = page.split("## RTX 3090 at ")[1:]
    assert passages(small, "`high`", 9, 12) and passages(large, "`high`", 95)
    assert "barrier" in large and "barrier" not in small


def test_a_kernel_with_no_rung_and_none_of_the_keys_leads_on_the_card_that_ran_it(study):
    add_kernel(study, "mine")
    describe(study, "mine", "", instead_of="sketch:")
    path = study.kernels / "mine.yaml"
    path.write_text(path.read_text().replace("rung: 1\n", ""))
    store(study, "low", {}, gpu="a100")
    store(study, "mine", SPILLING, gpu="t4")
    _, (high, _), (mine, text) = explained(study).values()
    assert high.lead is None and mine.lead.card.gpu == "t4" and mine.profiled.shifts == []
    diagnosis = mine.profiled.profile.longest.diagnosis
    assert escape(diagnosis.faults[0].summary) in text and escape(diagnosis.advice) in text
    assert passages(text, "T4", "1.00") and "```" not in text


def test_without_profiles_or_their_newer_counters_nothing_is_made_up(study):
    describe(study, "high", "aims: [shared_loads, fma_pipe]\n", instead_of="aims:")
    store(study, "high", size=64)
    assert explained(study)["high"][0].profiled is None
    assert ".svg" not in Report(study).page("counters")
    store(study, "high", {})
    high, text = explained(study)["high"]
    assert [(shift.before, shift.after) for shift in high.profiled.shifts] == [
        (None, None),
        (None, 74),
    ]
    assert "The FMA pipe is 74% busy." in text and "from shared memory" not in text
    text = Report(study).page("counters")
    assert "unit_use.svg" in text and "roofline.svg" not in text


def test_loads_are_set_against_the_configuration_that_ran_and_never_against_changed_code(study):
    family = "launcher: cublas.py\nconfigurations: {narrow: {}, wide: {tile_n: 64}}\n"
    keys = "aims: [l2_loads]\nloads_per_result: {l2: k / tile_n}\n"
    describe(study, "high", family + keys, instead_of="sketch:")
    store(study, "high", floats_per_result("l2", 17), choice="wide")
    store(study, "low", floats_per_result("l2", 300) | floats_per_result("dram", 2))
    page = Report(study).page("counters")
    assert passages(page, "`high`", "17 (16)") and passages(page, "`low`", "**300** (96)", "2 (2)")
    with (study.kernels / "low.cu").open("a") as source:
        source.write("#define CHANGED\n")
    assert passages(explained(study)["low"][1], 1024, "stale")
    assert passages(Report(study).page("counters"), "`low` stale", "| 300 |")


def test_counters_that_miss_the_tensor_cores_loads_are_left_out(study):
    store(study, "high", floats_per_result("global", 1.5) | floats_per_result("l2", 96))
    assert passages(Report(study).page("counters"), "`high`", "**0.5** (1,056)", "96 (96)")
    describe(study, "high", "tensor_products: 3\n")
    text = Report(study).page("counters")
    assert passages(text, "`high`", "96 (96)") and not passages(text, 0.5)


def test_the_figures_place_each_kernel_by_its_counters_in_its_own_colour(study):
    describe(study, "high", "tensor_products: 2\n")
    store_ceilings(study, ffma=30_000, l2=2000)
    store(study, "high", floats_per_result("l2", 64))
    look = look_of(results := Report(study).results)

    def drawn(figure):
        lines = figure.axes[0].lines
        return [(line.get_markeredgecolor(), *line.get_xydata()[-1]) for line in lines]

    with house_style():
        roofline = drawn(rooflines.plot_roofline(results, look))
        first, again = (to_svg(heat_maps.plot_unit_use(results, look)) for _ in range(2))
    assert (look.colours["high"], 8, 2 * SIZE**3 / HEALTHY[m.DURATION]) in roofline
    assert [y for *_, y in roofline[1:3]] == pytest.approx([30_000, 71_000 / 2])
    assert first == again and "<!-- 74 -->" in first.decode()


def test_a_sketch_cannot_break_out_of_its_block(study):
    describe(study, "high", "sketch: |\n  ```\n  <b>*\n", instead_of="sketch:")
    assert "````text\n```\n<b>*\n````" in explained(study)["high"][1]


def test_the_keys_leave_the_hash_alone_and_a_bad_one_is_met_at_once(study):
    before = load_kernels(study)["high"].code_hash
    describe(study, "high", "", instead_of="sketch:")
    assert load_kernels(study)["high"].code_hash == before
    describe(study, "high", "loads_per_result: {l2: k / tile_z}\n")
    with pytest.raises(StudyError, match=r"high\.yaml: 'k / tile_z' cannot be worked out"):
        load_kernels(study)


def test_untimed_cards_get_computed_figures_and_share_a_column_if_they_agree(study):
    common = {"status": "ok", "nvrtc": "13", "occupancy": 0.5, "spill_bytes": 0}
    for gpu, registers in (("l4", 40), ("rtx4090", 40), ("t4", 64)):
        rows = [
            Resources(kernel=name, entry=entry, registers=registers, code_hash=code, **common)
            for name, entry in [("low", "low"), ("high", "big sum"), ("high", f"{registers} sum")]
            for code in [load_kernels(study)[name].code_hash]
        ]
        publish(study.results / gpu, [StagedRows(rows=rows)])
    report = Report(study)
    text, columns = report.page("hardware"), report["compiled"].columns
    assert [[card.gpu for card in cards] for cards in columns] == [["l4", "rtx4090"], ["t4"]]
    assert "| `low` | low | 40, 50% | 64, 50% |" in text
    assert "| 64 sum | \u2013 | 64, 50% |\n| `high` | big sum | 40, 50% | 64, 50% |" in text
    assert passages(text, "T4", "8.10", "4,070", 1.99, 25.3, 152)
