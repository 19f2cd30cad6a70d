"""`attention` and its takeover, with the CPU for the card and PyTorch's arithmetic for Triton's."""

import sys
import warnings
from functools import partial
from types import SimpleNamespace

import pytest
from fake_torch import FakeCard

torch = pytest.importorskip("torch")

from attention_calls import normal  # noqa: E402
from torch.nn.attention import SDPBackend, sdpa_kernel  # noqa: E402
from torch.nn.functional import scaled_dot_product_attention  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402

import gemm_ladder.torch as ours  # noqa: E402
from gemm_ladder.study.experiments.attention import CASES  # noqa: E402
from gemm_ladder.torch import sdpa, sdpa_takeover  # noqa: E402
from gemm_ladder.torch.tally import Reason  # noqa: E402

pytestmark = pytest.mark.xdist_group("torch")
close = partial(torch.testing.assert_close, rtol=1e-4, atol=1e-5)
rule, least_work = sdpa_takeover._wins, sdpa_takeover.LEAST_WORK


@pytest.fixture(autouse=True)
def launches(monkeypatch):
    """Each as its name and the mask's shape. Every call wins, whatever its size."""
    FakeCard().put_in(monkeypatch)
    seen = []

    def logits_of(q, k, mask, is_causal, scale):
        logits = q @ k.repeat_interleave(q.shape[1] // k.shape[1], 1).mT * scale
        if is_causal:
            mask = torch.ones(1, 1, *logits.shape[2:], dtype=torch.bool).tril()
        if mask is None:
            return logits
        mask = mask.repeat_interleave(len(q) // len(mask), 0)
        return logits + (torch.where(mask, 0, -torch.inf) if mask.dtype == torch.bool else mask)

    def attend(q, k, v, mask, is_causal, scale, out):
        seen.append(("attend", None if mask is None else tuple(mask.shape)))
        weights = logits_of(q, k, mask, is_causal, scale).softmax(-1)
        out.copy_(weights @ v.repeat_interleave(q.shape[1] // k.shape[1], 1))

    def differentiate(q, k, v, mask, is_causal, scale, out, grad, gradients):
        seen.append(("differentiate", len(gradients)))
        p = logits_of(q, k, mask, is_causal, scale).softmax(-1)
        k, v = (each.repeat_interleave(q.shape[1] // k.shape[1], 1) for each in (k, v))
        ds = p * (grad @ v.mT - (grad * out).sum(-1, keepdim=True))
        found = [ds @ k * scale, ds.mT @ q * scale, p.mT @ grad, ds]
        for at, (into, full) in enumerate(zip(gradients, found, strict=False)):
            dim = 0 if at == 3 else 1
            summed = full.unflatten(dim, (into.shape[dim], -1)).sum(dim + 1)
            into.copy_(summed.sum_to_size(into.shape))

    kernels = SimpleNamespace(attend=attend, differentiate=differentiate)
    monkeypatch.setattr(sdpa, "kernels", lambda: kernels)
    monkeypatch.setattr(sdpa_takeover, "_wins", lambda *_: True)
    monkeypatch.setattr(sdpa_takeover, "LEAST_WORK", 0)
    torch.manual_seed(0)
    yield seen
    ours.disable()


def leaves(*shapes):
    return [torch.randn(shape, requires_grad=True) for shape in shapes]


def with_gradients(attention, tensors, **options):
    out = attention(*tensors, **options)
    return [out, *torch.autograd.grad(out.square().sum(), tensors)]


def reasons():
    seen = ours.summary()
    return list(seen[seen["operation"] == "attention"]["reason"])


@pytest.mark.parametrize(
    ("lead", "kv_lead", "mask", "launched"),
    [
        ((), (), (5, 7), (1, 1, 5, 7)),
        ((3,), (1,), (7,), (1, 1, 1, 7)),
        ((2, 4), (2, 2), (2, 1, 1, 7), (2, 1, 1, 7)),
        ((2, 3, 4), (2, 3, 4), (2, 1, 4, 5, 7), (2, 4, 5, 7)),  # a pair bias, which is not copied
        ((2, 3, 4), (2, 3, 4), (1, 3, 1, 1, 7), (6, 1, 1, 7)),
    ],
)
def test_it_takes_the_shapes_that_pytorch_takes(launches, lead, kv_lead, mask, launched):
    tensors = leaves((*lead, 5, 8), (*kv_lead, 7, 8), (*kv_lead, 7, 6), mask)
    options = {"scale": 0.3, "enable_gqa": len(lead) == 2}
    expected = with_gradients(scaled_dot_product_attention, tensors, **options)
    close(with_gradients(ours.attention, tensors, **options), expected)
    assert launches == [("attend", launched), ("differentiate", 4)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"q": torch.ones(2, 4, 5, 8).half()}, "float32"),
        ({"v": torch.ones(2, 4, 6, 8)}, "same heads and length"),
        ({"q": torch.ones(2, 8, 5, 8)}, "enable_gqa"),
        ({"v": torch.ones(2, 4, 7, 129)}, "over 128"),
        ({"k": torch.ones(2, 4, 7, 8, device="meta")}, "one device"),
        ({"attn_mask": torch.ones(5, 6)}, "must broadcast"),
        ({"attn_mask": torch.ones(5, 7), "is_causal": True}, "is_causal"),
    ],
)
def test_what_it_cannot_take_is_named(change, message):
    given = {"q": torch.ones(2, 4, 5, 8), "k": torch.ones(2, 4, 7, 8), "v": torch.ones(2, 4, 7, 8)}
    with pytest.raises(ValueError, match=message):
        ours.attention(**given | change)


@pytest.mark.parametrize(("queries", "keys"), [(0, 3), (3, 0)])
def test_an_empty_side_launches_nothing(launches, queries, keys):
    q, k, v = leaves((1, 2, queries, 8), (1, 2, keys, 8), (1, 2, keys, 8))
    assert torch.equal(ours.attention(q, k, v), torch.zeros(1, 2, queries, 8))
    assert not launches


def test_a_second_derivative_is_right_even_if_q_k_and_v_are_one_tensor():
    def curvature(attention):
        loss = attention(x, x, x, mask).square().sum()
        return torch.autograd.grad(torch.autograd.grad(loss, x, create_graph=True)[0].norm(), x)

    (x,), mask = leaves((1, 2, 5, 8)), torch.eye(5) == 0
    with sdpa_kernel(SDPBackend.MATH):
        expected = curvature(scaled_dot_product_attention)
    close(curvature(ours.attention), expected)


def test_forward_mode_and_vectorised_jacobians_are_right():
    (x,), jacobian = leaves((1, 1, 3, 4)), torch.autograd.functional.jacobian
    with sdpa_kernel(SDPBackend.MATH):
        expected = jacobian(lambda x: scaled_dot_product_attention(x, x, x), x)
    close(torch.func.jacfwd(lambda x: ours.attention(x, x, x))(x), expected)
    close(jacobian(lambda x: ours.attention(x, x, x), x, vectorize=True), expected)


@pytest.mark.parametrize("attention", [ours.attention, scaled_dot_product_attention])
def test_compiled_code_reaches_the_kernels_at_every_length(launches, monkeypatch, attention):
    monkeypatch.setattr(sdpa_takeover, "_wins", lambda *given: rule(*given) or True)
    torch.compiler.reset()
    model = torch.compile(lambda *x: attention(*x) + 1, backend="aot_eager", fullgraph=True)
    for length in (5, 9, 11):
        tensors = leaves(*[(2, 2, length, 8)] * 3, (length, length))
        expected = with_gradients(lambda *x: scaled_dot_product_attention(*x) + 1, tensors)
        with ours.enabled():
            close(with_gradients(model, tensors), expected)
    assert [name for name, _ in launches] == ["attend", "differentiate"] * 3


def test_the_compilers_cache_tells_enabled_from_disabled():
    def backend(graph, _):
        tags.append(torch.compiler.config.cache_key_tag)
        return graph

    tags = []
    with torch.compiler.config.patch(cache_key_tag="mine"):
        for switch in (ours.enable, ours.disable):
            switch()
            torch.compiler.reset()
            model = torch.compile(lambda x: scaled_dot_product_attention(x, x, x), backend=backend)
            model(torch.ones(1, 1, 4, 8))
    assert tags == ["mine+gemm_ladder", "mine"]


def test_enable_takes_it_in_training_in_inference_and_under_a_checkpoint(launches):
    inputs = normal("cpu", 2, 4, 2, 5, 7, 8, "causal")
    expected = inputs.results(scaled_dot_product_attention)
    with ours.enabled(), warnings.catch_warnings(action="error"):
        close(inputs.results(scaled_dot_product_attention), expected)
        saving = partial(checkpoint, scaled_dot_product_attention, use_reentrant=False)
        close(inputs.results(saving), expected)
        with torch.inference_mode():
            close(inputs.output(scaled_dot_product_attention), expected[0])
    count = len(launches)
    inputs.output(scaled_dot_product_attention)
    assert (count, len(launches), reasons()) == (6, 6, [Reason.FASTER])


def test_all_that_we_lack_falls_back_to_pytorchs_own_bits(launches):
    def calls():
        torch.manual_seed(0)
        x, wide = torch.randn(1, 2, 5, 8), torch.randn(1, 2, 5, 160)
        yield scaled_dot_product_attention(x, x, x, dropout_p=0.5)
        yield scaled_dot_product_attention(wide, wide, wide)
        yield scaled_dot_product_attention(*[x.double()] * 3)
        yield torch.func.grad(lambda x: scaled_dot_product_attention(x, x, x).sum())(x)
        with sdpa_kernel(SDPBackend.MATH):
            yield scaled_dot_product_attention(x, x, x)
        with torch.autocast("cpu"):
            yield scaled_dot_product_attention(x, x, x)
        torch.backends.cuda.matmul.allow_tf32 = True
        yield scaled_dot_product_attention(x, x, x)
        torch.backends.cuda.matmul.allow_tf32 = False
        with pytest.raises(RuntimeError):
            scaled_dot_product_attention(x, wide, x)

    expected = list(calls())
    with ours.enabled():
        assert all(map(torch.equal, list(calls()), expected))
    assert not launches
    assert {"it has dropout", Reason.TF32} < set(reasons())


def test_without_triton_it_warns_once_and_pytorch_goes_on(monkeypatch):
    tries = []
    monkeypatch.setattr(sdpa, "kernels", lambda: tries.append(1) or __import__("no_triton"))
    x = torch.randn(1, 2, 5, 8)
    expected = scaled_dot_product_attention(x, x, x)
    with ours.enabled(), pytest.warns(UserWarning, match="no_triton"):
        assert all(torch.equal(scaled_dot_product_attention(x, x, x), expected) for _ in range(2))
    assert tries == [1]


def test_the_rule_takes_the_experiments_cases_and_leaves_decoding_and_small_calls():
    def wins(batch, heads, kv_heads, queries, keys, size, is_causal=False):
        q = torch.empty(batch, heads, queries, size, device="meta")
        k = torch.empty(batch, kv_heads, keys, size, device="meta")
        return rule(q, k, k, is_causal, heads == kv_heads)

    cases = [each for each in CASES.values() if each.mask != "causal" or each.length > 256]
    assert all(wins(*case[:4], *case[3:5], case.mask == "causal") for case in cases)
    assert not wins(64, 32, 8, 1, 8192, 128)
    assert not wins(32, 12, 12, 128, 128, 64)
    assert not wins(4096, 8, 8, 16, 16, 32)
    assert not wins(1, 8, 2, 128, 2**17, 64)  # too few blocks, where PyTorch's GEMMs fill the card


def test_a_call_with_a_backward_pass_must_be_long_enough_to_hide_more_launches():
    short, long = (
        torch.empty(batch, 12, 197, 64, device="meta", requires_grad=True) for batch in (48, 64)
    )
    assert [rule(x, x, x, False, True) for x in (short, long)] == [False, True]
    with torch.no_grad():
        assert rule(short, short, short, False, True)


def test_a_call_that_pytorch_has_no_fused_kernel_for_is_taken_sooner():
    q, k = (torch.empty(4, heads, 512, 64, device="meta", requires_grad=True) for heads in (32, 8))
    assert [rule(q, k, k, True, is_fused) for is_fused in (True, False)] == [False, True]


@pytest.fixture
def entered(monkeypatch):
    """The length of the keys, for each call that Python has looked at."""
    lengths, usual = [], sdpa_takeover._try
    monkeypatch.setattr(
        sdpa_takeover, "_try", lambda *x, **y: lengths.append(x[1].shape[2]) or usual(*x, **y)
    )
    return lengths


def test_decoding_seldom_enters_python_and_each_length_is_counted(launches, entered, monkeypatch):
    monkeypatch.setattr(sdpa_takeover, "LEAST_WORK", least_work)
    q, k, lengths = torch.randn(1, 2, 1, 8), torch.randn(1, 2, 600, 8), range(200, 600)

    def decode():
        return [scaled_dot_product_attention(q, k[:, :, :n], k[:, :, :n]) for n in lengths]

    expected = decode()
    with ours.enabled():
        assert all(map(torch.equal, decode() + decode(), expected * 2))
    assert (launches, set(reasons())) == ([], {Reason.TOO_SMALL})
    assert len(entered) < 20
    rows = ours.summary()[["batch", "m", "n", "k", "calls"]].values.tolist()
    assert rows == [[2, 1, length, 8, 2] for length in reversed(lengths)]


def test_a_refusal_is_remembered_only_for_calls_that_it_holds_for(launches, entered):
    x = torch.randn(1, 2, 5, 8)
    with ours.enabled():
        for _ in range(2):
            scaled_dot_product_attention(x, x, x, dropout_p=0.5)
            with sdpa_kernel(SDPBackend.MATH):
                scaled_dot_product_attention(x, x, x)
        assert (len(entered), launches) == (2, [])
        with torch.autograd.forward_ad.dual_level():
            scaled_dot_product_attention(x, x, x)
        scaled_dot_product_attention(x, x, x)
    assert len(launches) == 1


@pytest.mark.parametrize("switch", [ours.disable, partial(ours.enable, attention=False)])
def test_switched_off_it_never_enters_python(switch):
    x, frames = torch.randn(1, 2, 5, 8), []
    ours.enable()
    switch()
    sys.setprofile(lambda frame, event, _: event == "call" and frames.append(frame))
    scaled_dot_product_attention(x, x, x)
    sys.setprofile(None)
    assert not frames
