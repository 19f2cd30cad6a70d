"""`matmul` as an operator of PyTorch's, which always runs the kernel that `auto` chooses.

It is put together by hand: `torch.library.custom_op` imports Dynamo at the first call, which takes
seconds, and drops the tangents of forward mode without a word.
"""

from typing import Any

import torch
from torch import Tensor

from gemm_ladder.core.describe.precisions import PRECISIONS
from gemm_ladder.core.gpu import driver
from gemm_ladder.torch import cuda
from gemm_ladder.torch.overrides import CHANGED, untraced
from gemm_ladder.torch.takeover import say_once

try:
    from torch._C import _AutoDispatchBelowAutograd
    from torch._functorch.utils import enable_single_level_autograd_function
    from torch.autograd.forward_ad import _set_fwd_grad_enabled
    from torch.autograd.function import _SingleLevelFunction
except CHANGED as error:
    _SingleLevelFunction, _changed = object, f"its matmul needs what PyTorch has removed: {error}"

_library = torch.library.Library("gemm_ladder", "DEF")
_library.define("matmul(Tensor a, Tensor b) -> Tensor", tags=[torch.Tag.pt2_compliant_tag])
matmul = torch.ops.gemm_ladder.matmul.default
matmul.__doc__ = "Return `a @ b`, broadcast as by `torch.matmul`, with gradients of any order."


def _check(a: Tensor, b: Tensor) -> None:
    if a.dtype != b.dtype or str(a.dtype).removeprefix("torch.") not in PRECISIONS:
        types = ", ".join(PRECISIONS)
        raise TypeError(f"a and b must have one type of {types}, not {a.dtype} and {b.dtype}")
    if a.device != b.device:
        raise ValueError(f"a is on {a.device}, and b on {b.device}")
    if not (a.dim() and b.dim()) or a.shape[-1] != b.shape[-min(b.dim(), 2)]:
        raise ValueError(f"a is {tuple(a.shape)} and b is {tuple(b.shape)}, which do not multiply")


def on_a_card(a: Tensor, b: Tensor) -> Tensor:
    _check(a, b)
    with driver.on_card(device := a.get_device()):
        dispatcher, stream = cuda.dispatcher(a.dtype, device), cuda.current_stream(device)
        return cuda.TENSORS.multiply(dispatcher, stream, a, b, None, 1, 0)


def _elsewhere(a: Tensor, b: Tensor) -> Tensor:
    """So that a model which uses it runs on the CPU too, and can be traced."""
    _check(a, b)
    with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
        return torch.matmul(a, b).contiguous()


class _Differentiated(_SingleLevelFunction):
    """Each derivative is in terms of `matmul` itself, which gives every higher order."""

    @staticmethod
    def forward(a: Tensor, b: Tensor) -> Tensor:
        # The levels of torch.func below this one have derivatives of their own to take.
        with torch.enable_grad(), _set_fwd_grad_enabled(True), _AutoDispatchBelowAutograd():
            return matmul(a, b)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
        ctx.save_for_backward(*inputs)
        ctx.save_for_forward(*inputs)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        a, b = ctx.saved_tensors
        left, right = a if a.dim() > 1 else a[None], b if b.dim() > 1 else b[:, None]
        grad = grad if b.dim() > 1 else grad.unsqueeze(-1)
        grad = grad if a.dim() > 1 else grad.unsqueeze(-2)
        to_a = to_b = None
        if ctx.needs_input_grad[0]:
            to_a = matmul(grad, right.mH).sum_to_size(left.shape).reshape(a.shape)
        if ctx.needs_input_grad[1]:
            if right.dim() == 2:  # a layer's weights: one long product, not a stack to be summed
                left, grad = left.flatten(0, -2), grad.flatten(0, -2)
            to_b = matmul(left.mH, grad).sum_to_size(right.shape).reshape(b.shape)
        return to_a, to_b

    @staticmethod
    def jvp(ctx: Any, along_a: Tensor, along_b: Tensor) -> Tensor:
        a, b = ctx.saved_tensors
        return matmul(along_a, b) + matmul(a, along_b)


def _with_autograd(a: Tensor, b: Tensor) -> Tensor:
    if _SingleLevelFunction is object:
        say_once(_changed)
        return _elsewhere(a, b)
    with enable_single_level_autograd_function():
        return _Differentiated.apply(a, b)


_library.impl("matmul", untraced(on_a_card), "CUDA")
_library.impl("matmul", untraced(_elsewhere), "CPU")
_library.impl("matmul", untraced(_with_autograd), "Autograd")
torch.library.register_fake(matmul, _elsewhere, lib=_library)
