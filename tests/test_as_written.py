"""Code as its author wrote it. CUDA files are really built; functions really run, on NumPy."""

import csv
import ctypes
import re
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
from gemm_ladder.__main__ import make_parser
from gemm_ladder.core.compile import nvcc
from gemm_ladder.core.describe import as_written
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.gpu.as_written import as_blas
from gemm_ladder.core.toolkit import in_wheels
from gemm_ladder.study.describe.settings import Method
from gemm_ladder.study.measure import benchmark
from gemm_ladder.study.measure.corners import READS_C, failed_corners
from gemm_ladder.study.measure.isolate import Worker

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
    if not in_wheels("nvidia-cuda-nvcc", "nvcc"):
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
        ("try fast.py:matmul 64 -D tile=big", "whole number"),
        ("try fast.py:matmul 64,128 --save out", "one size at a time"),
        ("try fast.py:matmul 1,024", "digit grouping"),
        ("try fast.py:matmul 64,", "not a size"),
        ("try fast.py 64 --source b.cu", "Name the function"),
        ("try cublas 64 -D tile=8", "Unknown parameter"),
        ("new mine -D tile=8", "--from"),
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

    card = Worker(60, lambda log: device)
    assert failed_corners(kernel, card) == [READS_C, "K = 0 (crashed)"]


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


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def append(path, text):
    with Path(path).open("a") as file:
        file.write(text)


KERNEL = "__global__ void mine(float* c) { *c = 1; }\n"
LAUNCH = "--call 'mine<<<1, 32>>>(c)'"


@needs_a_compiler
@pytest.mark.parametrize(
    ("source", "variable", "value"),
    [
        ('#define BODY "../my $headers/body.cuh"\n#include BODY\n', "UNUSED", ""),
        ("#define S(x) #x\n#include S(../my $headers/body.cuh)\n", "UNUSED", ""),
        ("#include <body.cuh>\n", "CPATH", "../my $headers"),
        ("#include <body.cuh>\n", "CPLUS_INCLUDE_PATH", "../my $headers"),
        ("#include <body.cuh>\n", "NVCC_APPEND_FLAGS", "-I{}"),
    ],
)
def test_an_edit_is_noticed_however_the_compiler_finds_the_header(
    run, no_card, study, monkeypatch, source, variable, value
):
    header = study.root.parent / ("flags" if "{}" in value else "my $headers") / "body.cuh"
    write({"k.cu": source, header: KERNEL})
    monkeypatch.setenv(variable, value.format(header.parent))
    write({"kernels/mine.yaml": "title: x\nidea: x\nsource: ../k.cu\ncall: mine<<<1, 32>>>(c)\n"})
    assert "Compiled" in run("try mine 64")[1]
    before = load_kernels(study)["mine"].code_hash
    append(header, "junk")
    assert load_kernels(study)["mine"].code_hash != before
    with pytest.raises(StudyError, match=r"body\.cuh\(2\): error"):
        run("try mine 64")


@needs_a_compiler
def test_new_copies_headers_from_a_macro_and_from_cpath(run, no_card, study, monkeypatch):
    source = '#define BODY "body.cuh"\n#include BODY\n#include <one.h>\n'
    write({"theirs/k.cu": source, "theirs/body.cuh": KERNEL, "theirs/inc/one.h": "int one;"})
    monkeypatch.setenv("CPATH", "theirs/inc")
    run(f"new mine --from theirs/k.cu {LAUNCH}")
    monkeypatch.delenv("CPATH")
    shutil.rmtree("theirs")
    assert "Compiled" in run("try mine")[1]


@needs_a_compiler
def test_a_toolkit_on_cpath_leaves_the_hash_alone(run, study, monkeypatch):
    write({"k.cu": "#include <cublas_v2.h>\n", "toolkit/cublas_v2.h": "int x;"})
    run("new mine --from k.cu --call f()")
    before = load_kernels(study)["mine"].code_hash
    monkeypatch.setenv("CPATH", "toolkit")
    assert load_kernels(study)["mine"].code_hash == before


@pytest.mark.parametrize(
    ("name", "text", "installed"),
    [
        ("theirs1.fast:matmul", "", False),
        ("theirs2.fast:matmul", "", True),
        ("mine.py:matmul", "from theirs3.fast import matmul", False),
        ("mine.py:matmul", "import sys\nsys.path.append({!r})\nfrom theirs4.fast import *", None),
    ],
)
def test_an_edit_to_a_module_of_the_users_package_is_noticed(
    run, study, tmp_path, monkeypatch, name, text, installed
):
    package = tmp_path / "site" / re.search(r"theirs\d", name + text)[0]
    fast = "from .scale import SCALE\nmatmul = lambda a, b: SCALE * a @ b"
    write({package / "__init__.py": "", package / "fast.py": fast, package / "scale.py": "SCALE=1"})
    write({"mine.py": text.format(str(package.parent))})
    if installed:
        record = package.parent / "theirs-1.dist-info"
        write({record / "direct_url.json": '{"dir_info": {}}'})
        write({record / "RECORD": f"{package.name}/fast.py,,"})
        as_written._from_folders.cache_clear()
    if installed is not None:
        monkeypatch.syspath_prepend(package.parent)
    run(f"new mine --from {name}")
    before = load_kernels(study)["mine"].code_hash
    assert run("try mine 8")[0] == 0
    write({package / "scale.py": "SCALE = 2"})
    assert load_kernels(study)["mine"].code_hash != before
    assert run("try mine 8")[0] == 1


def test_an_edit_to_a_module_that_a_launcher_imports_is_noticed(study, tmp_path, monkeypatch):
    write({tmp_path / "site/their_tiles.py": "TILE = 1", "kernels/mine.py": "import their_tiles"})
    write({"kernels/mine.yaml": "title: x\nidea: x\nlauncher: mine.py"})
    monkeypatch.syspath_prepend(tmp_path / "site")
    before = load_kernels(study)["mine"].code_hash
    write({tmp_path / "site/their_tiles.py": "TILE = 2"})
    assert load_kernels(study)["mine"].code_hash != before


def test_a_functions_files_are_its_own_and_no_librarys(run, study):
    text = "import importlib, json, numpy, yaml\nSOURCE = 'k.cu'\nmatmul = numpy.matmul"
    write({"fast.py": text, "k.cu": '#include "k.h"', "k.h": ""})
    run("new mine --from fast.py:matmul")
    assert [path.name for path in load_kernels(study)["mine"].files] == ["fast.py", "k.cu", "k.h"]


@needs_a_compiler
@pytest.mark.parametrize(
    "files",
    [
        {
            "a.cu": "int threads();\n"
            + KERNEL
            + "void go(float* c) { mine<<<1, threads()>>>(c); }",
            "b/a.cpp": "int threads() { return THREADS; }\nint main() {}",
        },
        {
            "a.cu": "__device__ float threads();\n"
            + KERNEL.replace("1", "threads()")
            + "void go(float* c) { mine<<<1, THREADS>>>(c); }",
            "b/a.cpp": "__device__ float threads() { return 2; }",
        },
    ],
    ids=["host", "device"],
)
def test_a_helper_in_a_second_file_is_missed_without_a_card_and_can_be_added(run, no_card, files):
    write(files)
    with pytest.raises(StudyError, match=r"undefined symbol threads\b.*--source"):
        run("try a.cu --call go(c) -D THREADS=96")
    run("new mine --from a.cu --call go(c) -D THREADS=96 --source b/a.cpp")
    shutil.rmtree("b")
    assert re.search(r"mine \d+ 0 0 96 ", run("try mine")[1])


@needs_a_compiler
def test_nvidias_libraries_are_not_missed(run, no_card):
    write({"a.cu": "#include <cublas_v2.h>\n#include <cuda.h>\ncublasHandle_t h;"})
    assert run("try a.cu --call 'cuInit(0); cublasCreate(&h)'")[0] == 0


@needs_a_compiler
def test_the_call_that_a_launcher_with_half_scalars_is_told_of_works(run, no_card):
    arguments = "int, int, int, const __half*, __half*, __half*, const __half*, __half*"
    write({"h.cu": f"void launcher({arguments}) {{}}"})
    with pytest.raises(StudyError) as caught:
        run("try h.cu --type float16 --call 'launcher(m, n, k, &alpha, a, b, &beta, c)'")
    assert run(f"try h.cu --type float16 {re.search('--call .*', str(caught.value))[0]}")[0] == 0


RUN_TILED = "--call", "run_tiled(m, n, k, a, b, c, stream)"


@needs_a_compiler
def test_parameters_reach_the_preprocessor(run, no_card):
    assert " 8192 1024 " in run("try -D TILE=32", FOLDER / "defines.cu", *RUN_TILED)[1]
    run("new mine -D TILE=16 --from", FOLDER / "defines.cu", *RUN_TILED)
    assert " 2048 256 " in run("try mine")[1]
    assert " 512 64 " in run("try mine -DTILE=8")[1]


@needs_a_compiler
def test_a_name_that_the_file_declares_is_left_to_it(run, no_card):
    source = "template <int BM> __global__ void mine(T* c) { c[BM] = DEPTH; }\n#define WIDE 2"
    write({"k.cu": source})
    words = "try k.cu -D BM=64 -D DEPTH=2 -D T=float --call 'mine<BM><<<DEPTH, BM>>>(c)'"
    assert "mine<64>" in run(words)[1]
    with pytest.raises(StudyError, match="#ifndef WIDE"):
        run(words, "-DWIDE=4")


@needs_a_compiler
def test_tune_times_no_setting_that_gives_the_same_code(run, study):
    write({"k.cu": "namespace { __global__ void mine(float* c) { *c = TILE / 16; } }"})
    run(f"new mine --from k.cu {LAUNCH} -D TILE=16")
    append(study.kernels / "mine/mine.yaml", "tuning: {TILE: [16, 17, 32]}\n")
    said = snakemake(study, "tune", "--config", "tune_size=64", card=RTX3090)
    assert "TILE=17 was not timed, since it gives the same code as the defaults" in said
    with (study.results / "rtx3090/trials.csv").open() as file:
        timed = {row["parameters"] for row in csv.DictReader(file) if row["seconds"]}
    assert timed == {"", "TILE=32"}


def test_a_functions_parameters_are_its_keyword_arguments_and_are_tuned(run, study):
    write({"fast.py": "def matmul(a, b, *, scale):\n    return a @ b * scale"})
    assert run("try fast.py:matmul 8 -D scale=2")[0] == 1
    run("new mine --from fast.py:matmul -D scale=1")
    append(study.kernels / "mine/mine.yaml", "tuning: {scale: [1, 2]}\n")
    snakemake(study, "tune", "--config", "tune_size=64", card=RTX3090)
    with (study.results / "rtx3090/trials.csv").open() as file:
        statuses = {row["parameters"]: row["status"] for row in csv.DictReader(file)}
    assert statuses == {"": "ok", "scale=2": "wrong"}


def test_several_sizes_give_one_table(run):
    name = function("if len(a) == 24: os._exit(3)\nif len(a) == 40: return 0 * a\n" + RIGHT)
    status, said = run(f"try {name} 16,20,32x16x8 --multiple-of 8,1,1")
    assert (status, said.count("relative error"), said.count("5,000 GFLOP/s")) == (0, 1, 2)
    assert "20: needs m to be a multiple of 8" in said
    status, said = run(f"try {name} 24,40,64")
    assert status == 1
    assert re.search("24 crashed 40 WRONG 64 right", said)


@pytest.mark.parametrize("command", ["try", "new mine --from"])
@pytest.mark.parametrize("place", ["fast.py", "starred.py", "numpy"])
def test_a_missing_function_is_named_without_a_card(run, no_card, study, command, place):
    function(RIGHT)
    write({"starred.py": "from fast import *"})
    with pytest.raises(StudyError, match="nosuch"):
        run(f"{command} {place}:nosuch")
    assert run(f"{command} {place}:matmul")[0] == 0


@needs_a_compiler
def test_a_damaged_library_is_built_again(run, study):
    write({"k.cu": KERNEL})
    run(f"new mine --from k.cu {LAUNCH}")
    kernel = load_kernels(study)["mine"]
    first = nvcc.build(kernel, 86)
    first.library.write_bytes(first.library.read_bytes()[:1000])
    again = nvcc.build(kernel, 86)
    assert again.machine_code == first.machine_code
    assert ctypes.CDLL(str(again.library))[nvcc.ENTRY]
