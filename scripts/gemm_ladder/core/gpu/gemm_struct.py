"""The host's side of kernels/include/strided.cuh."""

import struct
from collections.abc import Sequence

from gemm_ladder.core.describe.strided import Plan, StridedGemm
from gemm_ladder.core.gpu.program import Program

OF_THE_CALL, OF_THE_PROBLEM = struct.Struct("5P 2f"), struct.Struct("12q")


def plan_of(
    program: Program,
    gemm: StridedGemm,
    launches: Sequence[tuple[str, int]],
    workspace_bytes: int,
    own_fields: bytes,
    **parameters: int,
) -> Plan:
    """For entries that take a `Gemm` with `own_fields` behind it, compiled for its layout."""
    layout = {"a_transposed": int(gemm.a.is_transposed), "b_transposed": int(gemm.b.is_transposed)}
    launch = program.specialised(**layout, **parameters).sequence(launches)
    matrices = (gemm.a, gemm.b, gemm.c, gemm.c0)
    strides = (stride for each in matrices for stride in (each.batch, each.leading))
    pack, fixed = OF_THE_CALL.pack, OF_THE_PROBLEM.pack(*gemm.shape, gemm.batch, *strides)
    fixed += own_fields

    def start(stream: int, *addresses_and_scalars: float) -> None:
        launch(stream, pack(*addresses_and_scalars) + fixed)

    return Plan(workspace_bytes, start)
