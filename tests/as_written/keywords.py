"""A product in Triton whose tile is a keyword argument. In true FP32, and right at any size."""

import torch
import triton
import triton.language as tl


@triton.jit
def kernel(a, b, c, m, n, k, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = (tl.program_id(0) * TILE + tl.arange(0, TILE))[:, None]
    cols = (tl.program_id(1) * TILE + tl.arange(0, TILE))[None, :]
    acc = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, DEPTH):
        steps = start + tl.arange(0, DEPTH)
        x = tl.load(a + rows * k + steps[None, :], (rows < m) & (steps[None, :] < k), 0.0)
        y = tl.load(b + steps[:, None] * n + cols, (steps[:, None] < k) & (cols < n), 0.0)
        acc = tl.dot(x, y, acc, input_precision="ieee")
    tl.store(c + rows * n + cols, acc, (rows < m) & (cols < n))


def matmul(a, b, tile=16):
    (m, k), n = a.shape, b.shape[1]
    c = torch.empty((m, n), device=a.device, dtype=a.dtype)
    kernel[triton.cdiv(m, tile), triton.cdiv(n, tile)](a, b, c, m, n, k, tile, 16)
    return c
