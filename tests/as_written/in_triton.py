"""For whole tiles only, and with Triton's default of TF32."""

import torch
import triton
import triton.language as tl


@triton.jit
def kernel(a, b, c, n, k, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    cols = tl.program_id(1) * TILE + tl.arange(0, TILE)
    acc = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, DEPTH):
        steps = start + tl.arange(0, DEPTH)
        x, y = tl.load(a + rows[:, None] * k + steps), tl.load(b + steps[:, None] * n + cols)
        acc += tl.dot(x, y)
    tl.store(c + rows[:, None] * n + cols, acc)


def matmul(a, b):
    (m, k), n = a.shape, b.shape[1]
    assert m % 128 == n % 128 == k % 32 == 0, "needs whole tiles"
    c = torch.empty((m, n), device=a.device, dtype=a.dtype)
    kernel[m // 128, n // 128](a, b, c, n, k, 128, 32, num_warps=8)
    return c
