"""The operands of real computations, shrunk, on the host."""

import numpy as np
import pytest

from gemm_ladder.study.check.accuracy import HOST
from gemm_ladder.study.experiments.computed import Context, networks
from gemm_ladder.study.experiments.inputs import KINDS

SIZE = 256


def multiply(a, b, c, alpha, beta):
    np.matmul(a, b, out=c)


CONTEXT = Context(HOST, multiply, SIZE)


@pytest.mark.parametrize("name", KINDS)
def test_each_has_the_shape_and_layout_that_it_declares(name):
    kind = KINDS[name]
    problem, operands = kind.problem(SIZE), kind.make(CONTEXT)
    assert kind.size_of(problem) == SIZE
    for matrix, sides, letter in zip(operands, problem.array_shapes, problem.layout, strict=False):
        assert (matrix.shape, matrix.dtype) == (sides, np.float32)
        assert matrix.flags.c_contiguous == (letter == "n")
        assert np.isfinite(matrix).all()
        assert len(np.unique(matrix)) > 50


@pytest.mark.parametrize("train", [networks.language_model, networks.digit_classifier])
def test_the_networks_learn(train, monkeypatch):
    losses, step = [], networks._train

    def watched(context, model, x, targets):
        chances = context.softmax(model(x)[0])[np.arange(len(x)), targets]
        losses.append(-np.log(chances).mean())
        step(context, model, x, targets)

    monkeypatch.setattr(networks, "_train", watched)
    train.__wrapped__(CONTEXT)  # past its cache
    first, *_, last = losses
    assert last < 0.7 * first


@pytest.mark.parametrize(
    "layer", [networks._rms_norm, networks._silu, networks._attention(CONTEXT, 4)]
)
def test_a_layers_gradient_is_the_slope_of_its_output(layer):
    rng = np.random.default_rng(0)
    x, direction = rng.standard_normal((2, 4 * networks.SEQUENCES, 48), np.float32)
    y, backward = layer(x)
    weights = rng.standard_normal(y.shape, np.float32)
    rise = (layer(x + 0.01 * direction)[0] - layer(x - 0.01 * direction)[0]) / 0.02
    assert (backward(weights) * direction).sum() == pytest.approx((rise * weights).sum(), rel=0.01)


def test_the_cholesky_factor_gives_its_matrix_back():
    lower, upper = KINDS["cholesky"].make(CONTEXT)
    matrix = KINDS["gaussian_kernel"].make(CONTEXT)[0] + 0.01 * np.eye(SIZE)
    assert not np.triu(lower, 1).any()
    np.testing.assert_allclose(lower @ upper, matrix, atol=1e-5)


def test_chebyshevs_matrix_differentiates():
    x = np.cos(np.pi * np.arange(SIZE) / (SIZE - 1))
    np.testing.assert_allclose(KINDS["chebyshev"].make(CONTEXT)[0] @ x**3, 3 * x**2, atol=0.01)


def test_subnormals_are_kept():
    matrix, _ = KINDS["heat"].make(CONTEXT)
    assert ((matrix > 0) & (matrix < np.finfo(np.float32).tiny)).any()
