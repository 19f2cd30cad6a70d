"""All that this folder asks of a card. The tests put the CPU in its place."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING

import torch

if TYPE_CHECKING:
    from gemm_ladder.core.describe.cards import DriverFacts
    from gemm_ladder.core.gpu.dispatch import Dispatcher

DISPATCH_KEY = "CUDA"

# The public functions that wrap these cost several times as much. A CPU build lacks them.
current_stream: Callable[[int], int] = getattr(torch._C, "_cuda_getCurrentRawStream", int)
is_capturing: Callable[[], bool] = getattr(torch._C, "_cuda_isCurrentStreamCapturing", bool)
on_device = torch.cuda.device


def is_current(device: int) -> bool:
    """If it is, this thread also has its context, which PyTorch leaves to the first launch."""
    return bool(_dispatch().current_device() == device)


@cache
def describe(device: int) -> DriverFacts:
    from gemm_ladder.core.gpu.driver import describe_card

    return describe_card(device)


def dispatcher(dtype: str, device: int) -> Dispatcher:
    found: Dispatcher = _dispatch().dispatchers("auto", dtype)(device)
    return found


@cache
def _dispatch() -> ModuleType:
    """Imported late, so that a program with only small products never loads CuPy."""
    from gemm_ladder.core.gpu import dispatch

    return dispatch
