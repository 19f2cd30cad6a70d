"""Launches the rungs on Hopper, whose matrices come as tensor maps."""

import struct

from gemm_ladder.launcher import Array, Multiply, Program, Stack, cdiv, tensor_map

# These mirror parts/boxes.cuh.
PRODUCT = struct.Struct("128s 128s 128s P 2q 3i 2f i 16x")
BOX_ROWS, PATCH_ROWS = 64, 16


def prepare(program: Program) -> Multiply:
    (entry,), parameters = program.kernel.description.entries, program.parameters
    cluster = parameters.get("cluster_m", 1)
    starts = {}

    def map_of(matrix: Array, box_rows: int) -> bytes:
        rows, cols = matrix.shape
        return tensor_map(matrix.data.ptr, Stack(1, rows, cols, 0, cols), box_rows)

    def multiply(a: Array, b: Array, c: Array, alpha: float, beta: float) -> None:
        (m, n), k = c.shape, a.shape[1]
        blocks = m // parameters["tile_m"] * (n // parameters["tile_n"])
        if parameters.get("persistent"):
            # The fewest that need no more waves: an idle SM leaves its power to the others.
            waves = cdiv(blocks // cluster, program.card.sm_count // cluster)
            blocks = cdiv(blocks // cluster, waves) * cluster
        if blocks not in starts:
            starts[blocks] = program.chain([(entry, blocks)])
        maps = map_of(a, BOX_ROWS), map_of(b, BOX_ROWS), map_of(c, PATCH_ROWS)
        starts[blocks](PRODUCT.pack(*maps, c.data.ptr, n, 0, m, n, k, alpha, beta, True))

    return multiply
