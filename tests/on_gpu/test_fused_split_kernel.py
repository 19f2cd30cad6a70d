import cupy
import numpy as np
import pytest
from fused_schedules import TILINGS, multiplied, prepared
from judging import U, judge
from layouts import integers
from tiered_inputs import with_doubts

from gemm_ladder import matmul
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study import gpu
from gemm_ladder.study.check.accuracy import Product
from gemm_ladder.study.check.families import FAMILIES, family_product

pytestmark = pytest.mark.gpu

# B packed or split in place, with each way that an output can take to C.
WAYS = {
    "packed": {"tiling": "256_packed"},
    "swapped and split": {"tiling": "64", "swapped": True, "splits": 2},
}


@pytest.fixture(autouse=True)
def on_hopper():
    if gpu.find_card().sm != 90:
        pytest.skip("needs sm_90")


def with_c0(product):
    """An output that was stored twice would show."""
    return product._replace(c0=integers(*product.shape[:2]), alpha=-0.75, beta=0.5)


@pytest.mark.parametrize("number", range(len(TILINGS)), ids=TILINGS)
def test_every_tile_takes_every_layout_and_alignment(number):
    shapes = [Shape(260, 392, 1100), Shape(130, 266, 202), Shape(131, 263, 203), Shape(5, 7, 1)]
    for turn, layout in enumerate(("nn", "nt", "tn", "tt"), number):
        product = family_product("normal", shapes[turn % 4])
        product = with_c0(product) if turn % 3 else product
        options = {"swapped": turn // 4 % 2 == 1, "splits": 1 + turn // 2 % 2}
        assert judge(product, multiplied(product, [*TILINGS][number], layout, **options)) < 5 * U


@pytest.mark.parametrize("bf16", [False, True], ids=["then fp32", "then bf16"])
@pytest.mark.parametrize("way", WAYS)
def test_every_family_keeps_the_contract_and_repeats_exactly(way, bf16):
    for family in FAMILIES:
        product = with_c0(family_product(family, Shape(200, 300, 520)))
        multiply = prepared(product, **WAYS[way], bf16=bf16)
        judge(product, c := multiply().get())
        assert c.tobytes() == multiply().get().tobytes(), family


@pytest.mark.parametrize("way", WAYS)
def test_so_do_columns_that_outgrow_their_scale_and_rows_too_small_for_it(way):
    a, b = family_product("normal", Shape(140, 260, 1500))[:2]
    for reach in (10, 60, 120):
        ramp = np.linspace(-reach, reach, len(b)).astype(np.int32)
        for left in (a, np.ldexp(a, -ramp)):
            product = Product(left, np.ldexp(b, ramp[:, None]))
            judge(product, multiplied(product, **WAYS[way], bf16=True))
    a, b = np.ldexp(a, -140), np.ldexp(b, 70)
    a[:, 0], b[0] = 0, 2.0**90
    judge(Product(a, b), multiplied(Product(a, b), **WAYS[way]))


@pytest.mark.parametrize("tiling", ["256_packed", "128"])
def test_a_block_that_gives_up_leaves_all_its_tiles_to_bf16(tiling):
    product = with_c0(family_product("scaled_along_k", Shape(2600, 2300, 520)))
    assert judge(product, multiplied(product, tiling, bf16=True)) < 5 * U


DOUBTS = {
    "few": ([5, 299], 29),
    "few beside an open tile": ([5, 6, 299], 1),
    "too many to repair": (slice(None, None, 4), 32),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("doubts", DOUBTS.values(), ids=DOUBTS)
def test_listed_doubts_are_settled_by_the_next_launch(way, doubts):
    product = with_doubts(Shape(300, 1032, 1100), *doubts)
    for each, apart in ((product, False), (with_c0(product), True), (with_c0(product), False)):
        multiply = prepared(each, **WAYS[way], bf16=True)
        judge(each, c := multiply(apart).get())
        assert c.tobytes() == multiply(apart).get().tobytes()


@pytest.mark.parametrize("way", WAYS)
def test_a_line_with_one_nonzero_selects_exactly(way):
    x, scales = family_product("signed_heavy_tails", Shape(300, 1, 520))[:2]
    picking = np.eye(520, dtype=np.float32)[np.random.default_rng(0).permutation(520)] * scales
    for a, b in ((x, picking), (picking, x.T.copy())):
        np.testing.assert_array_equal(multiplied(Product(a, b), **WAYS[way]), a @ b)


@pytest.mark.parametrize(
    ("tiling", "splits"), [("256_packed", 1), ("192_packed", 1), ("96", 2), ("32", 1)]
)
def test_one_triangle_gives_all_of_a_symmetric_product(tiling, splits):
    sides = [("normal", 100), ("normal", 300), ("normal", 1028), ("scaled_along_k", 512)]
    doubtful = with_doubts(Shape(600, 1, 200), [5, 590], 1).a
    doubtful[1::37, 0] = 0
    for x in (*(family_product(name, Shape(side, 1, 200)).a for name, side in sides), doubtful):
        product = Product(x, x.T)
        for each in (with_c0(product), product):
            judge(each, c := multiplied(each, tiling, "nt", False, splits, True, symmetric=True))
        np.testing.assert_array_equal(c, c.T)


@pytest.mark.parametrize(("layout", "splits"), [("nn", 1), ("tt", 2)])
def test_a_complex_product_is_run_as_a_real_one(layout, splits):
    a, b, c0 = (
        integers(rows, 2 * cols).view("c8") for rows, cols in ((150, 102), (102, 131), (150, 131))
    )
    c = multiplied(Product(a, b, c0, 1 - 2j, 0.5j), "192_packed", layout, splits=splits)
    np.testing.assert_array_equal(c, (1 - 2j) * (a @ b) + 0.5j * c0)


@pytest.mark.parametrize("tiling", ["256_packed", "128", "64"])
def test_a_thousand_calls_give_the_same_bits_where_blocks_take_several_tiles(tiling):
    multiply = prepared(family_product("normal", Shape(4224, 3072, 448)), tiling)
    first, changed = multiply(), cupy.zeros((), bool)
    for _ in range(1000):
        changed |= (multiply() != first).any()
    assert not changed


def test_its_error_is_below_cublass_and_does_not_drift():
    product = family_product("normal", Shape(1024, 1024, 1024))
    ours, theirs = (matmul(*product[:2], name).get() for name in ("fused_split", "cublas"))
    assert judge(product, ours) < judge(product, theirs)
    reference = product.a.astype(float) @ product.b
    assert abs(np.vdot(ours - reference, reference) / np.vdot(reference, reference)) < U / 2


def test_stacks_may_share_either_operand():
    a, b = (
        integers(15 * 140, 200).reshape(15, 140, -1),
        integers(15 * 200, 132).reshape(15, 200, -1),
    )
    for left, right in ((a, b), (a[0], b), (a[:, :-1], b[0])):
        np.testing.assert_array_equal(matmul(left, right, "fused_split").get(), left @ right)
