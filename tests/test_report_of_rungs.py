"""Each rung's explanation, the figures of counters and the hardware page follow the data."""

import pytest
from exports import HEALTHY
from reports import Report, passages
from rows import RUN, timing
from studies import add_kernel

from gemm_ladder.core.describe.kernels import load_kernels, load_probes
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.diagnose import metrics as m
from gemm_ladder.study.diagnose.findings import Kind
from gemm_ladder.study.report.analysis.counter_tables import ROOFS
from gemm_ladder.study.report.analysis.diagnoses import LEVEL_BYTES
from gemm_ladder.study.report.figures import counters as figures
from gemm_ladder.study.report.pages.templates import escape
from gemm_ladder.study.report.style import INK, house_style, look_of, to_svg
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
    cards = {  # sectors in a load, where the rung below has 4; GFLOP/s, where it has 1000
        "a100": (2.5, 2000, {}),
        "h100": (2, 3000, {}),
        "h200": (4.1, 1030, {}),
        "l4": (4.8, 800, {}),
        "t4": (2.5, 2000, SPILLING),
    }
    for gpu, (sectors, gflops, more) in cards.items():
        store(study, "low", {}, gpu=gpu)
        store(
            study, "high", more | {m.LOAD_SECTORS: sectors * HEALTHY[m.LOAD_REQUESTS]}, gflops, gpu
        )
    store(study, "high", gpu="rtx4090", status="crashed")
    (low, _), (high, text) = explained(study).values()
    assert low.departures == [] and "H100" not in text
    assert high.lead.card.gpu == "a100" and high.lead.shifts[0].movement == "better"
    assert passages(text, "A100 SXM4 80GB", "2.00", 1024, "10.0%", "`low`", "2.00")
    assert passages(text, "`low`", 4, 2.5)
    others = {each.showing.card.gpu: each for each in high.departures}
    assert others.keys() == {"h200", "l4", "rtx4090", "t4"}
    verdicts = [(others[g].gain.verdict, others[g].shifts[0].movement) for g in ("h200", "l4")]
    assert verdicts == [("level", "unmoved"), ("slower", "worse")]
    assert passages(text, "H200", 1.03, 4.1) and passages(text, "L4", "0.80", 4.8)
    assert passages(text, "RTX 4090", 1024, "`crashed`")
    (fault,) = others["t4"].profile.longest.diagnosis.faults
    assert fault.kind == Kind.SPILLS and passages(text, "T4", escape(fault.summary))


def test_the_limit_the_advice_and_the_small_size_follow_the_counters(study):
    store(study, "low", {})
    store(study, "low", {}, size=128)
    store(study, "high", SPILLING | {m.L1: 95, m.STALLS["barrier"]: 3})
    store(study, "high", {m.WAVES: 0.2, m.FMA: 9, m.ISSUE: 12, m.SM_HEADLINE: 20}, size=128)
    (low, low_text), (high, text) = explained(study).values()
    advice = [escape(each.lead.profile.longest.diagnosis.advice) for each in (low, high)]
    assert advice[0] in low_text and advice[1] in text and advice[0] != advice[1]
    assert not passages(low_text, 128) and passages(text, 128, "0.20")
    report = Report(study)
    (card,), section = report["profiled_cards"], report.page("counters")

    def kernels(groups):
        return {key: [call.kernel for call in calls] for key, calls in groups.items()}

    fma, l1 = (report["unit_titles"][unit] for unit in ("fma", "l1"))
    assert kernels(card.large.by_full_unit) == {fma: ["low"], l1: ["high"]}
    assert kernels(card.small.by_full_unit) == {fma: ["low"], "": ["high"]}
    assert kernels(card.large.by_top_state) == {"ready": ["low"], "barrier": ["high"]}
    assert passages(section, 1024, fma, "`low`", l1, "`high`")
    assert passages(section, 128, fma, "`low`") and passages(section, "`barrier`", "`high`")


def test_a_kernel_with_no_rung_and_none_of_the_keys_leads_on_the_card_that_ran_it(study):
    add_kernel(study, "mine")
    describe(study, "mine", "", instead_of="sketch:")
    path = study.kernels / "mine.yaml"
    path.write_text(path.read_text().replace("rung: 1\n", ""))
    store(study, "low", {}, gpu="a100")
    store(study, "mine", SPILLING, gpu="t4")
    _, (high, _), (mine, text) = explained(study).values()
    assert high.lead is None and mine.lead.card.gpu == "t4" and mine.lead.shifts == []
    diagnosis = mine.lead.profile.longest.diagnosis
    assert escape(diagnosis.faults[0].summary) in text and escape(diagnosis.advice) in text
    assert passages(text, "T4", "1.00") and "```" not in text


def test_without_profiles_or_their_newer_counters_nothing_is_made_up(study):
    describe(study, "high", "aims: [shared_loads, fma_pipe]\n", instead_of="aims:")
    store(study, "high", size=64)
    assert explained(study)["high"][0].lead.profile is None
    assert ".svg" not in Report(study).page("counters")
    store(study, "high", {})
    high, text = explained(study)["high"]
    assert [(shift.before, shift.after) for shift in high.lead.shifts] == [(None, None), (None, 74)]
    assert passages(text, *(shift.metric.title for shift in high.lead.shifts), "74.0%")
    text = Report(study).page("counters")
    assert "unit_use.svg" in text and "loads.svg" not in text and "roofline.svg" not in text


def test_loads_are_set_against_the_configuration_that_ran_and_never_against_changed_code(study):
    family = "launcher: cublas.py\nconfigurations: {narrow: {}, wide: {tile_n: 64}}\n"
    keys = "aims: [l2_loads]\nloads_per_result: {l2: k / tile_n}\n"
    describe(study, "high", family + keys, instead_of="sketch:")
    store(study, "high", floats_per_result("l2", 17), choice="wide")
    store(study, "low", floats_per_result("l2", 300) | floats_per_result("dram", 2))
    (high, text), report = explained(study)["high"], Report(study)
    assert high.lead.retiled == [("tile_n", 16, 64)]
    assert passages(text, "`wide`") and passages(text, "`tile_n`", 16, 64)
    assert passages(report.page("counters"), "`high`", "17 (16)")
    table, section = report["profiled_cards"][0].large, report.page("counters")
    assert (len(table.predictions), [t.call.kernel for t in table.surprises]) == (3, ["low"])
    assert passages(section, "L2", 300, "`low`", 17, "`high`")
    assert passages(section, "`low`", 300, "L2", 96)
    with (study.kernels / "low.cu").open("a") as source:
        source.write("#define CHANGED\n")
    (_, low_text), (high, _) = explained(study).values()
    assert high.lead.retiled == [] and passages(low_text, 1024, "stale")
    table = Report(study)["profiled_cards"][0].large
    assert (len(table.predictions), table.surprises) == (2, [])


def test_counters_that_miss_the_tensor_cores_loads_are_left_out(study):
    store(study, "high", floats_per_result("global", 1.5) | floats_per_result("l2", 96))
    assert passages(Report(study).page("counters"), "`high`", "0.5 (1,056)", "96 (96)")
    describe(study, "high", "tensor_products: 3\n")
    text = Report(study).page("counters")
    assert passages(text, "`high`", "96 (96)") and not passages(text, 0.5)


def test_a_roof_is_named_only_when_a_kernel_is_near_it(study):
    store(study, "low", {ROOFS["dram"].metric: 400 * HEALTHY[m.DURATION]})  # 400 GB/s
    store_ceilings(study, dram=800)
    (passage,) = passages(Report(study).page("counters"), "50%", "bandwidth of DRAM")
    assert "`low`" not in passage
    store(study, "high", {ROOFS["dram"].metric: 700 * HEALTHY[m.DURATION]})
    (passage,) = passages(Report(study).page("counters"), "`high`", "70%", "DRAM")
    assert "`low`" not in passage


def test_the_figures_place_each_kernel_by_its_counters_in_its_own_colour(study):
    describe(study, "high", "tensor_products: 2\n")
    store_ceilings(study, ffma=30_000, l2=2000)
    store(study, "high", floats_per_result("l2", 64))
    look = look_of(results := Report(study).results)

    def drawn(figure):
        lines = figure.axes[0].lines
        return [(line.get_markeredgecolor(), *line.get_xydata()[-1]) for line in lines]

    with house_style():
        roofline = drawn(figures.plot_roofline(results, look))
        loads = drawn(figures.plot_loads(results, look))
        first, again = (to_svg(figures.plot_stalls(results, look)) for _ in range(2))
    assert (look.colours["high"], 8, 2 * SIZE**3 / HEALTHY[m.DURATION]) in roofline
    assert [y for *_, y in roofline[1:3]] == pytest.approx([30_000, 71_000 / 2])
    assert loads == [(INK, 96, 0), (look.colours["high"], 64, 0)]
    assert first == again and look.colours["high"].lower() in first.decode()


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
    assert "| `low` | 40, 50% | 64, 50% |" in text
    assert "| `sum`, 64 | \u2013 | 64, 50% |\n| `sum`, big | 40, 50% | 64, 50% |" in text
    assert passages(text, "T4", "8.10", "4,070", 1.99, 25.3, 152)
