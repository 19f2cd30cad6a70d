"""What is known of a card from its architecture, its driver, its ceilings and its file."""

import pytest
from fake_gpu import facts, limits_of
from rows import RUN, START
from studies import REPOSITORY

from gemm_ladder.core.describe.architectures import ARCHITECTURES, architecture_like
from gemm_ladder.core.describe.cards import Card, load_datasheets
from gemm_ladder.core.describe.kernels import WORTHWHILE_TENSOR_CEILING, load_kernels
from gemm_ladder.core.describe.learned import card_in
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.gpu.choice import choose
from gemm_ladder.study.jobs.publish_results import refresh
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.rows import Ceiling
from gemm_ladder.study.results.staged import StagedRows

SHEETS, KERNELS = load_datasheets(REPOSITORY), load_kernels(REPOSITORY)
SPLIT, AUTO = KERNELS["tensor_split"], KERNELS["auto"]
STAMP = {"status": "ok", "run_id": RUN.run_id, "code_hash": "0" * 16, "measured_at": START}

# As the driver has them: sm, SMs, MHz, GB/s. None has a file.
WITH_ROOM = {
    "NVIDIA GH200 480GB": (90, 132, 1980, 4023),
    "NVIDIA H100 PCIe": (90, 114, 1755, 2039),
    "NVIDIA H100 80GB HBM3 MIG 3g.40gb": (90, 60, 1980, 1676),
    "NVIDIA A100-PCIE-40GB": (80, 108, 1410, 1555),
    "NVIDIA B200": (100, 148, 1965, 7672),
}
WITHOUT_ROOM = {
    "NVIDIA GeForce RTX 2080 Ti": (75, 68, 1545, 616),
    "NVIDIA GeForce RTX 3060": (86, 28, 1777, 360),
    "NVIDIA GeForce RTX 4070": (89, 46, 2475, 504),
    "NVIDIA GeForce RTX 5090": (120, 170, 2407, 1792),
    "NVIDIA L40S": (89, 142, 2520, 864),
}
CARDS = WITH_ROOM | WITHOUT_ROOM | {"NVIDIA H20": (90, 78, 1980, 4023)}


def described(name):
    sm, sm_count, mhz, gbps = CARDS[name]
    own = {"sm_count": sm_count, "boost_mhz": mhz, "memory_mhz": 1000, "memory_bus_bits": 4 * gbps}
    return facts(name).model_copy(update=limits_of(sm).model_dump() | own)


def has_room(card):
    return (SPLIT.tensor_ceiling(card) or 0) >= WORTHWHILE_TENSOR_CEILING


@pytest.mark.parametrize("name", WITH_ROOM | WITHOUT_ROOM)
def test_auto_takes_tensor_cores_where_the_architecture_lets_them_win(name):
    card = card_in(REPOSITORY, described(name))
    assert (card.sheet, has_room(card)) == (None, name in WITH_ROOM)
    large = StridedGemm.without_gaps(Shape(4096, 4096, 4096))
    chosen = choose(AUTO, card, large)
    split = "fused_split" if card.sm == 90 else "tensor_split"
    assert chosen.name == (split if name in WITH_ROOM else "pipelined")


@pytest.mark.parametrize("name", SHEETS)
def test_the_table_agrees_with_each_datasheet(name):
    sheet = SHEETS[name]
    halved = "GeForce" in sheet.driver_names[0]
    assert sheet.tensor_ratio * (1 + halved) == pytest.approx(sheet.traits.tensor_ratio, rel=0.02)


@pytest.mark.parametrize(
    ("name", "folder", "mma", "ratio"),
    [
        ("NVIDIA H20", "h20", 3.6, 3.6),  # its tensor cores are cut down
        ("NVIDIA H20", "h20@another", 3.6, 14.8),
        ("NVIDIA H100 PCIe", "h100pcie", 9.9, 14.8),  # wgmma gets more than mma.sync
        ("NVIDIA B200", "b200", 12.0, 12.0),
        ("NVIDIA B200", "b200", None, 8),
    ],
)
def test_measured_ceilings_correct_the_table(study, name, folder, mma, ratio):
    rates = {"ffma": 1000.0} | ({"mma": 1000 * mma} if mma else {})
    rows = [Ceiling(ceiling=k, value=v, unit="GFLOP/s", **STAMP) for k, v in rates.items()]
    publish(study.results / folder, [StagedRows(runs=[RUN], rows=rows)])
    refresh(study, folder)
    assert card_in(study, described(name)).tensor_ratio == pytest.approx(ratio)


def test_a_damaged_table_of_ceilings_does_not_stop_a_product(study):
    (study.results / "b200").mkdir()
    (study.results / "b200" / "ceilings.csv").write_text("?")
    assert has_room(card_in(study, described("NVIDIA B200")))


@pytest.mark.parametrize(("name", "published", "ratio"), [("H20", 3.7, 3.7), ("B200", 30, 8)])
def test_a_datasheet_can_only_lower_what_our_kernels_may_expect(name, published, ratio):
    sheet = SHEETS["h100"].model_copy(update={"tensor_fp16_tflops": published, "fp32_tflops": 1})
    assert Card(described(f"NVIDIA {name}"), sheet).tensor_ratio == ratio


def test_an_unlisted_architecture_computes_like_the_nearest_below():
    like = [architecture_like(sm) for sm in (87, 103, 121, 130)]
    assert like == [ARCHITECTURES[sm] for sm in (86, 100, 120, 120)]


def test_a_cards_file_may_state_what_its_architecture_would_and_must_if_that_is_unlisted(study):
    path = study.cards / "t4.yaml"
    short = path.read_text()
    fixed = "architecture: Turing\nfp32_lanes_per_sm: 64\nthreads_per_sm: 1024\nblocks_per_sm: 16\n"
    path.write_text(f"{short}{fixed}shared_kib_per_sm: 64\n")
    assert load_datasheets(study)["t4"] == SHEETS["t4"]
    path.write_text(f"{short}shared_kib_per_sm: 32\n")
    assert load_datasheets(study)["t4"].shared_kib_per_sm == 32
    path.write_text(short.replace('"7.5"', '"8.7"'))
    with pytest.raises(StudyError, match=r"t4\.yaml: threads_per_sm is missing"):
        load_datasheets(study)
