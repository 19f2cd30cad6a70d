"""The one-off commands, on the fake card."""

import os

import numpy as np
import pytest
from studies import REPOSITORY, contents

from gemm_ladder.__main__ import make_parser
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study import gpu
from gemm_ladder.study.cli import info
from gemm_ladder.study.importing.arrays import read_array
from gemm_ladder.study.measure import cpu
from gemm_ladder.study.profile import ncu


@pytest.fixture
def run(fake_card, tmp_path, monkeypatch, capsys):
    """Outside any study, so the kernels are the repository's."""
    monkeypatch.chdir(tmp_path)

    def command(line):
        arguments = make_parser().parse_args(line.split())
        status, printed = arguments.main(arguments), capsys.readouterr()
        return status, " ".join((printed.out + printed.err).split())

    return command


def test_try_prints_both_sides_and_leaves_the_results_alone(run):
    before = contents(REPOSITORY.results)
    status, said = run("try basic 40x30x20 --type float64 --threads 8x4")
    assert status == 0
    for words in ("basic, float64, 40x30x20", "40 blocks of 8 x 4", "elements 0 of 1,200"):
        assert words in said
    for line in ("GPU, kernel alone", "GPU, with copies", "CPU, plain loop", "CPU, NumPy"):
        assert line in said
    assert contents(REPOSITORY.results) == before


def test_a_wrong_result_has_its_place_a_status_of_1_and_no_time(run, monkeypatch, tmp_path):
    monkeypatch.setenv("FAKE_TILED16", "wrong")
    status, said = run("try tiled16 5x6x7 --fill integers --save out")
    assert status == 1
    assert "Largest error 1 " in said
    assert "Wrong elements 1 of 30 C[4, 5] is" in said
    assert "GFLOP/s" not in said
    ours, cpus = (np.loadtxt(tmp_path / "out" / name) for name in ("gpu.txt", "cpu.txt"))
    assert np.argwhere(ours != cpus).tolist() == [[4, 5]]


def test_a_profile_is_diagnosed_and_a_refused_one_costs_no_result(run, monkeypatch):
    for name in ("PATH", "PYTHONPATH"):  # for the fake ncu, and the fake card under it
        monkeypatch.setenv(name, str(REPOSITORY.root / "tests/fake"), prepend=os.pathsep)
    status, said = run("try basic 8 --threads 8x4 --profile --save out")
    assert status == 0 and "Launch 0: some_kernel: 1.23457 ms" in said
    monkeypatch.setenv("FAKE_NO_COUNTERS", "1")
    status, said = run("try basic 8 --profile")
    assert status == 0 and "GFLOP/s" in said and "ERR_NVGPUCTRPERM" in said


def test_a_product_that_overflows_is_not_called_right(run):
    np.save("a.npy", np.full((2, 2), 1e30, "f4"))
    assert "Result 4 elements may overflow float32" in run("try basic --inputs a.npy a.npy")[1]


def test_a_crash_ends_in_a_message(run, monkeypatch):
    monkeypatch.setenv("FAKE_TILED16", "crash")
    with pytest.raises(StudyError, match=r"no result \(crashed\): on .*: its process died"):
        run("try tiled16 8")


@pytest.mark.parametrize(
    ("words", "names", "expected"),
    [
        ("tiled16 3x4x5 --fill sincos", "ab", np.matmul),
        ("matmul_int32 9x1x5 --cpu-seconds 1e-9", "ab", np.matmul),
        ("subtract 11", "xy", np.subtract),
        ("minimum 2^3", "x", np.min),
    ],
)
def test_saved_files_hold_the_inputs_and_both_results(run, tmp_path, words, names, expected):
    assert run(f"try {words} --save out")[0] == 0
    dtype = "float32" if "sincos" in words else "int32"
    files = [tmp_path / "out" / f"{name}.txt" for name in (*names, "gpu", "cpu")]
    *inputs, ours, cpus = (read_array(path, dtype, None, print) for path in files)
    np.testing.assert_allclose([ours, cpus], [np.atleast_2d(expected(*inputs))] * 2, atol=1e-6)
    if "sincos" in words:
        np.testing.assert_array_equal(inputs[1].ravel(), np.cos(np.arange(20)).astype("f4"))

    kernel, paths = words.split()[0], " ".join(map(str, files[:-2]))
    assert run(f"try {kernel} --inputs {paths} --save again")[0] == 0
    assert (tmp_path / "again/gpu.txt").read_text() == files[-2].read_text()
    with pytest.raises(StudyError, match="exists already"):
        run(f"try {words} --save out")


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("add 1000 --one-each --threads 100 --blocks 9", "10 blocks are needed"),
        ("minimum 1001 --one-each --threads 100 --blocks 10", "11 blocks are needed"),
        ("basic 33 --blocks 8", "9 blocks are needed"),
        ("add 1000 --threads 1025", "limit of 1,024 threads per block"),
        ("basic 8 --threads 64x32", "2,048 threads are past"),
        ("add 1000 --blocks 2147483648", "limit of 2,147,483,647 blocks"),
        ("add 2^32 --one-each --threads 1", "4,294,967,296 blocks are past"),
        ("add 1000 --threads 8x8", "have one dimension"),
        ("add 1000 --threads 0", "from 1 up"),
        ("warptile 64 --threads 128", "fix its launch shape"),
        ("warptile 64 --type int32", "takes float32, not int32"),
        ("add 4x4x4", "not a length"),
        ("add 8 --fill normal", "int32 cannot hold"),
        ("basic", "Give a SIZE"),
        ("basik 8", "nearest is basic"),
        ("basic 8192 --save out", "its limit is"),
        ("basic 8 --save a.npy/out", "a file is in the way"),
        ("basic --inputs a.npy", "needs 2"),
        ("basic --inputs a.npy a.npy", "a.npy is 2 x 3 and a.npy is 2 x 3"),
        ("add 7 --inputs a.npy a.npy", "Leave the size out"),
        ("basic --inputs a.npy b.npy", "b.npy cannot be read"),
    ],
)
def test_a_bad_request_is_refused_before_the_card_is_opened(run, monkeypatch, words, says):
    np.save("a.npy", np.ones((2, 3)))
    monkeypatch.setattr(gpu, "open_device", None)
    with pytest.raises(StudyError, match=says):
        run(f"try {words}")


@pytest.mark.parametrize(
    ("words", "warns"),
    [("--one-each --blocks 20", False), ("--one-each --blocks 21", True), ("--blocks 1", False)],
)
def test_far_too_many_blocks_are_only_a_warning(run, words, warns):
    status, said = run(f"try add 1000 --threads 100 {words}")
    assert (status, "far too many: 10 would cover" in said) == (0, warns)


def test_info_has_the_cards_facts_and_tries_each_tool(run, monkeypatch):
    monkeypatch.setattr(ncu, "profile", lambda *arguments: [])
    _, said = run("info")
    assert "NVIDIA GeForce RTX 3090 (gpu=rtx3090)" in said
    assert "SMs 82 at 1695 MHz" in said
    assert "NOT USABLE" not in said


def test_info_has_a_remedy_for_each_tool_that_fails(run, monkeypatch):
    monkeypatch.setenv("FAKE_CUBLAS", "tf32")
    assert "cuBLAS NOT USABLE: on normal values" in run("info")[1]

    monkeypatch.setenv("FAKE_CARD", "")
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(cpu, "has_compiler", lambda: False)
    status, said = run("info")
    assert (status, said.count("NOT USABLE")) == (0, 3)
    for remedy in ("Install NVIDIA's driver", "Install Nsight Compute", "needs a C++ compiler"):
        assert remedy in said


def test_info_names_the_switches_that_measuring_ignores(run, monkeypatch):
    monkeypatch.setattr(info, "_attempt", lambda probe: (None, "not tried"))
    monkeypatch.setenv("CUBLAS_EMULATE_DOUBLE_PRECISION", "1")
    monkeypatch.setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
    _, said = run("info")
    assert "CUBLAS_EMULATE_DOUBLE_PRECISION" in said
    assert "CUDA_DEVICE_ORDER" not in said
