"""What stands in for `scaled_dot_product_attention` under `enable()`.

PyTorch splits that operator into others above autograd, so it is replaced there and not below.
"""

import math
import os
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.backends import cuda as backends

from gemm_ladder.core.errors import StudyError
from gemm_ladder.torch import cuda, sdpa, takeover
from gemm_ladder.torch.tally import Reason

OPERATOR = "aten::scaled_dot_product_attention"
TRACED = ("FakeTensor", "FunctionalTensor")  # by torch.compile
CACHE_TAG = "+gemm_ladder"
# Rates as multiples of the FP32 peak, on an H100. PyTorch's are by the head size, rounded up.
OUR_SHARE, THEIR_SHARES = 2.0, {64: 0.55, 128: 0.72}
LEAST_GAIN = 1.7  # forward, so that one is left after the backward pass, which gains less
# What a call may cost a busy host, without and with a backward pass.
HOST_SECONDS, HOST_SECONDS_WITH_BACKWARD = 330e-6, 1800e-6
WITH_BACKWARD = 3  # PyTorch's time for both passes, over that for one, at the least
LEAST_WORK = 2**28  # in Q K^T. Less is refused at once: where it occurs, the host sets the pace

_TF32_OVERRIDE = os.environ.get("NVIDIA_TF32_OVERRIDE", "0") != "0"
_failures: list[str] = []  # to try again would take seconds a call


def in_place_of_sdpa(is_enabled: Callable[[], bool]) -> takeover.Kernel:
    theirs = torch.library.get_kernel(OPERATOR, "CPU").call_boxed  # one kernel serves every device
    keys = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)

    def kernel(q: Tensor, *others: Any, **options: Any) -> Tensor:
        if type(q).__name__ in TRACED:  # or the cache on disk serves a graph of the other state
            tag = torch.compiler.config.cache_key_tag.removesuffix(CACHE_TAG)
            torch.compiler.config.cache_key_tag = tag + CACHE_TAG * is_enabled()
        is_ours = is_enabled() and q.dtype is torch.float32 and sdpa.is_on_a_card(q)
        out = _try(q, *others, **options) if is_ours else None
        return theirs(keys, q, *others, **options) if out is None else out

    return kernel


def _try(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor | None:
    if not all(map(_is_ordinary, (q, k, v, mask))) or q.dim() < 2 or k.dim() < 2:
        return None
    try:
        if type(q) is Tensor and q.numel() * k.shape[-2] < LEAST_WORK:
            reason: str = Reason.TOO_SMALL
        else:
            reason = sdpa.unsupported(q, k, v, mask, is_causal, enable_gqa)
        if not (reason := reason or _refusal(q, k, v, dropout_p, is_causal)):
            out = sdpa.attention(q, k, v, mask, is_causal, scale, enable_gqa)
            given = backends.SDPAParams(q, k, v, mask, dropout_p, is_causal, enable_gqa)
            return out if backends.can_use_efficient_attention(given) else out.contiguous()
    except torch.OutOfMemoryError:
        reason = Reason.NO_MEMORY
    except takeover.CANNOT_RUN as error:
        reason = takeover.say_once(str(error))
        _failures.extend([reason] * isinstance(error, StudyError))
    if type(q).__name__ not in TRACED:
        sdpa.tally_of(q, k).handed_back[reason] += 1
    return None


def _is_ordinary(x: Tensor | None) -> bool:
    is_plain = type(x) in (Tensor, torch.nn.Parameter) or type(x).__name__ in TRACED
    return x is None or (is_plain and x.layout == torch.strided and not x.is_nested)


def _refusal(q: Tensor, k: Tensor, v: Tensor, dropout_p: float, is_causal: bool) -> str:
    if _failures:
        return _failures[0]
    if dropout_p:
        return "it has dropout"
    if takeover._precision() not in takeover.TRUE_FP32 or _TF32_OVERRIDE:
        return Reason.TF32
    if not (backends.mem_efficient_sdp_enabled() and backends.math_sdp_enabled()):
        return "the program has chosen a backend"
    if sdpa.transformed() or torch.compiler.is_exporting() or torch.jit.is_tracing():
        return "it is being exported, or transformed by torch.func or forward mode"
    return "" if _wins(q, k, v, is_causal) else Reason.NO_GAIN


def _wins(q: Tensor, k: Tensor, v: Tensor, is_causal: bool) -> bool:
    """Both sides work on whole tiles. PyTorch is credited with its fastest backend at its best."""
    card = cuda.describe(q.get_device())
    (queries, head_size), keys = q.shape[-2:], k.shape[-2]
    head_size = max(head_size, v.shape[-1], 64)  # below that, the softmax takes the time
    width = 64 if head_size == 64 else 128

    def seconds(tile_m: int, channels: int, share: float) -> Any:
        seen = min(keys, (min(queries, keys) + tile_m) // 2) if is_causal else keys
        logits = math.prod(q.shape[:-2]) * _padded(queries, tile_m) * _padded(seen, 64)
        return 4 * logits * channels / (share * card.fp32_tflops * 1e12)

    packed = math.prod(k.shape[:-2]) * _padded(keys, 128) * _padded(k.shape[-1] + v.shape[-1], 64)
    packing = 2 * 4 * packed / (card.dram_gbps * 1e9)
    ours = seconds(128, width, OUR_SHARE) + packing
    theirs = seconds(64, head_size, THEIR_SHARES[width])
    has_backward = torch.is_grad_enabled() and any(each.requires_grad for each in (q, k, v))
    host = HOST_SECONDS_WITH_BACKWARD / WITH_BACKWARD if has_backward else HOST_SECONDS
    return card.compute_capability == "9.0" and bool(theirs > max(LEAST_GAIN * ours, host))


def _padded(length: int, tile: int) -> int:
    return (length + tile - 1) // tile * tile
