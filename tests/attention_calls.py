"""Inputs for the tests of attention."""

import torch

from gemm_ladder.study.check.attention import Inputs


def normal(device, batch, heads, kv_heads, queries, keys, size, mask=None, value_size=None):
    """`mask` is "causal", or a type and a shape. K and V are views of one projection."""
    torch.manual_seed(0)
    value_size = value_size or size
    with torch.device(device):
        q, grad = (
            torch.randn(batch, queries, heads, n).transpose(1, 2) for n in (size, value_size)
        )
        k, v = torch.randn(batch, kv_heads, keys, size + value_size).split([size, value_size], -1)
        if mask in (None, "causal"):
            return Inputs(q, k, v, grad, None, mask == "causal")
        kind, shape = mask
        return Inputs(
            q, k, v, grad, torch.randn(shape) if kind is float else torch.randn(shape) > -1
        )
