"""Each rung's account, the figures of counters and the hardware page follow the data."""

import pytest
from exports import HEALTHY
from rows import RUN, timing
from studies import add_kernel

from gemm_ladder.describe.kernels import load_ceilings, load_kernels
from gemm_ladder.diagnose import metrics as m
from gemm_ladder.errors import StudyError
from gemm_ladder.report import pages, survey_figures
from gemm_ladder.report.gauges import LEVEL_BYTES
from gemm_ladder.report.record import aggregate, load_record
from gemm_ladder.report.style import INK, house_style, kernel_look, to_svg
from gemm_ladder.report.surveys import ROOFS
from gemm_ladder.results.publish import Parcel, publish
from gemm_ladder.results.rows import Ceiling, Counter, Resources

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
    publish(study.results / gpu, [Parcel(runs=[RUN], timings=[timed], counters=rows)])


def store_ceilings(study, **values):
    stamp = STAMP | {"code_hash": load_ceilings(study).code_hash, "unit": "GB/s"}
    rows = [Ceiling(ceiling=name, value=value, **stamp) for name, value in values.items()]
    publish(study.results / "rtx3090", [Parcel(ceilings=rows)])


def floats_per_result(level, floats):
    return {LEVEL_BYTES[level]: 4 * floats * SIZE**2}


def record_of(study):
    tables = study.root / "tables"
    tables.mkdir(exist_ok=True)
    aggregate(study, tables)
    return load_record(study, tables)


def read(study, *names):
    context = pages.gather_findings(record_of(study))
    names = names or ("sections/32_rungs.md", "sections/35_counters.md", "counters.md")
    return " ".join(" ".join(pages.render(study.templates, n, context) for n in names).split())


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
    low, high = read(study, "sections/32_rungs.md").split("### Rung 2")
    assert "**On the" not in low and "H100" not in high
    for words in (
        "A100 SXM4 80GB.** 2,000 GFLOP/s at 1024, 10.0% of cuBLAS. It is faster than `low`: 2.00",
        "against `low`. Sectors per global load fell from 4 to 2.5. -",
        "H200.** It is level with `low`: 1.03 \u00d7. Sectors per global load **did not move**",
        "L4.** It is slower than `low`: 0.80 \u00d7. Sectors per global load rose from 4 to 4.8, "
        "which is **the wrong way**.",
        "RTX 4090.** It has no time at 1024: `crashed`.",
        "T4.** Profiled at 1024: Registers spill",
    ):
        assert words in high


def test_the_limit_the_advice_and_the_small_size_follow_the_counters(study):
    store(study, "low", {})
    store(study, "low", {}, size=128)
    store(study, "high", SPILLING | {m.L1: 95, m.STALLS["barrier"]: 3})
    store(study, "high", {m.WAVES: 0.2, m.FMA: 9, m.ISSUE: 12, m.SM_HEADLINE: 20}, size=128)
    low, high = read(study).split("### Rung 2")
    assert "**Try next.** Trim the instructions" in low and "At 128" not in low
    assert "**Try next.** Keep fewer values" in high and "**At 128**: The grid makes 0.20" in high
    assert "1024** the limit is the FMA pipe in `low`; L1 and shared memory in `high`." in high
    assert "128** the limit is the FMA pipe in `low`. No unit is full in `high`." in high
    assert "run in `low`; - waiting for other warps at a barrier (`barrier`) in `high`." in high


def test_a_kernel_with_no_rung_and_none_of_the_keys_leads_on_the_card_that_ran_it(study):
    add_kernel(study, "mine")
    describe(study, "mine", "", instead_of="sketch:")
    path = study.kernels / "mine.yaml"
    path.write_text(path.read_text().replace("rung: 1\n", ""))
    store(study, "low", {}, gpu="a100")
    store(study, "mine", SPILLING, gpu="t4")
    _, high, mine = read(study, "sections/32_rungs.md").split("### ")[1:]
    assert "No card has timed or profiled it." in high
    assert "Speed on the T4" in mine and "Registers spill" in mine and "Try next" in mine
    assert "```" not in mine and "Its aim" not in mine


def test_without_profiles_or_their_newer_counters_nothing_is_made_up(study):
    describe(study, "high", "aims: [shared_loads, fma_pipe]\n", instead_of="aims:")
    store(study, "high", size=64)
    text = read(study)
    assert "No kernel has been profiled" in text and "Try next" not in text and ".svg" not in text
    store(study, "high", {})
    text = read(study)
    assert "Floats from shared memory per result: the profile lacks the counters." in text
    assert "Use of the FMA pipe: 74.0%, with nothing to set it against." in text
    assert "unit_use.svg" in text and "loads.svg" not in text and "roofline.svg" not in text


def test_loads_are_set_against_the_member_that_ran_and_never_against_changed_code(study):
    family = "launcher: cublas.py\nfamily: {narrow: {}, wide: {tile_n: 64}}\n"
    keys = "aims: [l2_loads]\nloads_per_result: {l2: k / tile_n}\n"
    describe(study, "high", family + keys, instead_of="sketch:")
    store(study, "high", floats_per_result("l2", 17), choice="wide")
    store(study, "low", floats_per_result("l2", 300) | floats_per_result("dram", 2))
    text = read(study)
    assert "as its member `wide`" in text and "| 17 (16) |" in text
    assert "from L2, 300 in `low`, against 17 in `high`." in text
    assert "The tiles differ too: `tile_n` from 16 to 64." in text
    assert "2 of 3 counts are within" in text and "`low` loads 300 from L2, not 96." in text
    with (study.kernels / "low.cu").open("a") as source:
        source.write("// changed")
    text = read(study)
    assert "2 of 2 counts are within" in text and "at 1024 (stale)." in text
    assert "The tiles differ" not in text


def test_counters_that_miss_the_tensor_cores_loads_are_left_out(study):
    store(study, "high", floats_per_result("global", 1.5) | floats_per_result("l2", 96))
    assert "| 0.5 (1,056) | 96 (96) |" in read(study)
    describe(study, "high", "tensor_products: 3\n")
    text = read(study)
    assert "0.5" not in text and "| 96 (96) |" in text


def test_a_roof_is_named_only_when_a_kernel_is_near_it(study):
    store(study, "low", {ROOFS["dram"].metric: 400 * HEALTHY[m.DURATION]})  # 400 GB/s
    store_ceilings(study, dram=800)
    assert "No call uses more than 50% of the bandwidth of DRAM." in read(study)
    store(study, "high", {ROOFS["dram"].metric: 700 * HEALTHY[m.DURATION]})
    assert "At 1024: - `high` uses 70% or more of the bandwidth of DRAM." in read(study)


def test_the_figures_place_each_kernel_by_its_counters_in_its_own_colour(study):
    describe(study, "high", "tensor_products: 2\n")
    store_ceilings(study, ffma=30_000, l2=2000)
    store(study, "high", floats_per_result("l2", 64))
    record, look = record_of(study), kernel_look(["low", "high"])

    def drawn(figure):
        lines = figure.axes[0].lines
        return [(line.get_markeredgecolor(), *line.get_xydata()[-1]) for line in lines]

    with house_style():
        roofline = drawn(survey_figures.plot_roofline(record, look))
        loads = drawn(survey_figures.plot_loads(record, look))
        first, again = (to_svg(survey_figures.plot_stalls(record, look)) for _ in range(2))
    assert (look.colours["high"], 8, 2 * SIZE**3 / HEALTHY[m.DURATION]) in roofline
    assert [y for *_, y in roofline[1:3]] == pytest.approx([30_000, 71_000 / 2])
    assert loads == [(INK, 96, 0), (look.colours["high"], 64, 0)]
    assert first == again and look.colours["high"].lower() in first.decode()


def test_a_sketch_cannot_break_out_of_its_block(study):
    describe(study, "high", "sketch: |\n  ```\n  <b>*\n", instead_of="sketch:")
    assert "````text ``` <b>* ````" in read(study)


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
        publish(study.results / gpu, [Parcel(resources=rows)])
    text = read(study, "hardware.md")
    assert "| Kernel | L4, RTX 4090 | T4 | |---|--:|--:| | `low` | 40, 50% | 64, 50% |" in text
    assert "| `sum`, 64 | \u2013 | 64, 50% | | `sum`, big | 40, 50% | 64, 50% |" in text
    assert "| T4 | 8,100 | 4,070 | 1.99 | 25.3 | 152 |" in text.partition("not measured.**")[2]
