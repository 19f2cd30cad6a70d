"""The attention kernels on a card: the accuracy contract, and what enable() makes of them."""

import pytest
from fake_torch import forget_products

torch = pytest.importorskip("torch")
pytest.importorskip("triton")

from attention_calls import normal  # noqa: E402
from torch.nn.functional import scaled_dot_product_attention  # noqa: E402

import gemm_ladder.torch as ours  # noqa: E402
from gemm_ladder.study.check.attention import compile_ahead, hard_inputs, judge  # noqa: E402
from gemm_ladder.torch import sdpa  # noqa: E402

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch cannot use a card"),
]
on_hopper = pytest.mark.skipif(
    not torch.cuda.is_available() or torch.cuda.get_device_capability() != (9, 0),
    reason="enable() takes attention only there",
)

# Batch, heads, heads of K and V, queries, keys, head size, mask, and V's head size.
LARGE = (4, 8, 8, 2048, 2048, 64)
CASES = {
    "plain": (2, 8, 8, 512, 512, 64),
    "grouped and causal": (2, 6, 2, 300, 385, 128, "causal"),
    "a shared bias": (3, 2, 2, 197, 150, 32, (float, (1, 2, 197, 150))),
    "a bias for each key": (2, 4, 2, 150, 261, 80, (float, (2, 1, 1, 261)), 40),
    "a boolean mask": (2, 3, 3, 333, 77, 50, (bool, (2, 1, 333, 77))),
}


@pytest.fixture(scope="module", autouse=True)
def compiled():
    compile_ahead(ours.attention, [normal("cuda", *case) for case in CASES.values()])


def faults(named_inputs):
    return {name: found for name, x in named_inputs if (found := judge(ours.attention, x).faults)}


@pytest.mark.parametrize("case", CASES)
def test_hard_inputs_keep_the_contract(case):
    assert not faults(hard_inputs(normal("cuda", *CASES[case])))


def test_the_tiles_for_other_cards_keep_it_too(monkeypatch):
    monkeypatch.setattr(sdpa.kernels(), "_choose", lambda *_: sdpa.kernels().ELSEWHERE)
    assert not faults(hard_inputs(normal("cuda", *CASES["a shared bias"])))


def test_memory_grows_with_the_length_and_not_its_square():
    inputs = normal("cuda", 1, 8, 8, 2**15, 2**15, 64)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    inputs.results(ours.attention)
    assert torch.cuda.max_memory_allocated() - before < 10 * inputs.q.nbytes


def test_a_graph_replays_it_on_new_values():
    inputs, graph = normal("cuda", *CASES["plain"]), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = inputs.output(ours.attention)
    for factor in (1e-30, 1e30):  # into the plain path, and out of it again
        inputs.v.mul_(factor)
        graph.replay()
        assert torch.equal(out, inputs.output(ours.attention))


@on_hopper
@pytest.mark.parametrize("backend", [None, "aot_eager"])
def test_enable_takes_a_large_call_and_lays_out_the_result_as_pytorch_does(backend):
    inputs = normal("cuda", *LARGE)
    expected, theirs = inputs.results(ours.attention), inputs.output(scaled_dot_product_attention)

    def model(*tensors, **options):
        return scaled_dot_product_attention(*tensors, **options)

    forget_products()
    with ours.enabled():
        found = inputs.results(torch.compile(model, backend=backend) if backend else model)
    assert all(map(torch.equal, found, expected))
    assert found[0].stride() == theirs.stride()
    assert list(ours.summary()["ran_by"]) == ["attention"]
