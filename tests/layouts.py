"""Ways to hold the same matrix in memory."""

import numpy as np


def integers(rows, cols):
    return np.random.default_rng([rows, cols]).integers(-8, 9, (rows, cols)).astype(np.float32)


def plain(xp, matrix):
    return xp.asarray(matrix)


def transposed(xp, matrix):
    return xp.asarray(matrix.T.copy()).T


def reversed_rows(xp, matrix):
    return xp.asarray(matrix[::-1].copy())[::-1]


def every_other_column(xp, matrix):
    return xp.asarray(matrix.repeat(2, axis=1))[:, ::2]


def odd_offset(xp, matrix):
    return xp.asarray(np.insert(matrix.ravel(), 0, 0))[1:].reshape(matrix.shape)


def with_gaps(xp, matrix):
    return xp.asarray(np.pad(matrix, [(0, 0), (1, 2)], constant_values=99))[:, 1:-2]


LAYOUTS = [plain, transposed, with_gaps, reversed_rows, every_other_column, odd_offset]
