"""gemm_ladder.torch. A test that takes `device` runs with a fake for the card, and on a card."""

import os
import subprocess
import sys
import threading
import time
import warnings
from concurrent import futures
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from unittest.mock import ANY, patch

import fake_torch
import pytest
from fake_dispatcher import H100
from fake_driver import context_of
from fake_torch import FakeCard, forget_products
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from studies import REPOSITORY

from gemm_ladder.core.describe.strided import Plan, StridedGemm
from gemm_ladder.core.errors import CompileError, NoCardError
from gemm_ladder.core.gpu import dispatch, driver, rehearsal
from gemm_ladder.core.gpu.launches import Given, Launch, Launches, Map
from gemm_ladder.core.gpu.program import Program
from gemm_ladder.core.gpu.tensor_maps import Stack
from gemm_ladder.study.experiments.sizes import RandomTiming
from gemm_ladder.study.results.rows import Timing
from gemm_ladder.study.results.tables import read_table

torch = pytest.importorskip("torch")

import gemm_ladder.torch as ours  # noqa: E402
from gemm_ladder.torch import (  # noqa: E402
    costs,
    cuda,
    custom_op,
    pieces,
    shortcut,
    takeover,
    tally,
)
from gemm_ladder.torch.tally import Reason  # noqa: E402

pytestmark = pytest.mark.xdist_group("torch")
with_fixtures = settings(suppress_health_check=list(HealthCheck))


@pytest.fixture(autouse=True)
def afresh():
    forget_products()
    torch.manual_seed(0)
    yield
    ours.disable()
    torch.set_float32_matmul_precision("highest")


@pytest.fixture
def card(monkeypatch):
    return FakeCard().put_in(monkeypatch)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    """On which we take products of any size."""
    if request.param == "cpu":
        request.getfixturevalue("card")
    elif not torch.cuda.is_available():
        pytest.skip("this build of PyTorch cannot use the card")
    monkeypatch.setattr(takeover, "wins", lambda *_, **__: True)
    return request.param


def integers(*shape, device="cpu"):
    """Their products are exact, whoever computes them."""
    return torch.randint(-8, 9, shape, device=device).float()


def in_python():
    """As before the C++ part is built, Python launches what it has planned."""
    return patch.object(shortcut, "remember", return_value=False)


def reasons():
    return set(ours.summary()["reason"])


@st.composite
def laid_out(draw, shape, device):
    """With its axes in any order, and any of them stepped, broadcast or cut from a longer one."""
    order = draw(st.permutations(range(len(shape))))
    ways = [draw(st.sampled_from([(0, 1)] * 5 + [(1, 1), (0, 2), (0, 0)])) for _ in shape]
    sides = [step * size + gap or 1 for size, (gap, step) in zip(shape, ways, strict=True)]
    whole = integers(*(sides[axis] for axis in order), device=device)
    whole = whole.permute([order.index(axis) for axis in range(len(shape))])
    return whole[tuple(slice(gap, None, step or 1) for gap, step in ways)].expand(shape)


@with_fixtures
@given(st.data(), st.sampled_from([(), (1,), (3,)]), st.sampled_from([None, 0, 1, -2.0]))
def test_every_overload_in_any_layout_gives_pytorchs_answer(device, data, stack, beta):
    m, n, k = (data.draw(st.sampled_from([1, 4, 7, 132])) for _ in "mnk")
    shape = (*stack, m, n)
    operands = [data.draw(laid_out(each, device)) for each in ((*stack, m, k), (*stack, k, n))]
    name, options = "bmm" if stack else "mm", {}
    if beta is not None:
        name, options = "baddbmm" if stack else "addmm", {"beta": beta, "alpha": 2}
        added = data.draw(st.sampled_from([shape, (n,), (m, 1), (m, n), (1,)]))
        operands.insert(0, data.draw(laid_out(added, device)))
    function = partial(getattr(torch, name), *operands, **options)
    expected, frame = function(), torch.full((*stack, m + 2, n + 4), 0.5, device=device)
    forget_products()
    found = []
    for way in (in_python(), nullcontext()):
        with ours.enabled(), way:
            found += [function(), function(out=frame.fill_(0.5)[..., 1:-1, 4:]).clone()]
            if beta is not None:
                start = operands[0].expand(shape).clone(memory_format=torch.contiguous_format)
                found.append(getattr(start, f"{name}_")(*operands[1:], **options))
    assert all(torch.equal(each, expected) for each in found)
    assert (frame == 0.5).sum() == frame.numel() - expected.numel()
    assert found[0].is_contiguous()
    assert reasons() == {Reason.FASTER}
    assert ours.summary()["calls"].sum() == len(found)


def test_a_layer_is_three_launches_with_its_bias_and_transposes_read_in_place(card, monkeypatch):
    monkeypatch.setattr(takeover, "wins", lambda *_, **__: True)
    with ours.enabled():
        y = torch.nn.Linear(8, 12)(torch.randn(2, 8, 8, requires_grad=True))
        y.backward(torch.randn_like(y))
    forward, to_input, to_weights = card.calls
    assert (forward.c0.row, forward.b.is_transposed) == (0, True)
    assert (to_input.shape, to_weights.a.is_transposed) == ((16, 8, 12), True)


def second_order_gradients(device):
    torch.manual_seed(0)
    x, w, bias = (
        integers(*shape, device=device).div(8).requires_grad_()
        for shape in ((3, 16, 8), (8, 8), (8,))
    )

    def loss(x):
        y = torch.nn.functional.linear(x, w, bias)
        return torch.einsum("bik,bjk->bij", y, x @ w).square().mean()

    (force,) = torch.autograd.grad(loss(x), x, create_graph=True)
    return torch.autograd.grad(force.square().sum(), (x, w, bias))


def test_a_loss_on_gradients_is_differentiated_through_our_kernels(device):
    expected = second_order_gradients(device)
    with ours.enabled():
        torch.testing.assert_close(second_order_gradients(device), expected, rtol=1e-4, atol=1e-5)
    assert reasons() == {Reason.FASTER}
    assert set(ours.summary()["operation"]) == {"mm", "addmm", "bmm"}


def test_compiled_code_calls_our_kernels(device):
    a, b, bias = (integers(*shape, device=device) for shape in ((32, 32), (32, 32), (32,)))

    def products(a, b, bias):
        return torch.addmm(bias, a @ b, b), a.view(2, 16, 32) @ b.view(2, 32, 16)

    expected = products(a, b, bias)
    with ours.enabled():
        found = torch.compile(products, fullgraph=True)(a, b, bias)
    assert all(map(torch.equal, found, expected))
    assert reasons() == {Reason.FASTER}
    assert set(ours.summary()["operation"]) == {"mm", "addmm", "bmm"}


def test_dynamo_does_not_trace_our_code_behind_a_function_that_it_skips(device):
    a, graphs = integers(8, 8, device=device), []
    skipped = torch.compiler.disable(lambda a: a @ a, recursive=False)

    def note(graph, inputs):
        graphs.append(graph)
        return graph

    with ours.enabled(), in_python():  # or C++ would call the fake driver, which is Python too
        torch.compile(lambda a: skipped(a + 1), backend=note)(a)
    assert (len(graphs), reasons()) == (1, {Reason.FASTER})


def allow_tf32_the_old_way(a):
    torch.backends.cuda.matmul.allow_tf32 = True
    return a @ a


def allow_tf32(a):
    torch.set_float32_matmul_precision("high")
    return a @ a


def under_autocast(a):
    with torch.autocast(a.device.type):
        return a @ a


def onto_its_own_input(a):
    rows = torch.cat([a, a[:1]])
    return torch.addmm(rows[:-1], a, a, beta=0, out=rows[1:])


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (allow_tf32, Reason.TF32),
        (allow_tf32_the_old_way, Reason.TF32),
        (under_autocast, Reason.OTHER_TYPE),
        (lambda a: a.double() @ a.double(), Reason.OTHER_TYPE),
        (lambda a: a[:, :0] @ a[:0], Reason.NOTHING_TO_MULTIPLY),
        (lambda a: torch.addmm(a, a, a, alpha=0), Reason.NOTHING_TO_MULTIPLY),
        (lambda a: torch.mm(a, a, out=a.new_empty(0)), Reason.AWKWARD_OUT),
        (lambda a: torch.mm(a, a, out=a.repeat(2, 2)[::2, ::2]), Reason.AWKWARD_OUT),
        (onto_its_own_input, Reason.AWKWARD_OUT),
    ],
)
def test_what_is_handed_back_has_pytorchs_bits_and_a_reason(device, call, reason):
    a = torch.randn(96, 96, device=device)
    expected = call(a)
    with ours.enabled():
        assert torch.equal(call(a), expected)
    assert ours.summary()[["ran_by", "reason"]].values.tolist() == [["pytorch", reason]]


@pytest.mark.parametrize(
    "call",
    [
        lambda a: torch.mm(a, a[:3]),
        lambda a: torch.mm(a[0], a),
        lambda a: torch.bmm(a, a),
        lambda a: torch.bmm(a.expand(2, 8, 8), a.expand(3, 8, 8)),
        lambda a: torch.mm(a, a.double()),
        lambda a: torch.addmm(a[0, :3], a, a),
        lambda a: torch.addmm(a[None], a, a),
        lambda a: torch.addmm(a, a, a, alpha=1j),
        lambda a: torch.addmm(a, a, a, alpha=1e300),
        lambda a: torch.mm(a, a, out=a.double()),
        lambda a: a[0].clone().addmm_(a, a),
    ],
)
def test_a_mistake_gets_pytorchs_own_error(device, call):
    a = integers(8, 8, device=device)
    with pytest.raises((RuntimeError, IndexError)) as theirs:
        call(a)
    with ours.enabled(), pytest.raises(theirs.type) as found:
        call(a)
    assert str(found.value) == str(theirs.value)


def test_beta_of_0_ignores_nan_and_a_lazily_negated_tensor_keeps_its_sign(device):
    a = integers(8, 8, device=device)
    expected = a @ a
    with ours.enabled():
        assert torch.equal(torch.addmm(a * torch.nan, a, a, beta=0), expected)
        assert torch.equal(torch._neg_view(a) @ a, -expected)
    assert reasons() == {Reason.FASTER}


@pytest.mark.parametrize(
    ("size", "our_share", "capturing", "reason"),
    [
        (1280, 0.1, False, Reason.FASTER),
        (1280, 0.95, False, Reason.NO_GAIN),
        (1280, 0.95, True, Reason.NO_GAIN),
        (1280, 0.85, False, Reason.FASTER),
        (128, 0.3, False, Reason.TOO_SMALL),
        (128, 0.3, True, Reason.FASTER),
    ],
)
def test_only_a_gain_is_taken_and_a_tiny_one_only_in_a_graph(
    card, size, our_share, capturing, reason
):
    card.seconds = lambda gemm: our_share * costs.cublas_seconds(H100, gemm)
    card.driver.capturing = capturing
    with ours.enabled():
        torch.ones(size, size) @ torch.ones(size, size)
    assert (reasons(), len(card.calls)) == ({reason}, reason == Reason.FASTER)


def test_a_product_that_cannot_be_replayed_must_also_repay_pythons_time(card):
    card.seconds = lambda gemm: 0.5 * costs.cublas_seconds(H100, gemm)
    stepped = torch.ones(1024, 1024)[::2, ::2]
    with ours.enabled():
        stepped @ stepped
        assert reasons() == {Reason.TOO_SMALL}
        stepped.contiguous() @ stepped.contiguous()
    assert len(card.calls) == 1


def test_the_model_of_cublas_is_close_to_its_measured_times_and_errs_on_the_fast_side():
    folder = REPOSITORY.results / "h100"
    rows = [row for row in read_table(folder, Timing) if row.kernel == "cublas"]
    shares = sorted(
        costs.cublas_seconds(H100, StridedGemm.without_gaps(row.shape)) / row.baseline_seconds
        for row in rows + read_table(folder, RandomTiming)
        if row.seconds and row.dtype == "float32"
    )
    least, median, most = (shares[len(shares) * tenths // 10] for tenths in (1, 5, 9))
    assert len(shares) > 50
    assert 0.7 < least < median < 1 < most < 1 / costs.WORTHWHILE_SHARE


@pytest.mark.parametrize(
    ("rows", "n", "k"),
    [((1,), 4096, 1024), ((384, 1), 304, 64), ((384, 1), 64, 304), ((203,), 3072, 768)],
)
def test_one_token_or_a_short_text_of_any_length_plans_nothing(card, monkeypatch, rows, n, k):
    monkeypatch.delattr(cuda, "dispatcher")
    with ours.enabled():
        torch.ones(*rows, k) @ torch.ones(*rows[:-1], k, n)
    assert reasons() == {Reason.TOO_SMALL}


@pytest.fixture
def entered(device, monkeypatch):
    """The calls that Python has looked at."""
    calls, unusual = [], takeover._unusual
    monkeypatch.setattr(takeover, "_unusual", lambda *x: (calls.append(x), unusual(*x))[1])
    ours.enable()
    shortcut.wait()
    ours.disable()
    return calls


def test_a_call_is_replayed_with_its_own_addresses_and_scalars_and_is_counted(device, entered):
    calls = [
        partial(torch.addmm, *(integers(*x, device=device) for x in ((132,), (260, 72), (72, 132))))
        for _ in range(3)
    ]
    scalars = [
        {"alpha": 2.0, "beta": 3.0},
        {"alpha": -4.0, "beta": 0.5},
        {"alpha": 3.0, "beta": 0.0},
    ]
    expected = [call(**each) for call in calls for each in scalars]
    with ours.enabled():
        found = [call(**each) for call in calls for each in scalars]
    assert all(map(torch.equal, found, expected))
    assert (len(entered), list(ours.summary(reset=True)["calls"])) == (2, [9])
    assert ours.summary().empty


def test_a_call_that_only_looks_alike_is_not_replayed(device, entered):
    rows, b = integers(24, 8, device=device), integers(8, 8, device=device)
    unaligned = rows.flatten()[1:65].view(8, 8)
    calls = [
        lambda: torch.mm(rows[:8], b, out=rows.clone()[8:16]),
        lambda: torch.mm((own := rows.clone())[:8], b, out=own[8:16]),
        *(lambda: rows[:8] @ b.T, lambda: b @ b.T, lambda: unaligned @ b.T),
        *(lambda: torch.addmm(b, b, b, alpha=2), lambda: torch.addmm(b, b, b, alpha=0)),
    ]
    expected = [call() for call in calls]
    with ours.enabled():
        assert all(torch.equal(call(), right) for call, right in zip(calls, expected, strict=True))
        assert len(entered) == len(calls) - 1
        ours.summary(reset=True)
        torch.mm(rows[:8], b, out=rows[4:12])
        allow_tf32(b), torch.addmm(b, b, b, alpha=2)
    assert reasons() == {Reason.AWKWARD_OUT, Reason.TF32}


def test_a_replay_gives_the_driver_what_python_gave_it(card, monkeypatch):
    monkeypatch.setattr(takeover, "wins", lambda *_, **__: True)
    stack, empty = Stack(2, 3, 40, 160, 48, element_bytes=4), Stack(1, 0, 0, 0, 0)
    fields = [b"123", Given.B + 8, Map(Given.A + 256, stack, 64, 64, 0), Map(Given.B, empty, 8)]
    fields += [Given.BETA, Given.C, Map(Given.C0, stack, 8), Given.ALPHA, b"45678"]
    launches = [Launch("", 1, (5, 6), (32, 2, 3), 500, early, None) for early in (False, True)]
    card._plan = lambda *_: Plan(0, Launches(launches, fields))
    contexts, card.driver.context = [], context_of(1)
    card.driver.argument_bytes = [3, 8, 128, 128, 4, 8, 128, 4, 5]
    card.driver.on_launch = lambda _: contexts.append(card.driver.context)
    a, b, added, out = (integers(8, 8) for _ in range(4))
    with ours.enabled():
        with in_python():
            torch.addmm(added, a, b, alpha=2, beta=3, out=out)
        monkeypatch.delattr(Launches, "__call__")
        torch.addmm(added, a, b, alpha=2, beta=3, out=out)
    assert card.driver.launched[:2] == card.driver.launched[2:]
    assert (contexts, card.driver.context) == ([context_of(0)] * 4, context_of(1))


def test_a_replay_without_memory_is_left_to_python(device, monkeypatch):
    if device == "cpu":
        pytest.skip("only the card's allocator raises OutOfMemoryError")
    a, b, out = (integers(4096, 4096, device=device) for _ in range(3))
    expected = torch.mm(a, b)
    with ours.enabled():
        shortcut.wait()
        torch.mm(a, b, out=out).zero_()
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(1e-6)
        try:
            torch.mm(a, b, out=out)
        finally:
            torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.equal(out, expected)
    assert reasons() == {Reason.FASTER, Reason.NO_MEMORY}


def complex_integers(device):
    """On a card, `auto` leaves small ones to cuBLAS."""
    side = 1032 if device == "cuda" else 136
    return torch.complex(*integers(2, side, side, device=device))


def test_complex_products_are_taken_with_conjugated_views_and_complex_scalars(device):
    a, b, c = (complex_integers(device) for _ in range(3))
    calls = [lambda: a @ b, lambda: a @ b.mH, lambda: a.conj() @ b, lambda: a @ a.mH]
    calls += [partial(torch.addmm, x, a, b, alpha=1 - 2j, beta=3j) for x in (c, c.conj(), c[0])]
    expected = [call() for call in calls]
    for way in (in_python(), nullcontext()):
        with ours.enabled(), way:
            assert all(map(torch.equal, (call() for call in calls), expected))
    assert reasons() == {Reason.FASTER}


def test_the_conjugate_of_out_is_added_as_such(device):
    a, c = (complex_integers(device) for _ in range(2))
    expected = c.conj() + a @ a
    with ours.enabled():
        assert torch.equal(torch.addmm(c.conj(), a, a, out=c), expected)


def test_addmm_with_a_fused_activation_is_taken(device):
    bias, a, b = (integers(*x, device=device) / 16 for x in ((136,), (264, 72), (72, 136)))
    fused = partial(torch._addmm_activation, bias, a, b)
    relu, gelu = fused(), torch.nn.functional.gelu(bias + a @ b, approximate="tanh")
    if device == "cuda":
        torch.testing.assert_close(fused(use_gelu=True), gelu)
    with ours.enabled():
        for _ in range(2):
            assert torch.equal(fused(), relu)
            assert torch.equal(fused(use_gelu=True, out=torch.empty_like(gelu)), gelu)
    assert ours.summary()[["operation", "reason"]].values.tolist() == [
        ["addmm_activation", Reason.FASTER]
    ]


def test_without_memory_for_the_workspace_pytorch_runs(card):
    card.seconds = lambda gemm: 1e-6
    a, bias = integers(1280, 1280), integers(1280, 1)
    expected, new_empty = torch.addmm(bias, a, a), torch.Tensor.new_empty

    def too_little(self, size, dtype=None):
        if dtype == torch.uint8:
            raise torch.OutOfMemoryError
        return new_empty(self, size)

    with ours.enabled(), in_python(), patch.object(torch.Tensor, "new_empty", too_little):
        assert torch.equal(torch.addmm(bias, a, a), expected)
    assert (reasons(), card.calls) == ({Reason.NO_MEMORY}, [])


def test_a_refused_product_enters_python_once_and_is_still_counted(card, monkeypatch):
    entered = []
    monkeypatch.setattr(cuda, "is_capturing", lambda: entered.append("Python"))
    card.seconds = lambda gemm: 0
    small, large, bias = integers(4, 4), integers(1280, 1280), integers(4)
    right = torch.addmm(bias, small, small, beta=2)
    with ours.enabled():
        for _ in range(2):
            entered.clear()
            assert torch.equal(torch.addmm(bias, small, small, beta=2), right)
            torch.mm(small, small, out=torch.empty(4, 4))
        assert not entered
        with pytest.raises(RuntimeError, match="dtype"):
            torch.mm(small, small.double(), out=torch.empty(4, 4))
        torch.mm(large, large)
        assert len(card.calls) == 1
    calls = ours.summary().query("m == 4").set_index("operation")["calls"]
    assert calls.to_dict() == {"addmm": 2, "mm": 3}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_growing_context_seldom_enters_python_and_each_length_is_counted(
    card, monkeypatch, dtype
):
    seen, first_sight, lengths = [], takeover._first_sight, range(1, 600)
    monkeypatch.setattr(
        takeover, "_first_sight", lambda *x: (seen.append(x[1][2]), first_sight(*x))[1]
    )
    query, keys = torch.ones(3, 1, 8, dtype=dtype), torch.ones(3, 8, 600, dtype=dtype)
    with ours.enabled():
        for length in (*lengths, *lengths):
            query @ keys[..., :length]
    assert sorted(map(costs.rough_side, seen)) == sorted(set(map(costs.rough_side, lengths)))
    assert len(seen) < 60
    rows = ours.summary()[["batch", "m", "n", "k", "calls"]].values.tolist()
    assert rows == [[3, 1, length, 8, 2] for length in reversed(lengths)]


def run_with_a_fake_card(code, before="", **environment):
    """In a process of its own, since kernels stay registered."""
    start = """
import pytest, torch, fake_torch, gemm_ladder.torch as ours
card = fake_torch.FakeCard().put_in(pytest.MonkeyPatch(), with_shortcut=False)
"""
    paths = os.pathsep.join([str(Path(fake_torch.__file__).parent), *sys.path])
    environment = os.environ | {"PYTHONPATH": paths} | environment
    command = [sys.executable, "-c", before + start + code]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_without_a_compiler_small_products_are_handed_back_from_python(tmp_path):
    code = """
for _ in range(2):
    with ours.enabled():
        assert torch.eye(2).mm(torch.eye(2)).sum() == 2
    assert torch.eye(2).mm(torch.eye(2)).sum() == 2
print(*ours.summary()["calls"])
"""
    done = run_with_a_fake_card(code, PATH=str(tmp_path), XDG_CACHE_HOME=str(tmp_path))
    assert (done.stdout, done.stderr.count("g++ could not build")) == ("2\n", 1)


def test_products_are_taken_while_the_shortcut_is_built_and_replayed_afterwards():
    code = """
import threading
from gemm_ladder.torch import shortcut, takeover
takeover.wins, built, may_build = lambda *_: True, shortcut._built, threading.Event()
shortcut._built = lambda: may_build.wait() and built()
ours.enable()
a = torch.randn(8, 8)
first = a @ a
may_build.set()
shortcut._state.build.result()
a @ a, a @ a
del takeover._try
print(torch.equal(a @ a, first), *ours.summary()["calls"], len(card.calls))
"""
    done = run_with_a_fake_card(code)
    assert done.stdout == "True 4 4\n", done.stderr


def test_where_a_private_interface_has_gone_pytorch_computes_and_we_say_so():
    gone = """
import torch
del torch._C._dynamo.eval_frame._FrameAction, torch.autograd.function._SingleLevelFunction
torch.compiler.disable = lambda function: function  # PyTorch's own needs them too
del torch._ops.OpOverload.redispatch
"""
    code = """
a = torch.ones(2, 2, requires_grad=True)
with ours.enabled():
    (ours.matmul(a, a) + a @ a).sum().backward()
print(a.grad.sum().item(), len(card.calls))
"""
    done = run_with_a_fake_card(code, before=gone)
    assert done.stdout == "32.0 0\n", done.stderr
    assert all(name in done.stderr for name in ("_FrameAction", "_SingleLevel", "redispatch"))


def test_a_layers_gradients_are_compiled_while_its_product_is(monkeypatch):
    monkeypatch.setattr(driver, "describe_card", lambda device: H100)
    real, begun, needed = cuda.dispatcher, set(), set()
    card = FakeCard().put_in(monkeypatch)
    monkeypatch.setattr(cuda, "dispatcher", real)
    monkeypatch.setattr(dispatch, "_dispatchers", dispatch._dispatchers.__wrapped__)
    monkeypatch.setattr(dispatch, "proven_on", lambda *_: [ANY])
    monkeypatch.setattr(
        rehearsal,
        "compile_kernel",
        lambda k, sm: begun.add(str(k.description.parameters)),
    )

    def load_entry(program, name):
        needed.add(str(program.kernel.description.parameters))
        return Launch(name, 1, (), (1,), 0, False, None)

    monkeypatch.setattr(Program, "_load_entry", load_entry)
    card.driver.on_launch = lambda launched: None
    x, w = (torch.empty(rows, 768, requires_grad=True) for rows in (4096, 1024))
    with ours.enabled():
        y = torch.nn.functional.linear(x, w)
        futures.wait(rehearsal.builds)
        after_forward, of_forward = set(begun), set(needed)
        y.backward(torch.empty_like(y))
    assert of_forward < needed == after_forward


RUN = """
import sys, torch, helper
for _ in range(3):
    torch.ones(1280, 1280) @ torch.ones(1280, 1280)
torch.ones(4, 4) @ torch.ones(4, 4), torch.ones(4, 4).double() @ torch.ones(4, 4).double()
print(__name__, *sys.argv[1:])
open("missing") if "fail" in sys.argv else sys.exit(3)
"""


@pytest.mark.parametrize(("words", "status"), [("train.py -m --version", 3), ("-m train fail", 1)])
def test_the_command_runs_a_program_unedited_and_says_what_we_ran(tmp_path, words, status):
    (tmp_path / "train.py").write_text(RUN)
    (tmp_path / "helper.py").touch()
    code = f"""
import os, sys
from gemm_ladder.__main__ import main
sys.modules["pandas"], sys.argv[1:] = None, ["run", *{words.split()}]
os.chdir({str(tmp_path)!r})
main()
"""
    done = run_with_a_fake_card(code)
    assert done.stdout == f"__main__ {words.partition('train')[2].partition(' ')[2]}\n"
    assert (done.returncode, 'train.py", line 7' in done.stderr) == (status, status == 1)
    assert done.stderr.splitlines()[-2:] == [
        "gemm-ladder ran 100.0% of the FP32 work: 3 of 4 calls.",
        f"  0.0% (1 of them) fell back to PyTorch: {Reason.TOO_SMALL}",
    ]


def test_one_thread_may_switch_while_others_multiply(card, monkeypatch):
    monkeypatch.setattr(takeover, "wins", lambda *_, **__: True)
    a, stop = integers(16, 16), threading.Event()
    expected = a @ a

    def multiply(dtype):
        while not stop.is_set():
            assert torch.equal(torch.mm(a.to(dtype), a.to(dtype)), expected.to(dtype))

    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(multiply, dtype) for dtype in (torch.float32, torch.float64)]
        for _ in range(200):
            with ours.enabled():
                time.sleep(0.0002)
        stop.set()
    assert [call.result() for call in calls] == [None, None]
    assert reasons() == {Reason.FASTER, Reason.OTHER_TYPE}


def test_a_card_that_we_cannot_use_is_left_to_pytorch_with_one_warning(card, monkeypatch):
    def too_old(device):
        raise NoCardError("compute capability 7.0")

    monkeypatch.setattr(cuda, "describe", too_old)
    with pytest.warns(UserWarning, match="capability 7.0") as said, ours.enabled():
        assert all((torch.ones(8, k) @ torch.ones(k, 8))[0, 0] == k for k in (8, 9))
    assert (reasons(), len(said)) == ({"compute capability 7.0"}, 1)


def test_a_kernel_that_does_not_compile_is_tried_once_and_left_to_pytorch(card):
    def broken(dtype, gemm):
        card.calls.append(gemm)
        raise CompileError("mine.cu(3): error")

    card.seconds = lambda gemm: 1e-6
    card._plan, a = broken, torch.ones(1280, 1280)
    with pytest.warns(UserWarning, match="mine.cu") as said, ours.enabled():
        assert (a @ a @ a)[0, 0] == 1280**2
    assert (reasons(), len(card.calls), len(said)) == ({"mine.cu(3): error"}, 1, 1)


def test_work_for_another_card_than_the_current_one_is_queued_there(card, monkeypatch):
    monkeypatch.setattr(takeover, "wins", lambda *_, **__: True)
    a, contexts, plan = integers(8, 8), [], card._plan

    def noting(*arguments):
        size, start = plan(*arguments)
        return Plan(size, lambda *call: (contexts.append(card.driver.context), start(*call)))

    card._plan, card.driver.context = noting, context_of(1)
    custom_op.on_a_card(a, a)
    with ours.enabled():
        a @ a
    assert (contexts, card.driver.context) == ([context_of(0)] * 2, context_of(1))


def test_every_path_knows_a_matrix_times_its_own_transpose(card, monkeypatch):
    monkeypatch.setattr(takeover, "wins", lambda *_, **__: True)
    x, bias = integers(2, 12, 10), integers(12)
    calls = [lambda: x @ x.mT, lambda: x[0].T @ x[0], lambda: x[0, ::2, ::2] @ x[0, ::2, ::2].T]
    calls += [lambda: torch.addmm(bias, x[0], x[0].T), lambda: x[0] @ x[1].T]
    expected = [call() for call in calls]
    custom_op.on_a_card(x, x.mT)
    with ours.enabled():
        assert all(torch.equal(call(), right) for call, right in zip(calls, expected, strict=True))
    assert [gemm.symmetric for gemm in card.calls] == [True] * 5 + [False]


@pytest.fixture
def cutting(card, monkeypatch):
    monkeypatch.setattr(takeover, "wins", lambda *_, **__: True)
    monkeypatch.setattr(pieces, "MODEST_BYTES", 1000)
    card.seconds = lambda gemm: gemm.batch * gemm.shape.flops / 1e12
    return card


@pytest.mark.parametrize(
    ("sides", "is_cut"),
    [
        *(((1, 1101, 8, 8), True), ((1, 8, 1101, 8), True), ((35, 9, 9, 11), True)),
        *(((1, 3, 3, 1024), True), ((1, 3, 3, 1101), False)),
    ],
    ids=str,
)
def test_a_large_workspace_is_shared_by_pieces_that_all_have_one_plan(cutting, sides, is_cut):
    batch, m, n, k = sides
    a, b, added = (integers(batch, *shape) for shape in ((k, m), (k, n), (m, n)))
    expected = torch.baddbmm(added, a.mT, b, beta=2)
    with ours.enabled():
        assert torch.equal(torch.baddbmm(added, a.mT, b, beta=2), expected)
        assert (len(cutting.calls) > 1, len(set(cutting.calls))) == (is_cut, 1)
        assert torch.equal(added.baddbmm_(a.mT, b, beta=2), expected)


def test_nothing_is_cut_that_is_symmetric_or_that_the_cut_would_slow(cutting):
    x = integers(256, 256)
    with ours.enabled():
        x @ x.T
        cutting.seconds = lambda gemm: 1.0  # however small a piece
        x @ x
    assert len(cutting.calls) == 2


def test_enabling_nests_says_nothing_and_is_undone_after_an_error(device):
    a = integers(8, 8, device=device)
    with warnings.catch_warnings(action="error"), pytest.raises(KeyError), ours.enabled():
        ours.enable()
        with ours.enabled():
            a @ a
        a @ a
        raise KeyError
    a @ a
    assert list(ours.summary()["calls"]) == [2]


def test_a_kernel_that_was_registered_from_python_before_ours_is_handed_back_to(device):
    from torch.utils._mode_utils import no_dispatch
    from torch.utils.flop_counter import FlopCounterMode

    a, key, earlier = integers(2, 8, 8, device=device), cuda.DISPATCH_KEY, []
    expected, native = a @ a, torch.library.get_kernel("aten::bmm", key)
    if f"aten/bmm/{key}" in torch.library._impls:
        pytest.skip("PyTorch has such a kernel of its own, and so every test here meets it")

    def other(keyset, a, b):
        earlier.append(a.dtype)
        return native.call_boxed(keyset, a, b)

    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("bmm", other, key, with_keyset=True)
        with ours.enabled(), FlopCounterMode(display=False), no_dispatch():
            assert torch.equal(a @ a, expected)
            assert torch.equal(a.double() @ a.double(), expected.double())
            assert (a.to("meta") @ a.to("meta")).is_meta
    assert (earlier, reasons()) == ([torch.float64], {Reason.FASTER, Reason.OTHER_TYPE})


def test_the_summary_puts_the_most_work_first_and_forgets_the_oldest_shapes(card, monkeypatch):
    assert list(ours.summary()) == list(tally.Row._fields)
    monkeypatch.setattr(tally, "MOST_ROWS", 4)
    with ours.enabled():
        for m in (1, 2, 3, 4, 5, 4, 4):
            torch.ones(m, 6) @ torch.ones(6, 7)
    expected = [[4, 7, 6, 3], [5, 7, 6, 1]]
    assert ours.summary()[["m", "n", "k", "calls"]].values.tolist() == expected


PAIRS = [
    *(((5, 4), (4, 3)), ((4,), (4,)), ((4,), (2, 4, 3)), ((2, 5, 4), (4,)), ((2, 5, 4), (4, 3))),
    *(((5, 4), (2, 4, 3)), ((2, 1, 5, 4), (3, 4, 2)), ((5, 0), (0, 3)), ((0, 5, 4), (4, 3))),
]


@pytest.mark.parametrize("shapes", PAIRS, ids=str)
def test_the_operator_broadcasts_as_pytorch_does(device, shapes):
    a, b = (integers(*shape, device=device) for shape in shapes)
    assert torch.equal(custom_op.on_a_card(a, b), a @ b)


def test_the_operator_differentiates_complex_matrices_as_pytorch_does(device):
    parts = (integers(2, *shape, device=device) for shape in ((3, 4), (4, 5), (3, 5)))
    a, b, grad = (torch.complex(*each).requires_grad_() for each in parts)
    assert torch.equal(custom_op.on_a_card(a.detach(), b.detach()), a @ b)
    found, expected = (torch.autograd.grad(f(a, b), (a, b), grad) for f in (ours.matmul, torch.mm))
    assert all(map(torch.equal, found, expected))


@pytest.mark.parametrize("shapes", PAIRS[:7], ids=str)
def test_the_operator_has_gradients_of_higher_order_in_both_modes(device, shapes):
    make = partial(torch.randn, dtype=torch.float64, device=device, requires_grad=True)
    inputs = tuple(map(make, shapes))
    assert torch.autograd.gradcheck(ours.matmul, inputs, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(ours.matmul, inputs, fast_mode=True)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_the_operator_works_under_torch_func(device):
    a = integers(3, 3, device=device)
    found, expected = (
        torch.func.hessian(lambda x, matmul=matmul: matmul(matmul(x, a), x).sum())(a)
        for matmul in (ours.matmul, torch.matmul)
    )
    assert expected.any()
    assert torch.equal(found, expected)


@pytest.mark.parametrize("shapes", [PAIRS[0], PAIRS[6]], ids=str)
def test_the_operator_passes_opcheck(device, shapes):
    inputs = tuple(integers(*shape, device=device).requires_grad_() for shape in shapes)
    assert set(torch.library.opcheck(ours.matmul, inputs).values()) == {"SUCCESS"}


def test_the_operator_names_what_is_wrong(device):
    a = integers(3, 4, device=device)
    with pytest.raises(TypeError, match="float64"):
        ours.matmul(a, a.T.double())
    with pytest.raises(ValueError, match=r"\(3, 4\)"):
        ours.matmul(a, a)


def test_importing_and_calling_load_nothing_slow():
    code = """
import sys, torch, gemm_ladder.torch as ours
ours.enable()
ours.matmul(torch.ones(2, 2, requires_grad=True), torch.ones(2, 2)).sum().backward()
print(*{"cupy", "pandas", "snakemake", "torch._dynamo", "sympy"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == ""
    assert ("PyTorch has no CUDA" in done.stderr) != torch.backends.cuda.is_built()
