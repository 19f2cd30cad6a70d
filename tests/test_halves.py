"""BF16 and FP16: the accuracy contract, what `auto` takes, and the rows that a card gets."""

import ml_dtypes
import numpy as np
import pytest
from fake_gpu import HostDevice, facts
from reports import Report, passages
from rows import RUN, timing
from studies import REPOSITORY, RTX3090, copy_study, snakemake

from gemm_ladder import load_results
from gemm_ladder.core.describe.cards import Card
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.describe.precisions import BF16, FP16
from gemm_ladder.core.describe.shapes import HEADLINE, Shape
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.gpu.choice import choose
from gemm_ladder.study.check.accuracy import HOST, Product, compare_product
from gemm_ladder.study.check.checker import Checker
from gemm_ladder.study.check.comparison import WrongResultError
from gemm_ladder.study.diagnose import metrics
from gemm_ladder.study.diagnose.pipes import HEADLINES
from gemm_ladder.study.diagnose.warps import MORE_BLOCKS, occupancy
from gemm_ladder.study.experiments.sizes import NeighbourTiming
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.staged import StagedRows
from gemm_ladder.study.results.winners import learned_from

KERNELS = load_kernels(REPOSITORY)
LARGE = StridedGemm.without_gaps(HEADLINE)
AMPERE = facts(RTX3090)
HOPPER = AMPERE.model_copy(update={"compute_capability": "9.0", "sm_count": 132})
BLACKWELL = AMPERE.model_copy(update={"compute_capability": "12.0"})
halves = pytest.mark.parametrize("precision", [BF16, FP16], ids=lambda each: each.dtype)


def in_fp32(a, b):
    return a.astype(np.float32) @ b.astype(np.float32)


def in_parts(a, b, step):
    return [in_fp32(a[:, k : k + step], b[k : k + step]) for k in range(0, max(len(b), 1), step)]


def summed_in_halves(a, b):
    first, *others = in_parts(a, b, 16)
    for part in others:
        first = (first + part).astype(a.dtype).astype(np.float32)
    return first


def flushed(a, b):
    tiny = ml_dtypes.finfo(a.dtype).tiny
    return in_fp32(np.where(abs(a) < tiny, np.zeros_like(a), a), b)


def truncated(a, b):
    lost_bits = 23 - ml_dtypes.finfo(a.dtype).nmant
    return (in_fp32(a, b).view(np.int32) >> lost_bits << lost_bits).view(np.float32)


FAULTS = {
    "sums kept in a half type": summed_in_halves,
    "split-K's partial sums rounded": lambda a, b: sum(
        part.astype(a.dtype).astype(np.float32) for part in in_parts(a, b, 8192)
    ),
    "a dropped tail of K": lambda a, b: in_fp32(a[:, : len(b) // 16 * 16], b[: len(b) // 16 * 16]),
    "all zeros": lambda a, b: np.zeros((len(a), b.shape[1]), np.float32),
    "subnormal inputs flushed": flushed,
    "results truncated": truncated,
}


def check_contract(sums, precision):
    def multiply(a, b, c, alpha, beta):
        with np.errstate(all="ignore"):
            result = np.float32(alpha) * sums(a, b) if alpha else np.zeros(c.shape, np.float32)
            c[...] = result + np.float32(beta) * c.astype(np.float32) if beta else result

    Checker(HostDevice(), multiply, precision=precision).check_contract()


@halves
def test_sums_in_fp32_rounded_once_keep_the_contract(precision):
    check_contract(in_fp32, precision)
    check_contract(lambda a, b: sum(in_parts(a, b, 8192)), precision)


@halves
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_of_the_field_is_caught(fault, precision):
    with pytest.raises(WrongResultError):
        check_contract(FAULTS[fault], precision)


def test_fp16_is_judged_where_only_the_sum_of_magnitudes_is_beyond_its_range():
    a, b = np.float16([[300, 300]]), np.float16([[300], [-299]])
    assert not compare_product(HOST, Product(a, b), np.float16([[300]])).wrong
    assert compare_product(HOST, Product(a, b), np.float16([[np.inf]])).wrong
    overflowed = compare_product(HOST, Product(a, abs(b)), np.float16([[np.inf]]))
    assert (overflowed.wrong, overflowed.unjudged) == (0, 1)


def test_each_card_runs_the_rungs_that_it_has_the_instructions_for():
    def count(dtype, sm):
        rungs = (k for k in KERNELS.values() if k.precision.half and k.description.rung)
        return sum(rung.in_type(dtype).runs_on(sm) for rung in rungs)

    assert [count("bfloat16", sm) for sm in (75, 80, 89, 90, 120)] == [0, 5, 5, 10, 5]
    assert count("float16", 75) == 3


@halves
def test_auto_runs_our_kernel_on_hopper_and_cublas_elsewhere(precision):
    auto = KERNELS["auto"].in_type(precision.dtype)
    chosen = [choose(auto, Card(each, None), LARGE) for each in (AMPERE, HOPPER, BLACKWELL)]
    assert [kernel.name for kernel in chosen] == ["cublas", "bf16_general", "cublas"]
    assert {kernel.precision for kernel in chosen} == {precision}


def test_on_hopper_auto_keeps_to_our_kernel_where_cublas_was_timed_faster():
    rows = [
        timing(name, 4096, dtype="bfloat16", vs_baseline=x, code_hash=KERNELS[name].code_hash)
        for name, x in (("bf16_general", 0.9), ("cublas", 1))
    ]
    auto = learned_from(rows, KERNELS).inform(KERNELS)["auto"].in_type("bfloat16")
    assert auto.measured[LARGE.shape] == {"bf16_general": 0.9, "cublas": 1}
    assert choose(auto, Card(HOPPER, None), LARGE).name == "bf16_general"


@pytest.fixture
def ladders(study):
    return copy_study(study.root, "kernels/bf16", "kernels/fp32/pipelined")


@pytest.mark.parametrize(("share", "runs"), [(1.2, "bf16_prefetch"), (0.9, "cublas")])
def test_auto_takes_a_rung_only_at_a_shape_where_the_card_timed_it_to_win(share, runs):
    rows = [
        timing(name, 4096, dtype="float16", vs_baseline=x, code_hash=KERNELS[name].code_hash)
        for name, x in (("bf16_prefetch", share), ("cublas", 1))
    ]
    auto = learned_from(rows, KERNELS).inform(KERNELS)["auto"].in_type("float16")
    card = Card(AMPERE, None)
    assert choose(auto, card, LARGE).name == runs
    assert choose(auto, card, StridedGemm.without_gaps(Shape(512, 512, 512))).name == "cublas"


def test_a_change_on_one_ladder_leaves_autos_rows_on_the_other_fresh(ladders):
    def hashes():
        return {dtype: k.code_hash for dtype, k in load_kernels(ladders)["auto"].types.items()}

    before = hashes()
    with (ladders.kernels / "bf16/bf16_general.cu").open("a") as source:
        source.write("int more;")
    assert {dtype for dtype, now in hashes().items() if now != before[dtype]} == {
        "bfloat16",
        "float16",
    }


def test_a_run_gives_each_type_its_rows_and_the_report_its_page(ladders):
    chosen = "kernels=bf16_mma,bf16_wgmma,auto,cublas"
    snakemake(
        ladders,
        "fp16",
        "--config",
        chosen,
        "sizes=256",
        "profile_size=64",
        "profile_small_size=32",
        card=RTX3090,
    )
    rows = load_results(ladders.root)
    for dtype in ("bfloat16", "float16"):
        ours = rows[rows["dtype"] == dtype]
        found = dict(zip(ours["kernel"], ours["status"], strict=True))
        assert found == {
            "bf16_mma": "ok",
            "bf16_wgmma": "unsupported",
            "auto": "ok",
            "cublas": "ok",
        }
    report = Report(ladders)
    profiled = {(each.kernel, each.dtype, each.shape.m) for each in report["diagnosed_profiles"]}
    assert {("cublas", "float32", 64), ("cublas", "bfloat16", 128)} < profiled
    assert {each[1:] for each in profiled if each[0] == "bf16_mma"} == {
        ("bfloat16", 64),
        ("bfloat16", 128),
    }
    assert "stale" not in report.page("bf16")
    assert passages(report.page("bf16"), "`bf16_mma`", "1.00")
    assert "bf16_mma" not in report.section("across")


@pytest.mark.parametrize(
    ("below_low", "below_hash", "verdict"),
    [(1.011, None, "faster"), (1.001, None, "level"), (1.011, "older", "level")],
)
def test_a_small_gain_counts_only_if_intervals_taken_in_turns_do_not_meet(
    ladders, below_low, below_hash, verdict
):
    high = load_kernels(ladders)["bf16_tile_order"]
    rows = [
        timing(each.name, 4096, dtype="bfloat16", code_hash=each.code_hash)
        for each in (high.below, high)
    ]
    shares = {"seconds_low": 0.998, "seconds_high": 1.002, "below_seconds": 1.015}
    shares |= {"below_seconds_low": below_low, "below_seconds_high": 1.02}
    turns = NeighbourTiming(
        **rows[1].model_dump() | {key: x * rows[1].seconds for key, x in shares.items()},
        below=high.below.name,
        below_code_hash=below_hash or high.below.code_hash,
    )
    publish(ladders.results / "rtx3090", [StagedRows(runs=[RUN], rows=[*rows, turns])])
    (line,) = passages(Report(ladders).page("bf16").partition("rung gains")[2], f"`{high.name}`")
    assert ("level" in line) == (verdict == "level")
    # The two rates of their own runs are equal, so the article must say where its gain is from.
    assert ("when the two are timed" in Report(ladders).section("bf16")) == (not below_hash)


def test_the_finding_names_its_card_if_the_leading_one_has_no_halves(ladders):
    rows = {"l4": timing("bf16_mma", 4096, dtype="bfloat16"), "t4": timing("pipelined", 4096, 1)}
    for gpu, row in rows.items():
        publish(ladders.results / gpu, [StagedRows(runs=[RUN], rows=[row])])
    findings = Report(ladders).section("findings")
    assert passages(findings, "T4", "size 4096") and passages(findings, "bfloat16", "L4")


def test_unaligned_rows_do_not_flatter_the_median(ladders):
    ratios = {1024: 0.5, 4096: 1.1, 4095: 8.0}
    rows = [timing("auto", n, dtype="bfloat16", vs_baseline=x) for n, x in ratios.items()]
    publish(ladders.results / "rtx3090", [StagedRows(runs=[RUN], rows=rows)])
    assert passages(Report(ladders).page("bf16"), "`auto`", "1.64", "1.10", "0.50")


def test_a_kernel_on_tensor_cores_is_not_told_to_shrink_its_tiles():
    limits = dict.fromkeys(metrics.BLOCK_LIMITS.values(), 8) | {
        metrics.BLOCK_LIMITS["registers"]: 2
    }
    idle = dict.fromkeys(HEADLINES.values(), 50) | {metrics.OCCUPANCY: 12} | limits
    plain, tensor = (occupancy(idle | {metrics.TENSOR: percent}).advice for percent in (0, 47))
    assert plain == MORE_BLOCKS["registers"] != tensor
