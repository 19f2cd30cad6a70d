"""Makes sure that a time is that of the work: a kernel can be right when checked, and then not."""

from collections.abc import Callable

import numpy as np

from gemm_ladder.core.describe.cards import Card
from gemm_ladder.core.describe.problems import Problem
from gemm_ladder.study.check.buffers import Operands
from gemm_ladder.study.check.comparison import Values, WrongResultError
from gemm_ladder.study.check.operation import OperationChecker
from gemm_ladder.study.measure.timer import Samples

FAR_FASTER = 2.0
LAUNCH_SECONDS = 30e-6  # the most that a lone call may lose, whose launches nothing hides
TRIES = 5  # a lone call can be disturbed, so the first that agrees with the batches is enough
FLIP_STRIDE = TRIES + 2  # or all signs might end up flipped, which gives the old product again
REPEAT_SECONDS = 0.05

# Clocks pass their rating, and GeForce cards sum in FP16 at twice the datasheet's rate.
PEAK_HEADROOM = 2.5
FEWEST_TENSOR_PRODUCTS = 3  # of half precision, to be as exact as one in FP32
MOST_TENSOR_OVER_FP32 = 32  # for a card with no datasheet


def audit(checker: OperationChecker, operands: Operands, values: Values, timed: Samples) -> None:
    """Times a call on inputs never seen before, repeats it as the batches did, and checks that.

    Those are the timed inputs with some signs flipped. Every sum keeps its magnitudes and what
    cancels in it, on which an honest kernel's time may depend.
    """
    device, seconds = checker.device, timed.median
    arrays, returned = operands.arrays, None

    def call() -> None:
        nonlocal returned
        returned = checker.queue(*arrays)

    def alone() -> float:
        checker.clear(operands)
        checker.log()
        return device.time_batch(call, 1).seconds

    with checker.blaming("the timed calls", operands.problem):
        for turn in range(TRIES):
            _flip_signs(operands, turn)
            if _agrees(seconds, unseen := alone(), alone):
                break
        else:
            raise WrongResultError(
                f"they took {seconds * 1e6:.4g} us each, but a call on new inputs takes "
                f"{unseen * 1e6:.4g} us, so they cannot have done all the work"
            )
        if repeats := min(timed.calls_per_batch, int(REPEAT_SECONDS / seconds)):
            checker.clear(operands)
            device.time_batch(call, repeats)
            if checker.zeroes_c:  # each call may have added to C
                alone()
        operands.run(device, lambda *_: returned)
        checker.judge("the timed calls", operands, checker.compare(operands, values))
    for flipped in range(turn + 1):
        _flip_signs(operands, flipped)


def require_possible(problem: Problem, seconds: float, card: Card, inexact: bool) -> None:
    """Any kernel may use tensor cores, so only they set a limit that holds for all."""
    fp32 = card.facts.fp32_tflops
    tensor = card.sheet.tensor_fp16_tflops if card.sheet else MOST_TENSOR_OVER_FP32 * fp32
    in_one_product = inexact or problem.precision.element_bytes < 4
    peak = max(fp32, tensor if in_one_product else tensor / FEWEST_TENSOR_PRODUCTS)
    if (tflops := problem.operations / seconds / 1e12) > PEAK_HEADROOM * peak:
        raise WrongResultError(
            f"on the timed calls at {problem}: {tflops:,.0f} TFLOP/s is far above the card's peak "
            f"of about {peak:,.0f}, so they cannot have done all the work"
        )


def _agrees(batched: float, unseen: float, repeat: Callable[[], float]) -> bool:
    """The same call once more shows what it costs to be launched alone."""
    excess = unseen / FAR_FASTER - batched
    return excess <= 0 or excess <= min(repeat(), LAUNCH_SECONDS)


def _flip_signs(operands: Operands, turn: int) -> None:
    """Of some rows of A and columns of B. By the bits, as CuPy's arithmetic flushes subnormals."""
    for place, array in enumerate(operands.arrays[:-1]):
        integer = np.dtype(f"i{array.itemsize}")
        whole = array.view(integer)
        lines = whole.swapaxes(-1, -2) if array.ndim > 1 and place == 0 else whole
        bits = lines[..., turn + place :: FLIP_STRIDE]
        bits ^= integer.type(np.iinfo(integer).min)
