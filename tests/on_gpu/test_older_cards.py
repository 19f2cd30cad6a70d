"""The code for older cards, checked on a newer one. Nothing is timed: see docs/install.md."""

import itertools

import cupy
import pytest
from judging import judge
from older_cards import fits, pose_as
from studies import REPOSITORY
from tiered_inputs import WAYS, laid_out

from gemm_ladder.core import api
from gemm_ladder.core.describe.cards import load_datasheets
from gemm_ladder.core.describe.kernels import load_kernels, load_probes
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.gpu.dispatch import Dispatcher
from gemm_ladder.study import gpu
from gemm_ladder.study.check.buffers import Operands
from gemm_ladder.study.check.checker import checker_for

pytestmark = pytest.mark.gpu

SHEETS, KERNELS = load_datasheets(REPOSITORY), load_kernels(REPOSITORY)
OLDER = ("t4", "a100", "rtx3090", "rtx4090")  # compute_75, 80, 86 and 89
SEVERAL_WAVES = Shape(2051, 2310, 523)


def builds(sheet):
    """Each kernel in each type, and each of its tile configurations that the card has room for."""
    for kernel in KERNELS.values():
        for each in kernel.types.values() if kernel.sources else ():
            if each.runs_on(sheet.sm):
                yield each
                for one in each.configurations.values():
                    if all(fits(sheet, one.launch(entry)) for entry in one.description.entries):
                        yield one
    yield KERNELS["auto"]


def cases(wanted):
    return [
        pytest.param(name, k, id=f"{name}-{k.name}{k.configuration}-{k.precision.dtype}")
        for name in OLDER
        for k in filter(wanted, builds(SHEETS[name]))
    ]


@pytest.fixture(scope="module")
def device():
    return gpu.open_device()


@pytest.fixture
def loaded(name, device, monkeypatch):
    if SHEETS[name].sm >= device.facts.sm:
        pytest.skip("needs a newer card")
    return pose_as(SHEETS[name], device, monkeypatch)


@pytest.mark.parametrize(
    ("name", "kernel"), cases(lambda k: k.takes_any_strides and not (k.configurations or k.offered))
)
def test_every_layout_is_right(kernel, device, loaded):
    products = [WAYS["fp16"](shape) for shape in (Shape(3, 1030, 4099), Shape(260, 136, 1032))]
    if kernel.tensor_products:  # whose way depends on the values
        products += [make(Shape(261, 131, 267)) for make in WAYS.values()]
    prepared = Dispatcher(kernel, device._card)
    for product, layout in itertools.product(products, ("nn", "nt", "tn", "tt")):
        judge(product, api.matmul(*laid_out(cupy, product, layout), prepared, None, 1, 0).get())
    assert loaded


@pytest.mark.parametrize(("name", "kernel"), cases(lambda kernel: True))
def test_it_passes_the_checks_that_come_before_a_timing(kernel, device, loaded):
    checker = checker_for(device, kernel, lambda line="": None)
    assert checker.check_contract() == []
    size = 2**22 + 3 if kernel.on_vectors else SEVERAL_WAVES.rounded_up(kernel.multiples)
    checker.check_shape(Operands.allocate(device, kernel.problem(size)))
    assert loaded


@pytest.mark.parametrize("name", OLDER)
def test_the_ceilings_do_the_work_that_they_are_rated_by(device, loaded, monkeypatch):
    monkeypatch.setattr(device, "facts", device._card.facts)
    probes = [probe for each in load_probes(REPOSITORY).values() for probe in device.probes(each)]
    assert [probe.name for probe in probes if not probe.did_its_work()] == []
    assert len(loaded) > 1


@pytest.mark.parametrize("name", ["t4"])
def test_a_block_with_too_much_shared_memory_for_that_card_is_caught(device, loaded):
    kernel = KERNELS["bf16_shared"].in_type("float16")
    (entry,) = kernel.description.entries.items()
    greedy = entry[1].model_copy(update={"shared_bytes": "65 * 1024"})
    checker = checker_for(device, kernel._described(entries={entry[0]: greedy}), lambda *_: None)
    with pytest.raises(AssertionError, match="would not launch on the T4"):
        checker.check_contract()
