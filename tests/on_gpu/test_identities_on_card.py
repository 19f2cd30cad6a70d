"""Clauses 5 to 7 and complex64, as a user's call meets them."""

import cupy
import pytest
from judging import check_identities
from studies import REPOSITORY

from gemm_ladder import matmul
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.describe.problems import Gemm
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study import gpu
from gemm_ladder.study.check.buffers import Operands
from gemm_ladder.study.check.checker import checker_for
from gemm_ladder.study.check.identities import SHAPES

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("shape", [*SHAPES, Shape(4099, 9, 770), Shape(1500, 1700, 130)], ids=str)
def test_matmul_keeps_them(shape):
    check_identities(matmul, shape, cupy.asarray, cupy.asnumpy)


def test_the_gemms_that_we_take_from_pytorch_keep_them():
    torch = pytest.importorskip("torch")
    import gemm_ladder.torch as ours

    def multiply(a, b):
        with ours.enabled():
            return a @ b

    def upload(matrix):
        return torch.tensor(matrix, device="cuda")

    a = torch.randn(2, SHAPES[-1].m, SHAPES[-1].m, device="cuda")
    if torch.equal(multiply(*a), torch.mm(*a)):
        pytest.skip("PyTorch keeps GEMMs of this size on this card")
    check_identities(multiply, SHAPES[-1], upload, lambda c: c.cpu().numpy())


def test_auto_keeps_the_contract_in_complex64():
    device, auto = gpu.open_device(), load_kernels(REPOSITORY)["auto"].in_type("complex64")
    checker = checker_for(device, auto, lambda line="": None)
    checker.check_contract()
    for layout in ("nn", "nt", "tn", "tt"):
        problem = Gemm(Shape(515, 383, 1031), 2, layout, dtype="complex64")
        checker.check_shape(Operands.allocate(device, problem))
