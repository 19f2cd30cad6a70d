"""What only a card can show of the one call path, and of the library by itself."""

import subprocess
import sys

import cupy
import numpy as np
import pytest
from layouts import integers

from gemm_ladder import matmul
from gemm_ladder.core.gpu import driver, self_test
from gemm_ladder.core.gpu.dispatch import dispatchers

pytestmark = pytest.mark.gpu
A, B = integers(256, 8192), integers(8192, 256)


@pytest.mark.parametrize("kernel", ["auto", "cublas", "warptile"])
def test_vectors_are_taken_as_numpy_takes_them(kernel):
    stack = A.reshape(4, 64, -1)
    for a, b in ((A[0], B), (A, B[:, 1]), (A[0], B[:, 1]), (stack, B[:, 1]), (A[0], stack.mT)):
        found = matmul(cupy.asarray(a), cupy.asarray(b), kernel).get()
        np.testing.assert_array_equal(found, np.asarray(a @ b), strict=True)


@pytest.mark.parametrize("kernel", ["auto", "cublas"])
def test_complex_matrices_take_complex_scalars(kernel):
    a, b, c = (x + 1j * x[::-1] for x in (A[:, :300], B[:300], integers(256, 256)))
    out = matmul(*map(cupy.asarray, (a, b)), kernel, cupy.asarray(c), 2 - 1j, 3j)
    np.testing.assert_array_equal(out.get(), (2 - 1j) * a @ b + 3j * c)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16", "int32", "complex64"])
def test_each_kernel_that_auto_may_run_passes_the_self_test(dtype):
    auto = dispatchers("auto", dtype)(0)
    with driver.on_card(0):
        for kernel in auto.kernel.offered or [auto.kernel]:
            if kernel.runs_on(auto.card.sm):
                assert self_test.passes(kernel, auto.card, auto.plan, may_wait=True), kernel.name


def test_a_captured_call_of_cublas_keeps_its_workspace_from_cupys_arrays(torch):
    import gemm_ladder.torch

    a, b = (torch.tensor(each, dtype=torch.float64).cuda() for each in (A, B))
    cupy.get_default_memory_pool().free_all_blocks()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        c = gemm_ladder.torch.matmul(a, b)
    others = [cupy.full(2**power, 7, "f4") for power in range(24, 16, -1)]
    graph.replay()
    np.testing.assert_array_equal(c.cpu(), A @ B)
    assert all((other == 7).all() for other in others)


def test_flags_and_versions_of_tensors_are_heeded(torch):
    a, b = (torch.tensor(each).cuda() for each in (A, B))
    np.testing.assert_array_equal(matmul(torch.complex(a, a).conj().imag, b).get(), -A @ B)
    saved = torch.ones(256, 256, device="cuda")
    loss = (torch.ones_like(saved, requires_grad=True) * saved).sum()
    matmul(a, b, out=saved)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


def test_a_launcher_that_takes_cupys_arrays_works_on_a_stream_of_pytorchs(torch):
    from gemm_ladder.torch.cuda import TENSORS

    a, b = (torch.tensor(each).cuda() for each in (A, B))
    dispatcher, side = dispatchers("cublas_tf32", "float32")(0), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        c = TENSORS.multiply(dispatcher, side.cuda_stream, a, b, None, 1.0, 0.0)
        np.testing.assert_array_equal(c.cpu(), A @ B)


ALONE = """
import sys
sys.modules.update(dict.fromkeys(["cupy", "pandas", "pynvml", "snakemake", "gemm_ladder.study"]))
import torch, gemm_ladder.torch as ours
from gemm_ladder.torch import takeover, tally
takeover.wins = lambda *_, **__: True
x = torch.randint(-8, 9, (1024, 1024), device="cuda").float().requires_grad_()
right = [x @ x, *torch.autograd.grad((x @ x).sum(), x)]
ours.enable()
found = [x @ x, *torch.autograd.grad((x @ x).sum(), x)]
assert all(map(torch.equal, found, right))
assert torch.equal(ours.matmul(x.double(), x.double()), right[0].double())
print(sum(row.calls for row in tally.rows() if row.ran_by != "pytorch"))
"""


def test_pytorch_needs_no_cupy(torch):
    done = subprocess.run([sys.executable, "-c", ALONE], capture_output=True, text=True)
    assert done.stdout == "4\n", done.stderr
    assert "Overriding" not in done.stderr
