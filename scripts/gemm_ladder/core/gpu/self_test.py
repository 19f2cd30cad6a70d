"""One small GEMM with a known answer, before `auto` first runs a kernel on a new architecture."""

import struct
from collections.abc import Callable
from contextlib import ExitStack, suppress

from gemm_ladder.core.cache import cached
from gemm_ladder.core.compile.nvrtc import nvrtc_version
from gemm_ladder.core.describe.cards import Card
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import Plan, StridedGemm
from gemm_ladder.core.gpu.choice import choose
from gemm_ladder.core.gpu.driver import call, relaxed_capture

SHAPE = Shape(264, 136, 328)  # several tiles each way, and a ragged one
# A's rows and B's columns repeat, so that Python has few sums to do. Each is exact in any type.
ROWS, COLS = 7, 11
WIDE = 2**12 + 1  # as an entry of A, it has more bits than one FP16 or TF32 number
CODES = {"float32": "f", "float64": "d", "float16": "e", "bfloat16": "f", "int32": "i"}


def passes(
    kernel: Kernel, card: Card, plan: Callable[[Kernel, StridedGemm], Plan], may_wait: bool
) -> bool | None:
    """The verdict is kept in the cache. None if there is none yet, and the test may not run."""

    def verdict() -> bytes:
        if not may_wait:
            raise BlockingIOError
        gemm = StridedGemm.without_gaps(SHAPE.rounded_up(kernel.multiples))
        a, b, right = _case(kernel, gemm.shape)
        with relaxed_capture():  # or it would spoil another thread's
            return bytes([_run(plan(choose(kernel, card, gemm), gemm), a, b, len(right)) == right])

    tested = kernel.code_hash, kernel.precision.dtype, card.facts.name, nvrtc_version()
    with suppress(BlockingIOError):
        return any(cached(["self-test", *tested], verdict).content)
    return None


def _case(kernel: Kernel, shape: Shape) -> tuple[bytes, ...]:
    """A, B and their product."""
    (m, n, k), precision = shape, kernel.precision
    scale, part_bytes = 1 if precision.half else WIDE, precision.real.element_bytes
    rows = [[scale * ((i + at) % ROWS == 0) for at in range(k)] for i in range(ROWS)]
    cols = [[int((j + at) % COLS < j) for at in range(k)] for j in range(COLS)]
    sums = [[sum(map(int.__mul__, row, col)) for col in cols] for row in rows]

    def packed(number: int) -> bytes:
        """BF16 is the upper half of a float, and a complex number's second part is 0."""
        part = struct.pack(CODES[precision.real.dtype], number)[-part_bytes:]
        return part.ljust(precision.element_bytes, b"\0")

    return (
        b"".join(packed(number) for i in range(m) for number in rows[i % ROWS]),
        b"".join(packed(cols[j % COLS][at]) for at in range(k) for j in range(n)),
        b"".join(packed(sums[i % ROWS][j % COLS]) for i in range(m) for j in range(n)),
    )


def _run(plan: Plan, a: bytes, b: bytes, c_bytes: int) -> bytearray:
    """On the default stream, with which the copies are in order."""
    result, addresses = bytearray(b"\xff" * c_bytes), []
    with ExitStack() as stack:
        for content in (a, b, result, b"\xff" * max(plan.workspace_bytes, 1)):
            addresses.append(int(call("cuMemAlloc", len(content))))
            stack.callback(call, "cuMemFree", addresses[-1])
            call("cuMemcpyHtoD", addresses[-1], content, len(content))
        a_at, b_at, c_at, workspace = addresses
        plan.start(0, a_at, b_at, c_at, c_at, workspace, 1, 0)
        call("cuMemcpyDtoH", result, c_at, c_bytes)
    return result
