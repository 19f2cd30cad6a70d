"""What only a card can show of gemm_ladder.torch, at sizes that it takes of its own accord."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from fake_torch import forget_products

from gemm_ladder.core.describe.precisions import PRECISIONS

torch = pytest.importorskip("torch")

import gemm_ladder.torch as ours  # noqa: E402
from gemm_ladder.torch import shortcut, takeover  # noqa: E402
from gemm_ladder.torch.tally import Reason  # noqa: E402

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch cannot use a card"),
]


@pytest.fixture
def a(monkeypatch):
    """Small integers, whose products are exact. We take them whatever the card."""
    monkeypatch.setattr(takeover, "wins", lambda *_, **__: True)
    with ours.enabled():
        shortcut.wait()
    forget_products()
    torch.manual_seed(0)
    return torch.randint(-8, 9, (2048, 2048), device="cuda").float()


def reasons():
    return set(ours.summary()["reason"])


def test_the_work_is_in_order_on_a_side_stream(a):
    expected, side = (a + 1) @ a, torch.cuda.Stream()
    with ours.enabled():
        a @ a
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            torch.cuda._sleep(10**7)
            assert torch.equal((a + 1) @ a, expected)
            torch.cuda._sleep(10**7)
            assert torch.equal(ours.matmul(a + 1, a), expected)
    assert reasons() == {Reason.FASTER}


def test_a_new_thread_can_call(a):
    expected = a @ a
    with ours.enabled(), ThreadPoolExecutor(1) as pool:
        a @ a
        assert torch.equal(pool.submit(torch.mm, a, a).result(), expected)


def test_a_graph_keeps_its_workspace_and_may_be_the_first_to_meet_a_shape(a):
    graph, part = torch.cuda.CUDAGraph(), a[:328, :200]
    with ours.enabled(), torch.cuda.graph(graph):
        large, small, replayed = a @ a, part @ part.T, a @ a
    others = [torch.ones(2**22, device="cuda") for _ in range(8)]
    a.neg_().add_(1)
    graph.replay()
    assert torch.equal(large, a @ a)
    assert torch.equal(replayed, large)
    assert torch.equal(small, part @ part.T)
    assert all(each.eq(1).all() for each in others)
    assert reasons() == {Reason.FASTER}


def test_no_memory_comes_from_cupy(a):
    import cupy

    before = cupy.get_default_memory_pool().total_bytes()
    with ours.enabled():
        a.repeat(3, 1) @ a
    assert cupy.get_default_memory_pool().total_bytes() == before


@pytest.mark.parametrize("dtype", PRECISIONS)
def test_the_operator_takes_every_type_that_matmul_does(a, dtype):
    dtype = getattr(torch, dtype)
    left, right = a[:600, :264].view(2, 300, 264), a[:136, :264].T
    expected = (left @ right).to(dtype)
    assert torch.equal(ours.matmul(left.to(dtype), right.to(dtype)), expected)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="it needs two cards")
def test_the_work_goes_to_the_tensors_card(a):
    far = a.to("cuda:1")
    with ours.enabled():
        found = far @ far
    assert (found.device, torch.cuda.current_device()) == (far.device, 0)
    assert torch.equal(found.cpu(), (a @ a).cpu())
