"""The program that compute-sanitizer watches: the named kernels, on shapes with every edge."""

import itertools
import sys

import cupy
import half_schedules
import numpy as np
from fused_schedules import multiplied
from tiered_inputs import WAYS, laid_out, with_doubts

from gemm_ladder.core import api, vectors
from gemm_ladder.core.describe.kernels import load_kernels, with_variants
from gemm_ladder.core.describe.learned import card_in
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.folders import find_study
from gemm_ladder.core.gpu.dispatch import Dispatcher
from gemm_ladder.study import gpu
from gemm_ladder.study.check.accuracy import HOST, compare_product
from gemm_ladder.study.check.cases import whole_range
from gemm_ladder.study.describe.launch_shapes import LaunchShape
from gemm_ladder.study.measure.cpu import numpy_function

SHAPES = [(1, 1, 1), (1, 257, 3), (257, 1, 37), (131, 263, 67), (260, 136, 72), (129, 132, 523)]

cupy.cuda.set_allocator(None)  # the pool would hide an access just outside a matrix
rng = np.random.default_rng(0)
study = find_study()
named = [with_variants(load_kernels(study))[name] for name in sys.argv[1:]]


def multiply(kernel, prepared):
    dtype = kernel.precision.dtype
    for m, n, k in dict.fromkeys(Shape(*each).rounded_up(kernel.multiples) for each in SHAPES):
        a, b, c = (rng.integers(-8, 9, size).astype(dtype) for size in ((m, k), (k, n), (m, n)))
        a[-1, -1] = np.nan if m > 1 and dtype != "int32" else 1
        out = api.matmul(cupy.asarray(a), cupy.asarray(b), prepared, cupy.asarray(c), 2, 1)
        wide = complex if dtype == "complex64" else float
        exact = 2 * a.astype(wide) @ b.astype(wide) + c.astype(wide)
        np.testing.assert_array_equal(out.get().astype(wide), exact.astype(dtype).astype(wide))


def in_every_layout(kernel, prepared):
    """tensor_split has ways that depend on the values, or need many tiles."""
    products = [WAYS["fp16"](Shape(3, 1030, 4099))]
    if kernel.name == "tensor_split":
        products = [make(Shape(261, 131, 267)) for make in WAYS.values()]
        products += [WAYS[way](Shape(1153, 1790, 65)) for way in ("repair", "tf32 as foretold")]
    for product, layout in itertools.product(products, ("nn", "nt", "tn", "tt")):
        c = api.matmul(*laid_out(cupy, product, layout), prepared, None, 1, 0)
        compare_product(HOST, product, c.get()).require_right()


def by_every_way_of_fused_split():
    shape = Shape(261, 132, 268)
    products = [WAYS[way](shape) for way in ("repair", "tf32 as foretold", "inf in fp16")]
    products.append(with_doubts(shape, [5, 260], 29))
    for product, (tiling, bf16) in itertools.product(
        products, (("128_packed", True), ("64", False))
    ):
        compare_product(HOST, product, multiplied(product, tiling, bf16=bf16)).require_right()
    product = WAYS["fp16"](Shape(17_000, 68, 130))  # blocks take several tiles
    compare_product(HOST, product, multiplied(product, "64")).require_right()


def by_every_way_of_bf16_general():
    for shape, layout, offset in (((131, 199, 133), "nn", 0), ((67, 70, 901), "tt", 3)):
        half_schedules.check(half_schedules.is_small_or_large, shape, layout, offset=offset)


def on_vectors(kernel, prepared):
    for length, offset in itertools.product((1, 2, 7, 1025, 20_003), (0, 1)):
        inputs = whole_range(rng, 1 if kernel.operation == "minimum" else 2, offset + length)
        result = vectors.on_vectors(
            kernel.operation, [cupy.asarray(x)[offset:] for x in inputs], prepared
        )
        np.testing.assert_array_equal(
            result.get(), numpy_function(kernel.problem(length))(*inputs[:, offset:])
        )


configurations = [
    configuration for each in named for configuration in each.configurations.values() or [each]
]
kernels = [k.in_type(each.dtype) for k in configurations for each in k.description.precisions]
kernels += [LaunchShape(100, one_each=True).given_to(k) for k in kernels if k.on_vectors]
for kernel in kernels:
    prepared = Dispatcher(kernel, card_in(study, gpu.find_card()))
    (on_vectors if kernel.on_vectors else multiply)(kernel, prepared)
    if kernel.takes_any_strides and kernel.precision.dtype == "float32":
        in_every_layout(kernel, prepared)
if "fused_split" in sys.argv:
    by_every_way_of_fused_split()
if "bf16_general" in sys.argv:
    by_every_way_of_bf16_general()
print("all launches done")
