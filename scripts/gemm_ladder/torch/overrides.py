"""Puts our kernels in PyTorch's dispatcher, below autograd, and switches them on and off.

They are registered once and stay: to take one out is not safe while another thread calls it.
"""

import atexit
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import torch

from gemm_ladder.torch import cuda, shortcut
from gemm_ladder.torch.sdpa_takeover import SDPA, in_place_of_sdpa
from gemm_ladder.torch.shortcut import OFF, switch
from gemm_ladder.torch.takeover import JUST_ABOVE, in_place_of, say_once

# Inductor's code calls the .out overloads, and for a sum of two products addmm_.
OVERLOADS = (
    *("mm", "mm.out", "addmm", "addmm.out", "addmm_"),
    *("_addmm_activation", "_addmm_activation.out"),
    *("bmm", "bmm.out", "baddbmm", "baddbmm.out", "baddbmm_"),
)
CHANGED = (AttributeError, ImportError, TypeError)  # from a private interface of PyTorch's


def enable(*, attention: bool = True) -> None:
    """From now on and in every thread, PyTorch's FP32 products use our kernels where those win."""
    if not cuda.is_built():
        say_once("this build of PyTorch has no CUDA")
        return
    try:
        with shortcut.lock:
            _register()
    except CHANGED as error:
        say_once(f"PyTorch {torch.__version__} has changed what we rely on: {error}")
    else:
        shortcut.look_at(cuda.DISPATCH_KEY, attention)


@atexit.register
def disable() -> None:
    """Give PyTorch its products back. A graph that has been captured keeps its kernels."""
    if switch.key != OFF:
        shortcut.look_at(OFF, attention=False)


@contextmanager
def enabled(*, attention: bool = True) -> Iterator[None]:
    """`enable()` for a block, after which all is as it was. Keep `backward()` inside it."""
    undo = disable if switch.key == OFF else partial(enable, attention=switch.attention)
    enable(attention=attention)
    try:
        yield
    finally:
        undo()


def untraced(kernel: Callable[..., Any]) -> Callable[..., Any]:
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
        library.impl(overload, untraced(in_place_of(overload)), JUST_ABOVE.name, with_keyset=True)
    attention = untraced(in_place_of_sdpa())
    with warnings.catch_warnings(action="ignore"):  # that it replaces a kernel
        library.impl(SDPA, attention, "CompositeImplicitAutograd")
    shortcut.put_in_front((*OVERLOADS, SDPA))  # last, since its kernel in Python may multiply
    return library
