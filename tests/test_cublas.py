"""The calls that the baseline makes of the library, which is replaced by a recorder."""

from types import SimpleNamespace

import pytest
from fake_gpu import facts
from studies import REPOSITORY, RTX3090

from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.gpu import cublas
from gemm_ladder.core.gpu.program import load

STREAM, A, B, C, WORKSPACE = 7, 1024, 2048, 4096, 8192


@pytest.fixture
def calls(monkeypatch):
    made = []

    def record(function, handle, *arguments):
        values = (getattr(each, "_obj", each) for each in arguments)
        made.append((function, *(getattr(each, "value", each) for each in values)))

    monkeypatch.setattr(cublas, "_call", record)
    monkeypatch.setattr("cupy.cuda.alloc", lambda size: SimpleNamespace(ptr=WORKSPACE))
    monkeypatch.setattr("cupy.cuda.get_current_stream", lambda: SimpleNamespace(ptr=STREAM))
    for name in (*cublas.FP32_SWITCHES, *cublas.FP64_SWITCHES):
        monkeypatch.delenv(name, raising=False)
    return made


def run_baseline(gemm, dtype="float32"):
    plan = load(load_kernels(REPOSITORY)["cublas"].in_type(dtype), facts(RTX3090))(gemm)
    plan.start(STREAM, A, B, C, C, WORKSPACE, 2.0, 0.5)
    return plan


@pytest.mark.parametrize("shape", [Shape(5, 6, 7), Shape(1, 6, 7), Shape(5, 1, 1), Shape(5, 6, 0)])
def test_a_plain_product_is_one_sgemm_in_the_workspace_of_its_plan(calls, shape):
    m, n, k = shape
    expected = [
        ("cublasCreate_v2",),
        ("cublasSetMathMode", 0),
        ("cublasSetStream_v2", STREAM),
        ("cublasSetWorkspace_v2", WORKSPACE, 2**25),
        ("cublasSgemm_v2_64", 0, 0, n, m, k, 2.0, B, n, A, max(k, 1), 0.5, C, n),
    ]
    assert run_baseline(StridedGemm.without_gaps(shape)).workspace_bytes == 2**25
    places = zip([(m, k), (k, n), (m, n)], (A, B, C), strict=True)
    arrays = (SimpleNamespace(shape=sides, data=SimpleNamespace(ptr=at)) for sides, at in places)
    cublas.Cublas(cublas.true_fp32_mode()).sgemm(*arrays, 2.0, 0.5)
    assert calls == 2 * expected


def test_a_stack_with_a_transpose_is_one_call(calls):
    run_baseline(StridedGemm.without_gaps(Shape(5, 6, 7), 3, "tn"), "float64")
    matrices = (B, 6, 42, A, 5, 35, 0.5, C, 6, 30)
    assert calls[4:] == [("cublasDgemmStridedBatched_64", 0, 1, 6, 5, 7, 2.0, *matrices, 3)]


@pytest.mark.parametrize(
    ("switch", "value", "dtype", "mode"),
    [
        ("CUBLAS_EMULATE_DOUBLE_PRECISION", "1", "float64", "PEDANTIC"),
        ("CUBLAS_EMULATE_DOUBLE_PRECISION", "0", "float64", "DEFAULT"),
        ("CUBLAS_EMULATE_DOUBLE_PRECISION", "1", "float32", "DEFAULT"),
        ("CUBLAS_EMULATE_SINGLE_PRECISION", "1", "float32", "PEDANTIC"),
        ("NVIDIA_TF32_OVERRIDE", "1", "float32", "PEDANTIC"),
    ],
)
def test_a_switch_in_a_users_process_is_resisted(calls, monkeypatch, switch, value, dtype, mode):
    monkeypatch.setenv(switch, value)
    run_baseline(StridedGemm.without_gaps(Shape(5, 6, 7)), dtype)
    assert calls[1] == ("cublasSetMathMode", cublas.MathMode[mode])
