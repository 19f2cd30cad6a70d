"""Names of cards, and the table of what happens when the named one is not there."""

import pytest
from rows import RUN, timing
from studies import REPOSITORY, RTX3090

from gemm_ladder.core.describe.cards import card_id, load_datasheets
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.parsing.cards import resolve_card
from gemm_ladder.study.plan.plan import make_plan
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.staged import StagedRows

DATASHEETS = load_datasheets(REPOSITORY)
SEVERAL = f"NVIDIA L40,{RTX3090},{RTX3090}"


@pytest.mark.parametrize("name", DATASHEETS)
def test_a_datasheets_rate_follows_from_its_other_figures(name):
    sheet = DATASHEETS[name]
    peak = sheet.sm_count * sheet.fp32_lanes_per_sm * 2 * sheet.boost_mhz / 1e6
    assert sheet.fp32_tflops == pytest.approx(peak, rel=0.01)
    assert {key for source in sheet.sources for key in source.covers} > {"sm_count", "dram_gbps"}


@pytest.mark.parametrize("typed", ["rtx3090", "RTX 3090", "RTX-3090", "3090", "GeForce RTX 3090"])
def test_a_card_may_be_spelt_in_any_way(typed):
    assert resolve_card(typed, DATASHEETS, []) == "rtx3090"


@pytest.mark.parametrize(
    ("driver_name", "expected"),
    [
        (RTX3090, "rtx3090"),
        ("Tesla T4", "t4"),
        ("NVIDIA GeForce RTX 4050 Laptop GPU", "rtx4050"),
        ("NVIDIA GeForce RTX 3090 Ti", "rtx3090ti"),
        ("NVIDIA GeForce RTX 4090 Laptop GPU", "rtx4090laptop"),
        ("NVIDIA L40", "l40"),
        ("NVIDIA H100 PCIe", "h100pcie"),
        ("NVIDIA H100 80GB HBM3 MIG 1g.10gb", "h10080gbhbm3mig1g10gb"),
        ("NVIDIA GeForce RTX 4050", "rtx4050-other"),
    ],
)
def test_one_cards_timings_never_land_under_anothers_name(driver_name, expected):
    assert card_id(driver_name, DATASHEETS) == expected


def test_a_copied_card_file_cannot_claim_the_originals_timings(study):
    (study.cards / "rtx3080.yaml").write_text((study.cards / "rtx3090.yaml").read_text())
    with pytest.raises(StudyError, match=r"rtx3080\.yaml and rtx3090\.yaml .* driver_names"):
        load_datasheets(study)


@pytest.fixture
def plan_with(study, fake_card, monkeypatch):
    def plan(card, **config):
        monkeypatch.setenv("FAKE_CARD", card)
        return make_plan(study, config)

    return plan


@pytest.mark.parametrize(
    ("card", "config", "compiled_for", "measured", "notice"),
    [
        (RTX3090, {"gpu": 3090}, "rtx3090", True, ""),
        (RTX3090, {}, "rtx3090", True, ""),
        ("NVIDIA L40", {}, "l40", True, ""),
        ("NVIDIA L40", {"gpu": "L40"}, "l40", True, ""),
        ("NVIDIA L40", {"gpu": "l4"}, "l4", False, "the card in this machine is NVIDIA L40"),
        ("", {"gpu": "rtx3090"}, "rtx3090", False, "no card was found"),
        ("", {}, None, False, "no card was found"),
        (RTX3090, {"gpu": "rtx3090", "measure": "never"}, None, False, "measure=never"),
    ],
)
def test_which_card_is_measured(plan_with, card, config, compiled_for, measured, notice):
    plan = plan_with(card, **config)
    assert (plan.gpus, bool(plan.slots)) == ((compiled_for,) if compiled_for else (), measured)
    assert notice in plan.notice
    assert plan.notice.startswith("Nothing was timed") != measured


@pytest.mark.parametrize(
    ("card", "config", "says"),
    [
        ("", {"gpu": "rtx3090", "measure": "required"}, "no NVIDIA driver"),
        ("NVIDIA L40", {"gpu": "rtx3090", "measure": "required"}, "is NVIDIA L40"),
        ("", {"gpu": "rtx309O"}, r"nearest is rtx3090\): choose from a100, h100"),
        ("", {"kernels": "cublass"}, "nearest is cublas"),
        (SEVERAL, {"device": 3}, "no device=3 .* device=0 is NVIDIA L40 .gpu=l40., device=1 is"),
        (SEVERAL, {"gpu": "3090,t4", "measure": "required"}, "Cannot measure t4 "),
        ("", {"cluster": True}, "name the cards"),
        ("", {"cluster": True, "gpu": "t4", "device": 0}, "leave out device="),
        ("", {"cluster": True, "gpu": "t4", "partitions": {"t44": "x"}}, "nearest is t4"),
    ],
)
def test_an_impossible_request_says_why(plan_with, card, config, says):
    with pytest.raises(StudyError, match=says):
        plan_with(card, **config)


def test_a_labelled_cards_record_does_not_change_what_its_model_is_compiled_for(study, plan_with):
    for folder in ("a100", "a100@lab", "l40@lab"):
        publish(study.results / folder, [StagedRows(runs=[RUN], rows=[timing()])])
    plan = plan_with("", gpu="a100,L40@lab")
    assert [plan.targets[gpu].sm for gpu in plan.gpus] == [80, RUN.card.sm]


def test_a_damaged_table_stops_the_run_before_anything_is_measured(study, plan_with):
    (study.results / "t4").mkdir()
    (study.results / "t4" / "timings.csv").write_text("?")
    with pytest.raises(StudyError, match="no header"):
        plan_with(RTX3090)


@pytest.mark.parametrize(
    ("visible", "config", "slots"),
    [
        (None, {}, {"l40": "0"}),
        (None, {"device": 2, "label": "Lower"}, {"rtx3090@lower": "2"}),
        (None, {"gpu": "RTX 3090, l40"}, {"rtx3090": "1", "l40": "0"}),
        (None, {"gpu": "3090@a,3090@b,3090@c"}, {"rtx3090@a": "1", "rtx3090@b": "2"}),
        (None, {"gpu": "3090", "device": 0}, {}),
        ("2,0", {}, {"rtx3090": "2"}),
        ("GPU-2,GPU-0", {"device": 1}, {"l40": "GPU-0"}),
        ("0", {"gpu": "3090"}, {}),
    ],
)
def test_each_job_is_confined_to_one_of_the_visible_cards(
    plan_with, monkeypatch, visible, config, slots
):
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    plan = plan_with(SEVERAL, **config)
    assert {name: slot.visible for name, slot in plan.slots.items()} == slots
    assert ("Nothing was timed" in plan.notice) == (len(slots) < len(plan.gpus))
