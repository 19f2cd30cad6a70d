import cupy
import numpy as np
import pytest
from judging import judge
from layouts import integers
from tiered_inputs import WAYS, laid_out

from gemm_ladder import matmul
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study import gpu
from gemm_ladder.study.check.families import FAMILIES, family_product

pytestmark = pytest.mark.gpu

# The shortest K, ragged with split-K, a long K, and wide pieces on an H100.
SHAPES = [Shape(150, 140, 64), Shape(259, 383, 1031), Shape(33, 70, 2**16), Shape(2040, 2046, 130)]


@pytest.fixture(params=["tensor_split", "tensor_split.mma_sync"])
def kernel(request):
    if gpu.find_card().sm < 80:
        pytest.skip("needs sm_80")
    return request.param


def run(kernel, product):
    out = None if product.c0 is None else cupy.asarray(product.c0)
    return matmul(product.a, product.b, kernel, out, product.alpha, product.beta).get()


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_keeps_the_contract_and_repeats_exactly(kernel, family):
    for shape in SHAPES:
        # With beta, an output that was both stored and repaired would show.
        product = family_product(family, shape)._replace(
            c0=integers(shape.m, shape.n), alpha=-0.75, beta=0.5 if shape.k > 64 else 0.0
        )
        c = run(kernel, product)
        judge(product, c)
        assert c.tobytes() == run(kernel, product).tobytes()


@pytest.mark.parametrize("layout", ["nn", "nt", "tn", "tt"])
@pytest.mark.parametrize("way", WAYS)
def test_every_way_stores_each_output_once_in_every_layout(kernel, way, layout):
    for shape in (Shape(515, 383, 1031), Shape(1600, 1500, 130)):
        product = WAYS[way](shape)._replace(c0=integers(shape.m, shape.n) * 2**-90, beta=0.5)
        operands = laid_out(cupy, product, layout)
        c, again = (matmul(*operands, kernel, cupy.asarray(product.c0), beta=0.5) for _ in "12")
        judge(product, c.get())
        assert c.get().tobytes() == again.get().tobytes()


def test_a_chain_of_products_does_not_drift(kernel):
    product = family_product("normal", Shape(1024, 1024, 1024))
    reference = product.a.astype(float) @ product.b
    bias = np.vdot(run(kernel, product) - reference, reference) / np.vdot(reference, reference)
    assert abs(bias) < 2**-24


@pytest.mark.parametrize("shape", [Shape(1024, 1024, 1024), Shape(1024, 1031, 8192)], ids=str)
def test_the_error_on_normal_input_is_below_cublass(kernel, shape):
    product = family_product("normal", shape)
    ours, theirs = (judge(product, run(name, product)) for name in (kernel, "cublas"))
    assert ours < theirs


def test_two_streams_do_not_share_a_workspace(kernel):
    streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(2)]
    a, results = integers(700, 900), []
    inputs = [cupy.asarray(a * sign) for sign in (1, -2)]
    b = cupy.asarray(integers(900, 500))
    cupy.cuda.Device().synchronize()
    for _ in range(20):
        for stream, on_gpu in zip(streams, inputs, strict=True):
            with stream:
                results.append(matmul(on_gpu, b, kernel))
    cupy.cuda.Device().synchronize()
    for index, c in enumerate(results):
        np.testing.assert_array_equal(c.get(), a @ b.get() * (1, -2)[index % 2])
