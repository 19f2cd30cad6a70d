"""gemm_ladder.torch. A test that takes `device` runs with a fake for the card, and on a card."""

import subprocess
import sys
import warnings
from functools import cache, partial

import pytest
from fake_torch import H100, FakeCard
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from studies import REPOSITORY

from gemm_ladder.core.compile.nvrtc import CompileError
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.gpu.interface import NoCardError
from gemm_ladder.study.experiments.sizes import RandomTiming
from gemm_ladder.study.results.rows import Timing
from gemm_ladder.study.results.tables import read_table

torch = pytest.importorskip("torch")

import gemm_ladder.torch as ours  # noqa: E402
from gemm_ladder.torch import (  # noqa: E402
    choices,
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
    tally.products.clear()
    custom_op._routes.clear()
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
    tally.products.clear()
    with ours.enabled():
        found = [function(), function(out=frame[..., 1:-1, 4:])]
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

    with ours.enabled():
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
        (lambda a: torch.mm(a, a, out=torch.empty_like(a).T), Reason.AWKWARD_OUT),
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
        (1280, 0.85, False, Reason.TOO_SMALL),
        (1280, 0.85, True, Reason.FASTER),
        (256, 0.3, False, Reason.TOO_SMALL),
        (256, 0.3, True, Reason.FASTER),
    ],
)
def test_only_a_gain_is_taken_and_the_host_counts_unless_in_a_graph(
    card, size, our_share, capturing, reason
):
    card.seconds = lambda gemm: our_share * costs.cublas_seconds(H100, gemm)
    card.capturing = capturing
    with ours.enabled():
        torch.ones(size, size) @ torch.ones(size, size)
    assert (reasons(), len(card.calls)) == ({reason}, reason == Reason.FASTER)
    # What is handed back goes by the short way, which looks at no strides.
    assert [bool(each.routes) for each in tally.products.values()] == [reason == Reason.FASTER]


def test_the_model_of_cublas_is_close_to_its_measured_times_and_errs_on_the_fast_side():
    folder = REPOSITORY.results / "h100"
    rows = [row for row in read_table(folder, Timing) if row.kernel == "cublas"]
    shares = sorted(
        costs.cublas_seconds(H100, StridedGemm.without_gaps(row.shape)) / row.baseline_seconds
        for row in rows + read_table(folder, RandomTiming)
        if row.seconds and row.dtype == "float32"
    )
    assert len(shares) > 50
    assert 0.6 < shares[len(shares) // 2] < shares[-1] < 1 / costs.WORTHWHILE_SHARE


def test_changing_shapes_share_a_few_choices_that_never_flatter_us():
    gemms = [StridedGemm.without_gaps(Shape(96, 512, k), 1, "tn") for k in range(8000, 12_000)]
    like = {gemm: choices.rounded_up(gemm) for gemm in gemms}
    assert len(set(like.values())) < 12
    assert all(1 <= near.k / gemm.k <= 17 / 16 for gemm, near in like.items())
    assert {(near.a.is_transposed, near.b.is_transposed) for near in like.values()} == {(1, 0)}
    assert not choices.rounded_up(StridedGemm.without_gaps(Shape(64, 64, 4093))).aligned


def test_without_memory_for_the_workspace_pytorch_runs(card):
    card.seconds = lambda gemm: 1e-6
    a, bias = integers(1280, 1280), integers(1280, 1)
    expected, new_empty = torch.addmm(bias, a, a), torch.Tensor.new_empty

    def too_little(self, size, dtype=None):
        if dtype == torch.uint8:
            raise torch.OutOfMemoryError
        return new_empty(self, size)

    with ours.enabled(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.Tensor, "new_empty", too_little)
        assert torch.equal(torch.addmm(bias, a, a), expected)
    assert (reasons(), card.calls) == ({Reason.NO_MEMORY}, [])


def test_a_refused_product_enters_python_once_and_is_still_counted(card, monkeypatch):
    entered = []
    monkeypatch.setattr(cuda, "is_capturing", lambda: entered.append("Python"))
    card.seconds = lambda gemm: 0
    small, large, bias = integers(4, 4), integers(1200, 1200), integers(4)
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


def test_without_a_compiler_small_products_are_handed_back_from_python(card, monkeypatch, tmp_path):
    monkeypatch.setattr(shortcut, "_built", cache(shortcut._built.__wrapped__))
    for name in ("PATH", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    with pytest.warns(UserWarning, match=r"g\+\+"), ours.enabled():
        assert all(torch.eye(2).mm(torch.eye(2)).sum() == 2 for _ in range(2))
    assert list(ours.summary()["calls"]) == [2]


def test_a_card_that_we_cannot_use_is_left_to_pytorch(card, monkeypatch):
    def too_old(device):
        raise NoCardError("compute capability 7.0")

    monkeypatch.setattr(cuda, "describe", too_old)
    with ours.enabled():
        assert (torch.ones(8, 8) @ torch.ones(8, 8))[0, 0] == 8
    assert reasons() == {"compute capability 7.0"}


def test_a_kernel_that_does_not_compile_is_tried_once_and_left_to_pytorch(card):
    def broken(dtype, gemm):
        card.calls.append(gemm)
        raise CompileError("mine.cu(3): error")

    card.seconds = lambda gemm: 1e-6
    card._plan, a = broken, torch.ones(1280, 1280)
    with ours.enabled():
        assert (a @ a @ a)[0, 0] == 1280**2
    assert (reasons(), len(card.calls)) == ({"mine.cu(3): error"}, 1)


@pytest.mark.parametrize(
    "sides", [(1, 1100, 8, 8), (1, 8, 1100, 8), (1, 8, 8, 1100), (5, 9, 9, 121)], ids=str
)
def test_a_large_workspace_is_shared_by_pieces_of_the_product(device, sides, monkeypatch):
    batch, m, n, k = sides
    a, b, bias = (integers(*s, device=device) for s in ((batch, k, m), (batch, k, n), (n,)))
    expected, axis = torch.baddbmm(bias, a.mT, b, beta=2), "batch" if batch > 1 else ""
    axis = axis or "mnk"[[m, n, k].index(1100)]

    def in_pieces(gemm, choose, dram_gbps):
        parts = pieces.cut(gemm, axis, 3)
        assert len(parts) == 3
        return pieces.in_turn(parts, [choose(part.gemm).plan for part in parts])

    monkeypatch.setattr("gemm_ladder.torch.routes.frugal", in_pieces)
    with ours.enabled():
        assert torch.equal(torch.baddbmm(bias, a.mT, b, beta=2), expected)
    assert reasons() == {Reason.FASTER}


@pytest.mark.parametrize(
    ("shape", "is_cut"),
    [((4096, 768, 50_257), True), ((50_257, 768, 4096), True), ((4096, 4096, 4096), False)],
)
def test_only_a_huge_workspace_is_cut_and_only_where_that_is_cheap(card, shape, is_cut):
    gemm = StridedGemm.without_gaps(Shape(*shape))
    choose = partial(choices.Choice, "float32", 0)
    whole = choose(gemm).plan.workspace_bytes
    size = pieces.frugal(gemm, choose, H100.dram_gbps).workspace_bytes
    assert (size < whole, size <= pieces.MODEST_BYTES) == (is_cut, True)
    card.seconds = lambda gemm: 1.0  # however small a piece
    assert pieces.frugal(gemm, choose, H100.dram_gbps).workspace_bytes == whole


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
    assert list(ours.summary()) == tally.COLUMNS
    monkeypatch.setattr(tally, "MOST_PRODUCTS", 4)
    with ours.enabled():
        for m in (1, 2, 3, 3, 3, 4, 5):
            torch.ones(m, 6) @ torch.ones(6, 7)
    expected = [[3, 7, 6, 3], [5, 7, 6, 1], [4, 7, 6, 1]]
    assert ours.summary()[["m", "n", "k", "calls"]].values.tolist() == expected


PAIRS = [
    *(((5, 4), (4, 3)), ((4,), (4,)), ((4,), (2, 4, 3)), ((2, 5, 4), (4,)), ((2, 5, 4), (4, 3))),
    *(((5, 4), (2, 4, 3)), ((2, 1, 5, 4), (3, 4, 2)), ((5, 0), (0, 3)), ((0, 5, 4), (4, 3))),
]


@pytest.mark.parametrize("shapes", PAIRS, ids=str)
def test_the_operator_broadcasts_as_pytorch_does(device, shapes):
    a, b = (integers(*shape, device=device) for shape in shapes)
    assert torch.equal(custom_op.on_a_card(a, b), a @ b)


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
    assert (done.stdout.strip(), done.stderr) == ("", "")
