"""Code as written, really run: the kernels of tests/as_written, by the command and by `matmul`."""

import subprocess
import sys

import numpy as np
import pytest
from as_written import FOLDER, OPTIONS

import gemm_ladder
from gemm_ladder.study.measure.corners import READS_C

pytestmark = pytest.mark.gpu


def command(*words):
    done = subprocess.run(
        [sys.executable, "-m", "gemm_ladder", *map(str, words)], capture_output=True, text=True
    )
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("name", "fails"),
    [("template.cu", READS_C), ("launcher.cu", "not whole tiles"), ("columns.cu", READS_C)],
)
def test_a_file_gets_its_time_beside_the_cases_that_it_fails(name, fails):
    status, said = command("try", FOLDER / name, "512x256x128", *OPTIONS[name])
    assert (status, "GFLOP/s" in said, fails in said) == (0, True, True), said
    assert "Traceback" not in said


def test_a_call_that_synchronises_is_refused_with_the_cause():
    call = OPTIONS["template.cu"][1] + "; cudaDeviceSynchronize()"
    status, said = command("try", FOLDER / "template.cu", 256, "--call", call)
    assert (status, "waits for the GPU" in said) == (1, True), said


def test_triton_is_told_of_its_tf32():
    pytest.importorskip("triton")
    words = "try", f"{FOLDER / 'in_triton.py'}:matmul", 512
    assert "TF32" in command(*words)[1]
    assert command(*words, "--inexact")[0] == 0


def test_matmul_keeps_its_promises_with_a_call_that_adds_to_c_on_the_default_stream(study):
    import cupy

    assert command("new", "mine", "--from", FOLDER / "columns.cu", *OPTIONS["columns.cu"])[0] == 0
    a, b = (np.random.default_rng(0).integers(-8, 9, s).astype("f4") for s in ((70, 9), (9, 33)))
    with cupy.cuda.Stream(non_blocking=True):
        c = cupy.full((70, 33), np.nan, "f4")
        gemm_ladder.matmul(a, b, "mine", out=c)
        gemm_ladder.matmul(a, b, "mine", out=c, alpha=2.0, beta=0.5)
        np.testing.assert_array_equal(c.get(), 2.5 * a @ b)
        np.testing.assert_array_equal(gemm_ladder.matmul(a, b, "mine").get(), a @ b)
