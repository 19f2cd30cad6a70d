"""Products from numerical work. Each operand is worked out in float64, and rounded once."""

import numpy as np

from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.experiments.computed import Context, Kind, Pair

CHOLESKY_BLOCK = 128


def gaussian_kernel(context: Context) -> Pair:
    return _rounded(context, _kernel_matrix(context), _normal(context))


def attention(context: Context) -> Pair:
    return _rounded(context, context.softmax(4 * _normal(context, seed=2)), _normal(context))


def cholesky(context: Context) -> Pair:
    """A block column at a time, which needs no solver on the card."""
    xp, size = context.xp, context.size
    rest, factor = _kernel_matrix(context) + 0.01 * xp.eye(size), xp.zeros((size, size))
    for start in range(0, size, CHOLESKY_BLOCK):
        block, below = slice(start, start + CHOLESKY_BLOCK), slice(start + CHOLESKY_BLOCK, None)
        corner = np.linalg.cholesky(context.arrays.to_host(rest[block, block]))
        panel = rest[below, block] @ xp.asarray(np.linalg.inv(corner).T)
        factor[block, block], factor[below, block] = xp.asarray(corner), panel
        rest[below, below] -= panel @ panel.T
    lower = context.arrays.narrow(factor)
    return lower, lower.T


def markov_chain(context: Context) -> Pair:
    weights = _kernel_matrix(context)
    weights /= weights.sum(axis=-1, keepdims=True)
    return _rounded(context, weights, weights)


def heat(context: Context) -> Pair:
    """One step of scaling and squaring, for diffusion on a grid that is 64 wide."""
    down, across = (context.xp.asarray(each) for each in np.divmod(np.arange(context.size), 64.0))
    squares = (down[:, None] - down) ** 2 + (across[:, None] - across) ** 2
    step = context.softmax(-squares / 8)
    return _rounded(context, step, step)


def chebyshev(context: Context) -> Pair:
    """The second derivative from the first, at Chebyshev's points."""
    xp, steps = context.xp, np.arange(context.size)
    ends = np.where(steps % (context.size - 1), 1.0, 2.0)
    x, weights = xp.asarray(np.cos(np.pi * steps / steps[-1])), xp.asarray(ends * (-1) ** steps)
    identity = xp.eye(context.size)
    first = weights[:, None] / weights / (x[:, None] - x + identity)
    first -= identity * first.sum(axis=-1, keepdims=True)
    return _rounded(context, first, first)


def vandermonde(context: Context) -> Pair:
    """The normal equations of a polynomial fit on (0, 1), whose high powers underflow."""
    logs = np.log(np.random.default_rng(0).uniform(size=(context.size, 1)))
    powers = np.arange(context.size, dtype=float)
    return _gram(context, context.xp.exp(context.xp.asarray(logs) * context.xp.asarray(powers)))


def covariance(context: Context) -> Pair:
    """Skewed measurements, each in a unit of its own, that have not been centred."""
    units = 10 ** np.random.default_rng(0).uniform(-6, 6, context.size)
    return _gram(context, context.xp.exp(_normal(context)) * context.xp.asarray(units))


def turbulence(context: Context) -> Pair:
    """Velocities from their cosine series, with Kolmogorov's spectrum and a viscous cut-off."""
    xp, waves = context.xp, np.arange(1.0, context.size + 1)
    amplitudes = waves ** (-5 / 6) * np.exp(-40 * waves / context.size)
    places = np.pi * (waves[:, None] - 0.5) / context.size
    cosines = xp.cos(xp.asarray(places) * xp.asarray(waves))
    return _rounded(context, cosines, xp.asarray(amplitudes[:, None]) * _normal(context))


def graph(context: Context) -> Pair:
    """A graph convolution, where degrees follow a power law and features have passed a ReLU."""
    xp, size = context.xp, context.size
    degrees = np.arange(1.0, size + 1) ** -0.7
    degrees = xp.asarray(16 * degrees / degrees.mean())
    chances = xp.random.default_rng(0).random((size, size))
    edges = xp.where(chances < degrees[:, None] * degrees / (32 * size), 1.0, 0.0)
    adjacency = edges + edges.T + xp.eye(size)
    scales = adjacency.sum(axis=-1) ** -0.5
    return _rounded(context, scales[:, None] * adjacency * scales, xp.maximum(_normal(context), 0))


def _normal(context: Context, seed: int = 1) -> Array:
    return context.xp.random.default_rng(seed).standard_normal((context.size, context.size))


def _kernel_matrix(context: Context) -> Array:
    """exp(-2 d^2), over standard-normal points in three dimensions."""
    points = context.xp.asarray(np.random.default_rng(0).standard_normal((3, context.size)))
    return context.xp.exp(-2 * sum((axis[:, None] - axis) ** 2 for axis in points))


def _rounded(context: Context, a: Array, b: Array) -> Pair:
    return context.arrays.narrow(a), context.arrays.narrow(b)


def _gram(context: Context, matrix: Array) -> Pair:
    rounded = context.arrays.narrow(matrix)
    return rounded.T, rounded


KINDS = {
    "gaussian_kernel": Kind(gaussian_kernel),
    "attention": Kind(attention),
    "cholesky": Kind(cholesky, "nt"),
    "markov_chain": Kind(markov_chain),
    "heat": Kind(heat),
    "chebyshev": Kind(chebyshev),
    "vandermonde": Kind(vandermonde, "tn"),
    "covariance": Kind(covariance, "tn"),
    "turbulence": Kind(turbulence),
    "graph": Kind(graph),
}
