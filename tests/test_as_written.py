"""Code as its author wrote it. CUDA files are really built; functions really run, on NumPy."""

import shlex
import shutil
import textwrap
from pathlib import Path

import numpy as np
import pytest
from as_written import FOLDER, OPTIONS
from fake_gpu import FakeDevice
from studies import RTX3090, add_kernel, contents, snakemake

from gemm_ladder import load_results
from gemm_ladder.core.compile import nvcc
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.describe.settings import Method
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.gpu.blas_rules import as_blas
from gemm_ladder.study.check.as_written import READS_C
from gemm_ladder.study.cli.__main__ import make_parser
from gemm_ladder.study.measure import benchmark
from gemm_ladder.study.measure.corners import failed_corners

needs_a_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="nvcc needs g++")


@pytest.fixture
def run(study, fake_card, capsys):
    def command(line, *more):
        arguments = make_parser().parse_args([*shlex.split(line), *map(str, more)])
        status, printed = arguments.main(arguments), capsys.readouterr()
        return status, " ".join((printed.out + printed.err).split())

    return command


@pytest.fixture
def no_card(fake_card, monkeypatch):
    monkeypatch.setenv("FAKE_CARD", "")


def function(body, name="fast.py"):
    Path(name).write_text(
        f"import os\nimport numpy as np\n\ndef matmul(a, b):\n{textwrap.indent(body, '    ')}\n"
    )
    return f"{name}:matmul"


RIGHT = "with np.errstate(all='ignore'): return (a.astype(float) @ b).astype(a.dtype)"
CUT_TO_TF32 = "a, b = ((x.view('i4') & ~0x1FFF).view('f4') for x in (a, b))\n"


@needs_a_compiler
@pytest.mark.parametrize(
    ("name", "entry", "threads", "shared_bytes"),
    [
        ("template.cu", "sgemm<64, 16>", 256, 8192),
        ("launcher.cu", "mine::kernel", 128, 16384),
        ("columns.cu", "add_product", 1024, 8320),
    ],
)
def test_without_a_card_a_file_shows_the_launch_that_its_call_makes(
    run, no_card, study, name, entry, threads, shared_bytes
):
    before = contents(study.root), contents(FOLDER)
    status, said = run("try --gpu 3090", FOLDER / name, *OPTIONS[name])
    assert status == 0
    assert entry in said
    assert f" {shared_bytes} {threads} " in said
    assert "never_launched" not in said
    assert (contents(study.root), contents(FOLDER)) == before


@needs_a_compiler
def test_the_wheels_serve_where_the_path_has_no_nvcc(run, no_card, monkeypatch):
    if not nvcc._in_wheels("nvidia-cuda-nvcc", "nvcc"):
        pytest.skip("NVIDIA has no such wheel for CUDA 12")
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: None if name == "nvcc" else which(name))
    Path("latin.cu").write_bytes(b"// caf\xe9\r\n__global__ void mine(float* c) { *c = 1; }\r\n")
    assert "limited by" in run("try latin.cu --call 'mine<<<1, 96>>>(c);'")[1]


@needs_a_compiler
def test_a_file_may_need_the_later_standard(run, no_card):
    Path("new.cu").write_text("template <int n> requires(n > 0) __global__ void mine() {}")
    assert "mine<2>" in run("try new.cu --call 'mine<2><<<1, 32>>>()'")[1]


@needs_a_compiler
def test_a_call_with_the_wrong_arguments_names_the_kernels_and_ours(run):
    with pytest.raises(StudyError, match=r"(?s)int M, int N, int K, float alpha.*int m, int n"):
        run("try --call 'sgemm<64><<<1, 256>>>(a, b, c)'", FOLDER / "template.cu")


@pytest.mark.parametrize(
    ("theirs", "fits"),
    [
        ("int M, int N, int K, float alpha, float* A, float* B, float beta, float* C", True),
        ("int M, int N, int K, float* A, float* B, float* C, float alpha, float beta", False),
        ("float* A, float* B, float* C, int M, int N, int K", False),
    ],
)
def test_an_entry_with_other_arguments_names_both(run, no_card, study, theirs, fits):
    source = f'extern "C" __global__ void mine({theirs}) {{ *C = 0; }}'
    add_kernel(study, "mine", edit=lambda _: source)
    if fits:
        assert run("try mine --gpu 3090")[0] == 0
    else:
        with pytest.raises(StudyError) as caught:
            run("try mine --gpu 3090")
        assert theirs in str(caught.value)
        assert "Index m, Index n, Index k, float alpha" in str(caught.value)


def test_a_bad_description_stops_only_its_own_kernel(run, study):
    add_kernel(study, "good")
    (study.kernels / "bad.yaml").write_text("title: [")
    status, said = run("try good 8")
    assert (status, "bad.yaml" in said) == (0, True)
    with pytest.raises(StudyError, match=r"bad\.yaml"):
        run("try bad 8")


def test_a_function_gets_its_time_with_no_description(run):
    status, said = run(f"try {function(RIGHT)} 96x64x32")
    assert status == 0
    assert "5,000 GFLOP/s" in said
    assert "Fails on" not in said


def test_the_corner_cases_that_it_fails_stand_beside_its_time(run):
    body = (
        "if len(a) % 32: os.kill(os.getpid(), 9)\n"
        "assert a.size\n"
        "a = np.where(abs(a) < 2.0**-126, np.float32(0), a)\n" + RIGHT
    )
    status, said = run(f"try {function(body)} 64")
    assert (status, "5,000 GFLOP/s" in said) == (0, True)
    for case in ("not whole tiles (crashed)", "K = 0", "subnormal inputs"):
        assert case in said
    assert said.count("Fails on") == 3


def test_code_for_one_size_only_is_timed_at_that(run):
    status, said = run("try", function("if len(a) != 64: os._exit(0)\n" + RIGHT), 64)
    assert (status, said.count("Fails on"), "other sizes" in said) == (0, 1, True)


@pytest.mark.parametrize(
    ("body", "size", "cause"),
    [
        (CUT_TO_TF32 + RIGHT, "64", "TF32"),
        (
            "return (b.reshape(b.shape[::-1]) @ a.reshape(a.shape[::-1])).reshape(len(a), -1)",
            "48x40x32",
            "column-major",
        ),
        ("return a @ b.reshape(b.shape[::-1]).T", "48x40x32", "B transposed"),
        ("k = len(b) // 16 * 16\nreturn a[:, :k] @ b[:k]", "100", "not whole tiles"),
        ("return 0 * a", "256", "wrote nothing"),
    ],
)
def test_a_wrong_result_comes_with_its_likely_cause(run, body, size, cause):
    status, said = run(f"try {function(body)} {size}")
    assert (status, "GFLOP/s" in said) == (1, False)
    assert cause in said.partition("Likely cause")[2]


def test_tf32_is_timed_as_inexact(run):
    status, said = run(f"try {function(CUT_TO_TF32 + RIGHT)} 64 --inexact")
    assert (status, "GFLOP/s" in said) == (0, True)


def test_sums_in_half_precision_are_named_and_timed_as_inexact(run):
    name = function("return sum(np.outer(x, y) for x, y in zip(a.T, b))")
    assert "sums in half precision" in run(f"try {name} 40x40x600 --type float16")[1]
    assert run(f"try {name} 40x40x600 --type float16 --inexact")[0] == 0


def test_a_column_major_function_gets_column_major_arrays(run):
    body = "assert a.flags.f_contiguous and b.flags.f_contiguous and len(a) % 8 == 0\n" + RIGHT
    status, said = run(f"try {function(body)} 30x16x8 --column-major --multiple-of 8,1,1")
    assert (status, "Fails on" in said) == (0, False)


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ("return (a @ b).astype('f2')", "returns float16"),
        ("return (a @ b)[0]", r"shape \(100,\)"),
        ("pass", "returns a NoneType"),
        ("os.kill(os.getpid(), 9)", "crashed.*not whole tiles"),
        ("return a @ c", r"NameError.*fast\.py, line 5"),
        ("raise SystemExit", "crashed"),
        ("return (", r"fast\.py\(5\)"),
    ],
)
def test_a_function_that_gives_no_product_ends_in_a_message(run, body, says):
    with pytest.raises(StudyError, match=says):
        run(f"try {function(body)} 100")


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("try fast.py 64", "Name the function"),
        ("try fast.py:matmull 64", "nearest is matmul"),
        ("try gone.py:matmul 64", "cannot be read"),
        ("try no_such_package:matmul 64", "needs no_such_package"),
        ("try fast.py:matmul 64 --call f()", "for a CUDA file"),
        ("try fast.py:matmul 64 --multiple-of 8,8", "three whole numbers"),
        ("try fast.py:matmul 60 --multiple-of 8,1,1", "multiple of 8"),
        ("try fast.py:matmul 64 --type float8", "Unknown dtype"),
        ("try fast.py:matmul 64 --gpu nonsense", "Unknown card"),
        ("try mine.cu 64", "--call"),
        ("try mine.cu 64 --call f() --include nowhere", "needs a folder"),
        ("try cublas 64 --column-major", "for a file of your own"),
        ("new mine --call f()", "--from"),
        ("new include --from fast.py:matmul", "is taken"),
        ("new cublas --from fast.py:matmul", "is taken"),
    ],
)
def test_a_bad_request_is_named_and_writes_nothing(run, study, words, says):
    function(RIGHT)
    before = contents(study.kernels)
    with pytest.raises(StudyError, match=says):
        run(words)
    assert contents(study.kernels) == before


@pytest.mark.parametrize("keys", ["auto: true", "launcher: x.py", "call: f()"])
def test_auto_never_takes_code_as_written_and_it_has_one_way_in(study, keys):
    function(RIGHT, study.kernels / "mine.py")
    (study.kernels / "mine.yaml").write_text(f"title: x\nidea: x\nfunction: matmul\n{keys}\n")
    with pytest.raises(StudyError, match=keys.partition(":")[0]):
        load_kernels(study)


def adds_to_c(a, b, c, alpha, beta):
    assert a.size
    with np.errstate(all="ignore"):
        c += a.astype(float) @ b


def test_a_call_that_adds_to_c_is_timed_from_zero(run, study, monkeypatch):

    def as_written(device, kernel):
        def call(*arguments):
            device.elapsed += 1e-3
            adds_to_c(*arguments)

        return call

    monkeypatch.setattr(FakeDevice, "as_written", as_written)
    run("new mine --from", FOLDER / "columns.cu", *OPTIONS["columns.cu"])
    kernels = load_kernels(study)

    kernel, device = kernels["mine"], FakeDevice()
    timer = benchmark.Benchmark(device, kernel, kernels["cublas"], Method(), lambda line="": None)
    assert timer.in_bursts(kernel.problem(Shape(64, 64, 64)))["seconds"] == pytest.approx(1e-3)

    def in_this_process(work):
        sent = []
        work(device, sent.append)
        return sent

    assert failed_corners(kernel, in_this_process) == [READS_C, "K = 0 (crashed)"]


@pytest.mark.parametrize(("k", "alpha", "beta"), [(3, 1, 0), (3, 2, 0), (3, -2, 0.5), (0, 0, 0.5)])
def test_matmul_gives_a_plain_product_the_rules_of_blas(k, alpha, beta):
    a, b = np.ones((2, k), "f4"), np.ones((k, 2), "f4")
    c = np.full((2, 2), 4 if beta else np.nan, "f4")
    as_blas(np, adds_to_c, scales=False)(a, b, c, alpha, beta)
    assert (c == alpha * k + beta * 4).all()


def test_new_copies_the_files_unchanged_and_the_hash_follows_their_code(run, study, tmp_path):
    files = {
        "src/mine.cu": b'#include "../common.h"\r\n#include <library.h> // caf\xe9\r\n',
        "common.h": b"int x;\n",
        "third/library.h": b"int y;\n",
    }
    for name, content in (files | {"src/unused.h": b""}).items():
        (tmp_path / "theirs" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "theirs" / name).write_bytes(content)
    run("new mine --from ../theirs/src/mine.cu --include ../theirs/third --call 'f(a, \": #\")'")
    shutil.rmtree(tmp_path / "theirs")
    assert contents(study.kernels / "mine").items() - files.items() == {
        ("mine.yaml", (study.kernels / "mine/mine.yaml").read_bytes())
    }
    kernel = load_kernels(study)["mine"]
    assert (len(kernel.files), kernel.description.call) == (3, 'f(a, ": #")')

    def hash_with(text):
        (study.kernels / "mine/common.h").write_text(text)
        return load_kernels(study)["mine"].code_hash

    assert hash_with("int  x;  // why\n") == kernel.code_hash != hash_with("long x;\n")


@needs_a_compiler
def test_kept_code_is_compiled_timed_tuned_and_reported(run, study):
    Path("helper.py").write_text("TILE = 32\n")
    body = "from helper import TILE\nassert len(a) % TILE == 0\n" + RIGHT
    run(f"new fast --from {function(body)}")
    Path("helper.py").unlink()
    call = OPTIONS["template.cu"][1].replace("64", "tile")
    run("new tiles --multiple-of 64,64,16 --from", FOLDER / "template.cu", "--call", call)
    with (study.kernels / "tiles/tiles.yaml").open("a") as file:
        file.write("parameters: {tile: 64}\ntuning: {tile: [32, 64]}\n")

    snakemake(study, "--config", "sizes=64", "profile=false", card=RTX3090)
    rows = load_results(study.root).set_index("kernel")
    assert set(rows["status"]) == {"ok"}
    assert "not whole tiles" in rows["detail"]["fast"]
    assert "not whole tiles" in (study.root / "report/ANALYSIS.md").read_text()
    assert "sgemm<64, 16>" in (study.results / "rtx3090/resources.csv").read_text()

    snakemake(study, "tune", "--config", "tune_size=64", card=RTX3090)
    assert "tile=32" in (study.results / "rtx3090/trials.csv").read_text()
