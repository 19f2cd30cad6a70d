"""Times products that `enable()` hands back, where all that it can do is add to the host's time."""

from collections.abc import Callable, Iterator
from functools import partial

import torch

import gemm_ladder.torch
from gemm_ladder.study.check.comparison import WrongResultError
from gemm_ladder.study.experiments.training import OURS, PYTORCH
from gemm_ladder.study.measure.benchmark import Columns
from gemm_ladder.study.training.modes import Call, in_mode, time_in_turns
from gemm_ladder.torch import tally

SIZE = 32  # so small that the card waits for the host, and hides none of its time
MATRIX, STACK = (SIZE, SIZE), (4, SIZE, SIZE)
OPERANDS = {
    "mm": (MATRIX, MATRIX),
    "addmm": ((SIZE,), MATRIX, MATRIX),
    "bmm": (STACK, STACK),
    "baddbmm": (STACK, STACK, STACK),
}


def compare(device: str, seconds: float, log: Callable[[str], None]) -> Iterator[Columns]:
    """A row for each operation, without `enable()` and with it."""
    torch.manual_seed(0)
    for operation, shapes in OPERANDS.items():
        log(operation)
        call = partial(getattr(torch, operation), *(torch.randn(s, device=device) for s in shapes))
        _check(operation, call)
        for mode, columns in time_in_turns({PYTORCH: call, OURS: call}, seconds, log).items():
            yield {"operation": operation, "mode": mode, "size": SIZE} | columns


def _check(operation: str, call: Call) -> None:
    with in_mode(PYTORCH):
        right = call()
    tally.reset_counts()
    with in_mode(OURS):
        found = [call(), call()]  # the first is judged, and the second takes the shortcut
    if gemm_ladder.torch.summary()["ran_by"].tolist() != [PYTORCH]:
        raise WrongResultError(f"a small {operation} was not handed back")
    if not all(torch.equal(each, right) for each in found):
        raise WrongResultError(f"a small {operation} did not give PyTorch's bits")
