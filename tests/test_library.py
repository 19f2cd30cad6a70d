"""The library by itself: what it loads, which kernels it trusts, and what reaches the driver."""

import re
import struct
import subprocess
import sys

import fake_cupy
import numpy as np
import pytest
from fake_cupy import STREAM, on_card
from fake_dispatcher import H100, NumpyKernel, matrices_at
from fake_driver import FakeDriver
from layouts import integers
from rows import RUN, timing
from studies import REPOSITORY, add_kernel

import gemm_ladder
from gemm_ladder import matmul
from gemm_ladder.core import api
from gemm_ladder.core.compile import nvrtc
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.folders import PACKAGE
from gemm_ladder.core.gpu import dispatch
from gemm_ladder.study.jobs.publish_results import refresh
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.staged import StagedRows

A, B = integers(5, 7), integers(7, 3)
FAKES = f"import sys; sys.path.insert(0, {str(REPOSITORY.root / 'tests' / 'fake')!r})\n"
ON_A_CARD = f"""
import pytest
from fake_driver import FakeDriver
from gemm_ladder.core.describe.cards import DriverFacts
from gemm_ladder.core.gpu import driver as ours
patch = pytest.MonkeyPatch()
driver, ours.describe_card = FakeDriver(patch), lambda device: {H100!r}
"""


def printed_by(code, without=()):
    hidden = f"sys.modules.update(dict.fromkeys({without}))\n"
    done = subprocess.run([sys.executable, "-c", FAKES + hidden + code], capture_output=True)
    return (done.stdout + done.stderr).decode()


def test_the_library_imports_nothing_of_the_study():
    files = [PACKAGE / "launcher.py", *PACKAGE.glob("core/**/*.py"), *PACKAGE.glob("torch/**/*.py")]
    assert len(files) > 20
    assert [
        f.name for f in files if re.search(r"gemm_ladder(\.| import )study", f.read_text())
    ] == []


def test_a_call_loads_few_lines_and_opens_one_file_of_the_results():
    code = """
sys.addaudithook(lambda kind, of: kind == "open" and "/results/" in str(of[0]) and print(of[0]))
import fake_cupy, gemm_ladder
a = fake_cupy.put_in(patch, ["api"]).ndarray((8, 8), "float32")
gemm_ladder.matmul(a, a)
files = [module.__file__ for name, module in sys.modules.items() if name.startswith("gemm_ladder")]
print(driver.launched[0].entry, sum(len(open(file).readlines()) for file in files))
"""
    *opened, entry, lines = printed_by(ON_A_CARD + code).split()
    assert {path.split("/")[-1] for path in opened} == {"library.json"}
    assert entry.startswith("multiply")
    assert int(lines) <= 3200


def test_pytorch_needs_nothing_else_to_launch_our_kernels():
    pytest.importorskip("torch")
    code = """
import torch
from gemm_ladder.torch import cuda, custom_op
cuda.current_stream = lambda device: 0
for dtype in (torch.float32, torch.int32):
    custom_op.on_a_card(*[torch.ones(8, 8, dtype=dtype)] * 2)
print("launches:", len(driver.launched))
"""
    absent = ("cupy", "numpy", "pandas", "pynvml", "snakemake", "gemm_ladder.study")
    assert printed_by(ON_A_CARD + code, absent).startswith("launches: 2")


@pytest.mark.parametrize(
    ("call", "absent", "says"),
    [
        ("matmul(1, 2)", "cupy", r"needs CuPy: pip install cupy-cuda1\dx"),
        ("load_results()", "gemm_ladder.study", "needs the study: pip install gemm-ladder"),
    ],
)
def test_what_needs_more_says_what_to_install(call, absent, says):
    assert re.search(says, printed_by(f"import gemm_ladder; gemm_ladder.{call}", (absent,)))


def forget_kernels():
    dispatch._dispatchers.cache_clear()
    api._for_types.cache_clear()


@pytest.fixture
def card(monkeypatch):
    fake_cupy.put_in(monkeypatch)
    monkeypatch.setattr("gemm_ladder.core.gpu.driver.describe_card", lambda device: H100)
    forget_kernels()
    yield FakeDriver(monkeypatch)
    forget_kernels()


@pytest.mark.parametrize(
    ("kernel", "dtype", "code"),
    [("naive", "f4", "f"), ("bf16_mma", "f2", "f"), ("basic", "f8", "d"), ("auto", "i4", "i")],
)
def test_a_kernel_with_no_launcher_gets_its_eight_arguments(card, kernel, dtype, code):
    card.argument_bytes = [struct.calcsize(each) for each in f"qqq{code}PP{code}P"]
    a, b, c = (on_card(np.ones(shape, dtype)) for shape in ((128, 384), (384, 256), (128, 256)))
    matmul(a, b, kernel, c, 2, -3)
    (launched,) = card.launched
    found = [
        struct.unpack(*each)[0] for each in zip(f"qqq{code}PP{code}P", launched[-1], strict=True)
    ]
    assert found == [128, 256, 384, 2, a.data.ptr, b.data.ptr, -3, c.data.ptr]
    assert (launched.stream, launched.early) == (STREAM, False)


def test_a_strided_kernel_gets_the_struct_of_strided_cuh(card):
    card.argument_bytes = [144]
    a, b, c = (
        on_card(each) for each in (integers(900, 4).T, integers(900, 9)[:, :8], integers(4, 8))
    )
    matmul(a, b, "thin", c, 0.5, 2.0)
    for launched in card.launched:
        *addresses, _, alpha, beta = struct.unpack_from("5P 2f", *launched.arguments)
        assert (addresses, alpha, beta) == ([x.data.ptr for x in (a, b, c, c)], 0.5, 2)
        sizes = struct.unpack_from("12q", *launched.arguments, 48)
        assert (sizes, launched.early) == ((4, 8, 900, 1, 0, 4, 0, 9, 0, 8, 0, 8), True)
    assert card.launched[0].entry == "multiply"


@pytest.mark.parametrize("kernel", ["bf16_general", "bf16_wgmma"])
def test_a_launcher_that_packs_its_own_struct_gets_tensor_maps_of_halves(card, kernel):
    card.argument_bytes = [128]
    a, b = (on_card(np.ones(shape, "f2")) for shape in ((256, 512), (512, 256)))
    matmul(a, b, kernel)
    (map_of_a,) = card.launched[0].arguments
    assert map_of_a.split()[:5] == f"UINT16 {a.data.ptr} 512 256 1".encode().split()


LAUNCHERS = {
    "": """
def prepare(program):
    def multiply(a, b, c, alpha, beta):
        assert all(each.host.flags.c_contiguous for each in (a, b, c))
        c.host[...] = alpha * a.host @ b.host + beta * c.host
    return multiply
""",
    "strided: true": """
from fake_dispatcher import NumpyKernel
from gemm_ladder.launcher import Plan

def plan(program, gemm):
    return Plan(workspace_bytes=256, start=NumpyKernel()._plan("f4", gemm).start)
""",
}


@pytest.mark.parametrize("key", LAUNCHERS)
def test_a_launcher_may_be_any_function(card, study, key):
    (study.kernels / "mine.py").write_text(LAUNCHERS[key])
    (study.kernels / "mine.yaml").write_text(f"title: x\nidea: x\nlauncher: mine.py\n{key}")
    a, out = np.stack([A, 2 * A]), np.ones((2, 3, 5), "f4").mT
    matmul(on_card(a), on_card(B.T.copy().T), "mine", on_card(out), 2, 3)
    np.testing.assert_array_equal(out, 2 * a @ B + 3)


@pytest.fixture
def two_kernels(card, study, monkeypatch):
    """`auto` prefers "high", which is wrong on this card."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(study.root / "cache"))
    for rung, name in enumerate(("low", "high"), 1):
        add_kernel(study, name)
        path = study.kernels / f"{name}.yaml"
        path.write_text(re.sub(r"rung:.*", "", path.read_text()) + f"auto: true\nrung: {rung}\n")

    def compute(launched):
        m, n, k, alpha, a, b, _, c = struct.unpack("=3qfQQfQ", b"".join(launched.arguments))
        a, b, c = (
            matrices_at(at, "f4", 1, (0, cols, 1), rows, cols)
            for at, rows, cols in ((a, m, k), (b, k, n), (c, m, n))
        )
        c[...] = alpha * a @ b
        c[0, -1, -1] += launched.entry == "high"

    card.argument_bytes, card.on_launch = [8, 8, 8, 4, 8, 8, 4, 8], compute
    return study


def store(study, gpu, minute=0, **statuses):
    hashes = {name: kernel.code_hash for name, kernel in load_kernels(study).items()}
    rows = [timing(k, 64, minute, status, code_hash=hashes[k]) for k, status in statuses.items()]
    publish(study.results / gpu, [StagedRows(runs=[RUN], rows=rows)])
    refresh(study, gpu)


def launched_by_a_new_process(card):
    forget_kernels()
    card.launched.clear()
    matmul(on_card(A), on_card(B))
    return [launched.entry for launched in card.launched]


@pytest.mark.parametrize("status", ["wrong", "crashed", "hung"])
def test_auto_never_runs_a_kernel_that_failed_on_the_card(card, two_kernels, status):
    store(two_kernels, "h100", low="ok", high=status)
    assert launched_by_a_new_process(card) == ["low"]
    store(two_kernels, "h100", minute=1, low=status)
    with pytest.raises(ValueError, match="low has failed its check"):
        launched_by_a_new_process(card)


def test_a_kernel_with_no_results_on_the_architecture_is_tested_once(card, two_kernels):
    store(two_kernels, "a100", low="ok", high="ok")
    assert launched_by_a_new_process(card) == ["high", "low", "low"]
    assert launched_by_a_new_process(card) == ["low"]
    assert (card.waits, card.allocated) == (2, {})


def test_results_on_a_card_of_the_same_architecture_spare_the_test(card, two_kernels):
    store(two_kernels, "h200@lab", low="ok", high="ok")
    assert (launched_by_a_new_process(card), card.waits) == (["high"], 0)


def test_the_test_waits_for_a_call_that_is_not_captured(card, two_kernels):
    card.capturing = True
    assert (launched_by_a_new_process(card), card.waits) == (["high"], 0)
    card.capturing = False
    np.testing.assert_array_equal(matmul(on_card(A), on_card(B)).host, A @ B)
    card.capturing = True
    assert (launched_by_a_new_process(card), card.waits) == (["low"], 2)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "int32", "complex64"])
def test_a_right_kernel_passes_the_self_test_in_every_type(card, dtype, tmp_path, monkeypatch):
    from gemm_ladder.core.gpu.self_test import passes

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    right = NumpyKernel().dispatcher(dtype)
    assert passes(right.kernel, right.card, right.plan, may_wait=True)


def test_the_library_uses_the_winners_that_the_study_uses():
    from gemm_ladder.core.describe.learned import TABLE, read_learned
    from gemm_ladder.study.results.winners import load_tuned

    learned, studys = (
        read_learned(REPOSITORY.results / "h100" / TABLE),
        load_tuned(REPOSITORY, "h100"),
    )
    ours = learned.inform(learned.tuned(described := load_kernels(REPOSITORY)))
    hashes = [[each.code_hash for each in found.values()] for found in (ours, studys, described)]
    assert hashes[0] == hashes[1] != hashes[2]
    assert ours["auto"].measured == studys["auto"].measured


SOURCE = {"one.cu": 'extern "C" __global__ void one(int* x) { *x = 1; }'}


@pytest.mark.parametrize(
    "spoil",
    [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:-99] + bytes([b[-99] ^ 1]) + b[-98:]],
    ids=["emptied", "cut", "changed"],
)
def test_a_damaged_file_in_the_cache_is_built_again(spoil, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    cubin = nvrtc.compile_sources(SOURCE, 86).cubin
    (path,) = (tmp_path / "gemm-ladder").iterdir()
    path.write_bytes(spoil(path.read_bytes()))
    assert nvrtc.compile_sources(SOURCE, 86).cubin == cubin
    monkeypatch.setattr(nvrtc, "_compile", None)
    assert nvrtc.compile_sources(SOURCE, 86).cubin == cubin


@pytest.mark.parametrize(("version", "is_given"), [((12, 8), False), ((12, 9), True)])
def test_nvrtc_is_given_no_option_that_its_version_rejects(
    version, is_given, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    nvrtc.nvrtc_version()
    success = nvrtc.nvrtc.nvrtcResult.NVRTC_SUCCESS
    monkeypatch.setattr(nvrtc.nvrtc, "nvrtcVersion", lambda: (success, *version))
    monkeypatch.setattr(nvrtc, "_compile", lambda _, options: (b"", " ".join(options), ""))
    assert ("--no-cache" in nvrtc.compile_sources(SOURCE, 86).log) == is_given


@pytest.fixture
def torch(card, monkeypatch):
    """Its tensors on the CPU pass for tensors on a card."""
    torch = pytest.importorskip("torch")
    monkeypatch.setattr("gemm_ladder.core.gpu.streams.DLPACK_CPU", None)
    return torch


def test_a_tensor_that_is_negated_or_conjugated_by_a_flag_gives_pytorchs_answer(torch):
    z, b = torch.complex(torch.tensor(A), torch.tensor(A + 1)), torch.tensor(B)
    real, complex_ = (NumpyKernel().dispatcher(dtype) for dtype in ("float32", "complex64"))
    np.testing.assert_array_equal(matmul(z.conj().imag, b, real).host, z.conj().imag @ b)
    np.testing.assert_array_equal(matmul(z.mH, z, complex_).host, z.mH @ z)
    out = torch.complex(torch.ones(5, 3), torch.ones(5, 3)).conj().imag
    assert matmul(z.real, b, real, out, beta=1.0) is out
    assert torch.equal(out, z.real @ b - 1)


def test_autograd_notices_that_out_has_been_overwritten(torch):
    weight, saved = torch.ones(5, 3, requires_grad=True), torch.ones(5, 3)
    loss = (weight * saved).sum()
    gemm_ladder.matmul(torch.tensor(A), torch.tensor(B), NumpyKernel().dispatcher(), saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
