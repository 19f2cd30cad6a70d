"""All that this folder asks of a card, and of PyTorch's memory. The tests put the CPU there."""

import ctypes
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gemm_ladder.core.gpu.dispatch import Dispatcher, dispatchers
from gemm_ladder.core.gpu.driver import describe_card
from gemm_ladder.core.gpu.routes import Library
from gemm_ladder.torch.pieces import frugal

DISPATCH_KEY = "CUDA"
# What shortcut.cpp calls, by library.
NATIVE = {
    str(Path(torch.__file__).parent / "lib/libtorch_cuda.so"): "aoti_torch_get_current_cuda_stream",
    "libcuda.so.1": "cuStreamIsCapturing cuCtxGetCurrent cuCtxSetCurrent cuTensorMapEncodeTiled "
    "cuLaunchKernelEx",
}

is_built, is_capturing = torch.backends.cuda.is_built, torch.cuda.is_current_stream_capturing
current_stream: Callable[[int], int] = getattr(  # the public way costs as much as a launch
    torch._C, "_cuda_getCurrentRawStream", lambda on: torch.cuda.current_stream(on).cuda_stream
)
describe = cache(describe_card)


@cache
def native_functions() -> Any:
    """Their addresses. None without a driver."""
    try:
        found = [ctypes.CDLL(at)[name] for at, names in NATIVE.items() for name in names.split()]
    except (OSError, AttributeError):
        return None
    return (ctypes.c_void_p * len(found))(*(ctypes.cast(each, ctypes.c_void_p) for each in found))


def dispatcher(dtype: torch.dtype, device: int) -> Dispatcher:
    return dispatchers("auto", str(dtype).removeprefix("torch."))(device)


TENSORS = Library(
    layout=lambda x: (tuple(x.shape), tuple(map(x.element_size().__mul__, x.stride()))),
    address=Tensor.data_ptr,
    empty=Tensor.new_empty,
    workspace=lambda like, size: (x := like.new_empty(size, dtype=torch.uint8), x.data_ptr()),
    adapted=frugal,
)
