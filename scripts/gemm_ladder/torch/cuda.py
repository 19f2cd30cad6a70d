"""All that this folder asks of a card, and of PyTorch's memory. The tests put the CPU there."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from gemm_ladder.core.gpu.dispatch import Dispatcher, dispatchers
from gemm_ladder.core.gpu.driver import describe_card
from gemm_ladder.core.gpu.routes import Library
from gemm_ladder.torch.pieces import frugal

DISPATCH_KEY = "CUDA"

# The public functions that wrap these cost several times as much. A CPU build lacks them.
current_stream: Callable[[int], int] = getattr(torch._C, "_cuda_getCurrentRawStream", int)
is_capturing: Callable[[], bool] = getattr(torch._C, "_cuda_isCurrentStreamCapturing", bool)
describe = cache(describe_card)


def dispatcher(dtype: torch.dtype, device: int) -> Dispatcher:
    return dispatchers("auto", str(dtype).removeprefix("torch."))(device)


def _workspace(like: Tensor, size: int) -> tuple[Tensor, int]:
    memory = like.new_empty(size, dtype=torch.uint8)
    return memory, memory.data_ptr()


TENSORS = Library(
    strides_in_bytes=False,
    layout=lambda tensor: (tensor.shape, tensor.stride()),
    address=Tensor.data_ptr,
    empty=Tensor.new_empty,
    workspace=_workspace,
    adapted=frugal,
)
