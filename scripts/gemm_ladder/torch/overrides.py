"""Puts our kernels in PyTorch's dispatcher, below autograd, and switches them on and off.

They are registered once and stay: to take one out is not safe while another thread calls it.
"""

import atexit
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from gemm_ladder.torch import cuda, shortcut
from gemm_ladder.torch.sdpa_takeover import OPERATOR, in_place_of_sdpa
from gemm_ladder.torch.takeover import Kernel, in_place_of, say_once

# Inductor's code calls the .out overloads, and for a sum of two products addmm_.
OVERLOADS = (
    *("mm", "mm.out", "addmm", "addmm.out", "addmm_"),
    *("_addmm_activation", "_addmm_activation.out"),
    *("bmm", "bmm.out", "baddbmm", "baddbmm.out", "baddbmm_"),
)
# The last key before a device's. There we replace nobody's kernel, PyTorch's or a user's.
JUST_ABOVE = torch._C.DispatchKey.BackendSelect

CHANGED = (AttributeError, ImportError, TypeError)  # from a private interface of PyTorch's

_lock = threading.Lock()
# If enabled, the key is that of the tensors whose products we look at.
_switch = SimpleNamespace(key=None, attention=False)


def enable(*, attention: bool = True) -> None:
    """From now on and in every thread, PyTorch's FP32 products use our kernels where those win."""
    if not cuda.is_built():
        say_once("this build of PyTorch has no CUDA")
        return
    with _lock:
        try:
            _register()
        except CHANGED as error:
            say_once(f"PyTorch {torch.__version__} has changed what we rely on: {error}")
            return
        shortcut.look_at(cuda.DISPATCH_KEY)
        _switch.key, _switch.attention = cuda.DISPATCH_KEY, attention


@atexit.register
def disable() -> None:
    """Give PyTorch its products back. A graph that has been captured keeps its kernels."""
    with _lock:
        if _switch.key is not None:
            shortcut.look_at("Undefined")
            _switch.key, _switch.attention = None, False


@contextmanager
def enabled(*, attention: bool = True) -> Iterator[None]:
    """`enable()` for a block, after which all is as it was. Keep `backward()` inside it."""
    undo = partial(enable, attention=_switch.attention) if _switch.key else disable
    enable(attention=attention)
    try:
        yield
    finally:
        undo()


def untraced(kernel: Kernel) -> Kernel:
    """As `torch.compiler.disable` does, but at no cost a call, and without importing Dynamo."""
    try:
        frames = torch._C._dynamo.eval_frame
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(kernel.__code__, frames._FrameExecStrategy(skip, skip))
    except CHANGED as error:
        warnings.warn(f"gemm_ladder.torch starts more slowly: {error}", stacklevel=1)
        kernel = torch.compiler.disable(kernel)
    return kernel


@cache  # the registrations last as long as what it returns
def _register() -> Any:
    library = torch.library.Library("aten", "IMPL")
    for overload in OVERLOADS:
        library.impl(overload, untraced(_kernel(overload)), JUST_ABOVE.name, with_keyset=True)
    attention = untraced(in_place_of_sdpa(lambda: _switch.attention))
    with warnings.catch_warnings(action="ignore"):  # that it replaces a kernel
        library.impl(OPERATOR, attention, "CompositeImplicitAutograd")
    shortcut.put_in_front(OVERLOADS)
    return library


def _kernel(overload: str) -> Kernel:
    operator = attrgetter(overload if "." in overload else f"{overload}.default")(torch.ops.aten)
    pass_on, ours = operator.redispatch, in_place_of(overload)

    def kernel(keys: Any, *operands: Tensor, **options: Any) -> Tensor:
        below = keys.remove(JUST_ABOVE)
        is_ours = below.highestPriorityTypeId().name == _switch.key
        result = ours(operands, options) if is_ours else None
        return pass_on(below, *operands, **options) if result is None else result

    return kernel
