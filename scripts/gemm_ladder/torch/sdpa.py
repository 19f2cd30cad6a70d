"""`attention`: the kernels of kernels/attention as an operator of PyTorch's, with derivatives."""

import importlib.util
import math
import sys
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.folders import find_study
from gemm_ladder.torch import cuda, tally

LARGEST_HEAD = 128

_library = torch.library.Library("gemm_ladder", "FRAGMENT")
_GIVEN = "Tensor q, Tensor k, Tensor v, Tensor? mask, bool is_causal, float scale"
_library.define(f"attention({_GIVEN}) -> Tensor", tags=[torch.Tag.pt2_compliant_tag])
_library.define(
    f"attention_backward({_GIVEN}, Tensor out, Tensor grad, bool of_mask)"
    " -> (Tensor, Tensor, Tensor, Tensor)",
    tags=[torch.Tag.pt2_compliant_tag],
)


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    attn_mask: Tensor | None = None,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Return `scaled_dot_product_attention` in FP32, by our kernels whether or not they win."""
    if problem := unsupported(q, k, v, attn_mask, is_causal, enable_gqa):
        raise ValueError(f"attention: {problem}")
    scale = 1 / math.sqrt(q.shape[-1]) if scale is None else scale
    if not (is_on_a_card(q) and q.numel() and v.numel()) or transformed():
        return _by_math(q, k, v, attn_mask, is_causal, scale)
    if attn_mask is not None:
        # The kernels broadcast over the batch's last dimensions, which is where pair biases do.
        sizes = [1] * (q.dim() - attn_mask.dim()) + list(attn_mask.shape)
        own = max([0] + [dim for dim in range(q.dim() - 3) if sizes[dim] != 1])
        attn_mask = _in_4d(attn_mask.expand(*q.shape[:own], *sizes[own:]))
    out = torch.ops.gemm_ladder.attention(*map(_in_4d, (q, k, v)), attn_mask, is_causal, scale)
    return out if q.dim() == 4 else out.reshape(*q.shape[:-1], v.shape[-1])


def unsupported(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, is_causal: bool, enable_gqa: bool
) -> str:
    """Why we cannot take these arguments, if we cannot."""
    if not q.dtype == k.dtype == v.dtype == torch.float32:
        return "q, k and v must be float32"
    if any(each is not None and each.device != q.device for each in (k, v, mask)):
        return "the tensors must be on one device"
    if not 2 <= q.dim() == k.dim() or k.shape[:-1] != v.shape[:-1] or q.shape[:-3] != k.shape[:-3]:
        return "q, k and v must have the same batch, and k and v the same heads and length"
    heads, kv_heads = (q.shape[-3], k.shape[-3]) if q.dim() > 2 else (1, 1)
    if kv_heads not in (1, heads) and not (enable_gqa and kv_heads and heads % kv_heads == 0):
        return "k must have one head or q's heads, or with enable_gqa a divisor of them"
    if not 0 < q.shape[-1] == k.shape[-1] <= LARGEST_HEAD or v.shape[-1] > LARGEST_HEAD:
        return f"q and k must have the same head size, and none may be over {LARGEST_HEAD}"
    if mask is None:
        return ""
    if is_causal or mask.dtype not in (torch.bool, torch.float32):
        return "attn_mask must be bool or float32, and is not given with is_causal"
    pairs = zip(mask.shape[::-1], (k.shape[-2], *q.shape[-2::-1]), strict=False)
    fits = mask.dim() <= q.dim() and all(size == 1 or size == full for size, full in pairs)
    return "" if fits else "attn_mask must broadcast to the shape of the logits"


def is_on_a_card(x: Tensor) -> bool:
    return bool(x.device.type == cuda.DISPATCH_KEY.lower())


def sizes_of(q: Tensor, k: Tensor) -> tuple[int, ...]:
    """The batch, M, N and K of Q K^T, by which a call is listed."""
    *batch, queries, head_size = q.shape
    return math.prod(batch), queries, k.shape[-2], head_size


def transformed() -> bool:
    """By torch.func or forward mode, which need derivatives that only PyTorch's own code has."""
    return bool(torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0)


@cache
def kernels() -> Any:
    """Imported at the first call, since they import Triton."""
    path = find_study().find("kernels/attention/__init__.py")
    spec = importlib.util.spec_from_file_location("gemm_ladder_attention", path)
    assert spec and spec.loader
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _in_4d(x: Tensor) -> Tensor:
    return x.flatten(0, -4) if x.dim() >= 4 else x[(None,) * (4 - x.dim())]


def _by_math(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, is_causal: bool, scale: float
) -> Tensor:
    if mask is not None and mask.dtype == torch.bool:
        mask = torch.where(mask, 0.0, -math.inf).float()
    with torch.autocast(q.device.type, enabled=False):
        return torch.ops.aten._scaled_dot_product_attention_math(
            q, k, v, mask, is_causal=is_causal, scale=scale, enable_gqa=q.shape[:-2] != k.shape[:-2]
        )[0]


def _empty_out(q: Tensor, k: Tensor, v: Tensor, *_: Any) -> Tensor:
    """Laid out as PyTorch's is, since a model may take a view of it."""
    batch, heads, length, _ = q.shape
    if heads != k.shape[1]:
        return q.new_empty(batch, heads, length, v.shape[3])
    return q.new_empty(batch, length, heads, v.shape[3]).transpose(1, 2)


def _empty_gradients(q: Tensor, k: Tensor, v: Tensor, mask: Any, *rest: Any) -> tuple[Tensor, ...]:
    return *map(torch.empty_like, (q, k, v)), q.new_empty(mask.shape if rest[-1] else 0)


def _launch(function: str, q: Tensor, *others: Any) -> None:
    try:
        with torch.cuda.device_of(q):
            getattr(kernels(), function)(q, *others)
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # such as no Triton, or no C compiler for its launcher
        raise StudyError(f"the attention kernels cannot run: {error!r}") from error


def _forward(*given: Any) -> Tensor:
    _launch("attend", *given, out := _empty_out(*given))
    label = "attention", out.dtype, out.device, "attention", tally.Reason.FASTER
    tally.count(label, sizes_of(*given[:2]))
    return out


def _backward(*given: Any) -> tuple[Tensor, ...]:
    gradients = _empty_gradients(*given)
    _launch("differentiate", *given[:-1], gradients[: 3 + given[-1]])
    return gradients


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:4], output)
    ctx.options = inputs[4:]


def _gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    *tensors, out = ctx.saved_tensors
    needed = ctx.needs_input_grad
    if not torch.is_grad_enabled():
        found = torch.ops.gemm_ladder.attention_backward(
            *tensors, *ctx.options, out, grad, needed[3]
        )
        return *found[:3], found[3] if needed[3] else None, None, None
    # They will be differentiated in turn. Views keep q, k and v apart even if they are one tensor.
    tensors = [each.view_as(each) if need else each for each, need in zip(tensors, needed)]  # noqa: B905
    leaves = [each for each, need in zip(tensors, needed) if need]  # noqa: B905
    out = _by_math(*tensors, *ctx.options)
    found = iter(torch.autograd.grad(out, leaves, grad, create_graph=True))
    return tuple(next(found) if need else None for need in needed)


for _name, _kernel, _fake in (
    ("gemm_ladder::attention", _forward, _empty_out),
    ("gemm_ladder::attention_backward", _backward, _empty_gradients),
):
    _library.impl(_name, _kernel, "CompositeExplicitAutograd")
    torch.library.register_fake(_name, _fake, lib=_library)
torch.library.register_autograd(
    "gemm_ladder::attention", _gradients, setup_context=_save, lib=_library
)
