"""What stands in for `scaled_dot_product_attention` under `enable()`.

PyTorch splits that operator into others above autograd, so it is replaced there and not below.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.backends import cuda as backends

from gemm_ladder.torch import costs, cuda, sdpa, takeover
from gemm_ladder.torch.shortcut import switch
from gemm_ladder.torch.tally import Reason

SDPA = "scaled_dot_product_attention"
TRACED = ("FakeTensor", "FunctionalTensor")  # by torch.compile
CACHE_TAG = "+gemm_ladder"
# Rates as multiples of the FP32 peak, on an H100. PyTorch's are by the head size, rounded up.
OUR_SHARE, THEIR_SHARES = 2.0, {64: 0.55, 128: 0.72}
MATH_PASSES = 8  # reads and writes of all the logits, by PyTorch's MATH backend
LEAST_GAIN = 1.7  # forward, so that one is left after the backward pass, which gains less
# What a call may cost a busy host, without and with a backward pass.
HOST_SECONDS, HOST_SECONDS_WITH_BACKWARD = 220e-6, 1000e-6
WITH_BACKWARD = 3.2  # PyTorch's time for both passes, over that for one, at the least
LEAST_WORK = 2**28  # in Q K^T. Less is refused at once: where it occurs, the host sets the pace


def in_place_of_sdpa() -> Callable[..., Tensor]:
    theirs = torch.library.get_kernel(f"aten::{SDPA}", "CPU").call_boxed  # that of every device
    keys = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)

    def kernel(q: Tensor, *others: Any, **options: Any) -> Tensor:
        if type(q).__name__ in TRACED:  # or the cache on disk serves a graph of the other state
            tag = torch.compiler.config.cache_key_tag.removesuffix(CACHE_TAG)
            torch.compiler.config.cache_key_tag = tag + CACHE_TAG * switch.attention
        out = _try(q, *others, **options) if switch.attention and sdpa.is_on_a_card(q) else None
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
    is_traced = type(q).__name__ in TRACED
    reason = roughly = _first_sight(q, k, is_traced)
    try:
        reason = reason or sdpa.unsupported(q, k, v, mask, is_causal, enable_gqa)
        if not (reason := reason or _refusal(dropout_p)):
            given = backends.SDPAParams(q, k, v, mask, dropout_p, is_causal, enable_gqa)
            is_fused = backends.can_use_efficient_attention(given)
            if _wins(q, k, v, is_causal, is_fused):
                out = sdpa.attention(q, k, v, mask, is_causal, scale, enable_gqa)
                return out if is_fused else out.contiguous()
            reason = Reason.NO_GAIN
    except takeover.CANNOT_RUN as error:
        reason = takeover.reason_for(error, (SDPA, is_traced))
    if not is_traced:
        takeover.hand_back("attention", q, sdpa.sizes_of(q, k), reason, bool(roughly))
    return None


def _is_ordinary(x: Tensor | None) -> bool:
    is_plain = type(x) in (Tensor, torch.nn.Parameter) or type(x).__name__ in TRACED
    return x is None or (is_plain and x.layout == torch.strided and not x.is_nested)


def _first_sight(q: Tensor, k: Tensor, is_traced: bool) -> str:
    """A refusal that holds for about these sizes too."""
    if reason := takeover.other_arithmetic(q, [torch.float32]):
        return reason
    if not is_traced and math.prod(map(costs.rough_side, sdpa.sizes_of(q, k))) < LEAST_WORK:
        return Reason.TOO_SMALL
    return takeover.failures.get((SDPA, False), "")  # a failure in tracing says nothing of Triton


def _refusal(dropout_p: float) -> str:
    if dropout_p:
        return "it has dropout"
    if not (backends.mem_efficient_sdp_enabled() and backends.math_sdp_enabled()):
        return "the program has chosen a backend"
    is_transformed = sdpa.transformed() or torch.compiler.is_exporting() or torch.jit.is_tracing()
    return Reason.TRANSFORMED if is_transformed else ""


def _wins(q: Tensor, k: Tensor, v: Tensor, is_causal: bool, is_fused: bool) -> bool:
    """Fused kernels work on whole tiles. PyTorch is credited with its backend at its best."""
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
    if not is_fused:  # its GEMMs fill the card, however few blocks we would have
        logit = 4 * q.shape[-1] / card.fp32_tflops / 1e12 + 4 * MATH_PASSES / card.dram_gbps / 1e9
        theirs = math.prod(q.shape[:-1]) * keys * logit
        blocks = min(math.prod(x.shape[:-1]) / 128 for x in ((q, k) if has_backward else [q]))
        ours *= max(1, card.sm_count / max(blocks, 1))
    host = HOST_SECONDS_WITH_BACKWARD / WITH_BACKWARD if has_backward else HOST_SECONDS
    return card.compute_capability == "9.0" and bool(theirs > max(LEAST_GAIN * ours, host))


def _padded(length: int, tile: int) -> int:
    return (length + tile - 1) // tile * tile
