"""Rung 8: its real source and launcher on the CPU, and the model that plans its calls."""

import heapq
from dataclasses import replace

import numpy as np
import pytest
from fake_gpu import HostDevice, facts
from host_runner import HostProgram, SanitizerError
from hypothesis import given
from hypothesis import strategies as st
from studies import REPOSITORY

from gemm_ladder.core.describe.cards import Card, load_datasheets
from gemm_ladder.core.describe.kernels import cdiv, load_kernels
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.gpu.choice import choose, run_launcher
from gemm_ladder.study.check.accuracy import Product
from gemm_ladder.study.check.cases import LONGEST_EXACT, Case, contract_cases
from gemm_ladder.study.check.checker import Checker
from gemm_ladder.study.check.comparison import WrongResultError

KERNELS = load_kernels(REPOSITORY)
PIPELINED = KERNELS["pipelined"]
LAUNCHER = run_launcher(PIPELINED.launcher_path)
SHEETS = load_datasheets(REPOSITORY)


def card_like(gpu, **changes):
    sheet = SHEETS[gpu]
    described = sheet.limits.model_dump() | {
        "sm_count": sheet.sm_count,
        "boost_mhz": int(sheet.boost_mhz),
        "memory_mhz": 1000,
        "memory_bus_bits": int(4 * sheet.dram_gbps),
    }
    return Card(facts(sheet.driver_names[0]).model_copy(update=described | changes), sheet)


def cut_cases(configuration):
    """On a card of two SMs: one tile that is cut, with ragged edges and an odd part of K."""
    p, rng = configuration.description.parameters, np.random.default_rng(0)
    m = p["tile_m"] - 3
    for n, offset in ((p["tile_n"] - 4, 0), (p["tile_n"] - 4, 1), (p["tile_n"] - 3, 0)):
        sizes = ((m, 3003), (3003, n), (m, n))
        a, b, c = (rng.integers(-8, 9, size).astype(np.float32) for size in sizes)
        yield Case("cut tiles", Product(a, b, c, 2.0, -1.0), "integers", offset)


def on_host(configuration, folder, **edit):
    return HostProgram(configuration, card_like("h100", sm_count=2).facts, folder, **edit)


def check(program, cases):
    for case in cases:
        Checker(HostDevice(), program.multiply).check_case(case)


@pytest.mark.parametrize("name", PIPELINED.configurations)
def test_each_configuration_keeps_the_contract_and_stays_in_bounds(name, tmp_path):
    configuration = PIPELINED.configurations[name]
    program = on_host(configuration, tmp_path)
    check(program, (case for case in contract_cases() if case.product.shape != LONGEST_EXACT))
    check(program, cut_cases(configuration))
    assert {("multiply_float4s", "reduce"), ("multiply_floats", "reduce")} <= set(program.started)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("        wait_for_copies<stages - 2>();", "        wait_for_copies<stages - 1>();"),
        ("        __syncthreads();\n        filling", "        filling"),
        ("return row < (has_k(k) ? rows : 0);", "return has_k(k);"),
        ("first < p.pieces;", "first < 0;"),
    ],
    ids=["too short a wait", "missing barrier", "read past A", "no reduction"],
)
def test_a_fault_planted_in_the_pipeline_is_caught(old, new, tmp_path):
    configuration = PIPELINED.configurations["16x32"]
    assert any(old in text for text in configuration.sources.values())
    with pytest.raises((WrongResultError, SanitizerError)):
        check(
            on_host(configuration, tmp_path, edit=lambda text: text.replace(old, new)),
            cut_cases(configuration),
        )


sizes = st.integers(1, 20_000)


@given(st.sampled_from(list(SHEETS)), sizes, sizes, st.integers(0, 2**20))
def test_every_split_covers_each_tile_and_all_of_k_once(gpu, m, n, k):
    card, shape = card_like(gpu), Shape(m, n, k)
    configuration = choose(PIPELINED, card, StridedGemm.without_gaps(shape))
    model, p = (
        LAUNCHER["Model"](configuration, card.facts, StridedGemm.without_gaps(shape)),
        configuration.description.parameters,
    )
    assert model.resident >= 1
    for split in model.ranked_splits():
        assert split.tiles == cdiv(m, p["tile_m"]) * cdiv(n, p["tile_n"])
        if split.pieces > 1:
            assert (split.pieces - 1) * split.piece_k < k <= split.pieces * split.piece_k
            assert model.workspace_bytes(split) <= card.facts.sm_count * 2**19


@given(st.integers(1, 9), st.lists(st.tuples(st.integers(0, 30), st.integers(1, 50)), min_size=1))
def test_the_busiest_sm_is_that_of_dealing_blocks_one_by_one(sms, batches):
    loads = [0] * sms
    for blocks, cycles in batches:
        for _ in range(blocks):
            heapq.heapreplace(loads, loads[0] + cycles)
    assert LAUNCHER["_busiest"](sms, *batches) == max(loads)


@given(st.sampled_from(list(SHEETS)), sizes, sizes, sizes, st.sampled_from(["nn", "nt", "tn"]))
def test_sparing_estimates_never_changes_the_choice(gpu, m, n, k, layout):
    card, gemm = card_like(gpu), StridedGemm.without_gaps(Shape(m, n, k), layout=layout)
    seconds = {}
    for each in PIPELINED.configurations.values():
        if (model := LAUNCHER["Model"](each, card.facts, gemm)).resident:
            seconds[each] = min(map(model.seconds, model.ranked_splits()))
            assert LAUNCHER["estimate_seconds"](each, card, gemm) == seconds[each]
            assert LAUNCHER["least_seconds"](each, card, gemm) <= seconds[each]
    assert LAUNCHER["least_seconds"](PIPELINED, card, gemm) <= min(seconds.values())
    assert choose(PIPELINED, card, gemm) is min(seconds, key=seconds.get)


@pytest.mark.parametrize(("speed", "chosen"), [(3.21, "fused_split"), (3.4, "tensor_split")])
def test_a_stored_speed_overrules_the_expectation_only_by_more_than_noise(speed, chosen):
    shape = Shape(2048, 2048, 2048)
    auto = replace(KERNELS["auto"], measured={shape: {"fused_split": 3.2, "tensor_split": speed}})
    assert choose(auto, card_like("h100"), StridedGemm.without_gaps(shape)).name == chosen


def plan(card, shape):
    configuration = choose(PIPELINED, card, StridedGemm.without_gaps(shape))
    model = LAUNCHER["Model"](configuration, card.facts, StridedGemm.without_gaps(shape))
    return model.tile_floats, model.ranked_splits()[0]


def test_the_choice_follows_the_shape():
    card = card_like("h100")
    assert plan(card, Shape(128, 128, 128))[0] < plan(card, Shape(8192, 8192, 8192))[0]
    assert plan(card, Shape(64, 64, 65536))[1].blocks > 100
    assert plan(card, Shape(8192, 8192, 32))[1].pieces == 1


def test_the_choice_follows_the_number_of_sms():
    shape = Shape(512, 512, 512)
    assert plan(card_like("h100", sm_count=8), shape)[0] > plan(card_like("h100"), shape)[0]


@pytest.mark.parametrize(
    ("gpu", "shape", "chosen"),
    [
        ("h100", Shape(4096, 4096, 4096), "fused_split"),
        ("h100", Shape(256, 256, 256), "pipelined"),
        ("h100", Shape(8192, 8192, 8), "thin"),
        ("a100", Shape(4096, 4096, 4096), "tensor_split"),
        ("rtx3090", Shape(4096, 4096, 4096), "pipelined"),
        ("t4", Shape(4096, 4096, 4096), "pipelined"),
    ],
)
def test_auto_goes_by_the_card_and_the_shape(gpu, shape, chosen):
    assert choose(KERNELS["auto"], card_like(gpu), StridedGemm.without_gaps(shape)).name == chosen
