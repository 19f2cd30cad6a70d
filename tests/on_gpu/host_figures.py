"""What `gemm_ladder.torch` and `gemm_ladder.matmul` cost the host. It needs a card, and prints.

    python tests/on_gpu/host_figures.py [FIGURE]...

The figures are `cold_start`, `call`, `planning`, `decoding` and `cupy_call`, and by default all, in
that order. `cold_start` empties no cache: it uses new ones, which the others then find filled.
The models are plain PyTorch, with the shapes of ViT-B/16 and of GPT-2.
"""

import itertools
import os
import statistics
import sys
import tempfile
import time
from functools import partial

import torch
from torch import nn
from torch.nn import functional

import gemm_ladder
import gemm_ladder.torch as ours
from gemm_ladder.torch import shortcut, tally

WIDTH, HEADS, LAYERS = 768, 12, 12
ROWS = 64 * 197  # of ViT's products

# Not a default device, which would send every call through Python.
normal, linear = partial(torch.randn, device="cuda"), partial(nn.Linear, device="cuda")
layer_norm = partial(nn.LayerNorm, WIDTH, device="cuda")


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.q, self.k, self.v, self.out = (linear(WIDTH, WIDTH) for _ in range(4))
        self.norm = layer_norm()
        layers = linear(WIDTH, 4 * WIDTH), nn.GELU(), linear(4 * WIDTH, WIDTH)
        self.mlp = nn.Sequential(layer_norm(), *layers)

    def forward(self, x, past=None, attention=functional.scaled_dot_product_attention):
        normed = self.norm(x)
        q, k, v = (
            layer(normed).unflatten(2, (HEADS, -1)).transpose(1, 2)
            for layer in (self.q, self.k, self.v)
        )
        if past is not None:
            k, v = torch.cat([past, k], 2), torch.cat([past, v], 2)
        x = x + self.out(attention(q, k, v).transpose(1, 2).flatten(2))
        return x + self.mlp(x)


def microseconds(call, count):
    """That the host takes to queue one. The counts are too small to fill the card's queue."""
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count * 1e6


def in_turns(call, count, turns):
    """PyTorch's median and ours, and the median of their ratio in neighbouring turns."""
    pairs = []
    for turn in range(turns):
        times = {}
        for switch in (ours.enable, ours.disable)[:: 1 if turn % 2 else -1]:
            switch()
            times[switch] = microseconds(call, count)
        pairs.append((times[ours.disable], times[ours.enable]))
    ours.disable()
    ratio = statistics.median(theirs / mine for theirs, mine in pairs)
    return *map(statistics.median, zip(*pairs, strict=True)), ratio


def ran_by():
    names = sorted({row.ran_by for row in tally.rows()})
    tally.reset_counts()
    return ", ".join(names)


def cold_start():
    model = nn.Sequential(*(Block() for _ in range(LAYERS)))
    head, x = linear(WIDTH, 1000), normal(64, 197, WIDTH, requires_grad=True)
    torch.cuda.synchronize()
    start = time.perf_counter()
    with ours.enabled():
        loss = head(model(x)[:, 0]).square().mean()
        forward = time.perf_counter() - start
        loss.backward()
        torch.cuda.synchronize()
    seconds = time.perf_counter() - start
    print(f"From enable() to the end of ViT's first step: {seconds:.1f} s", end=" ")
    print(f"({forward:.1f} forward; {ran_by()})")


def call():
    bias, a, b = normal(WIDTH), normal(ROWS, WIDTH), normal(WIDTH, WIDTH).T
    q = normal(64, 197, HEADS, 64).transpose(1, 2)
    leaf, token = q.detach().requires_grad_(), q[:1, :, :1]
    attention = functional.scaled_dot_product_attention
    for name, each in {
        "addmm": partial(torch.addmm, bias, a, b),
        "a small addmm": partial(torch.addmm, bias, a[:1], b),
        "attention": partial(attention, q, q, q),
        "attention and its gradients": lambda: torch.autograd.grad(attention(*[leaf] * 3), leaf, q),
        "attention of one token": partial(attention, token, q[:1], q[:1]),
    }.items():
        theirs, mine, _ = in_turns(each, 10, 9)
        print(f"{name}: {mine:.1f} us a call, and PyTorch's {theirs:.1f} ({ran_by()})")


def planning():
    bias, a, b = normal(WIDTH), normal(ROWS, WIDTH), normal(WIDTH, WIDTH).T
    torch.addmm(bias, a, b)  # so that the allocator has room for every result
    with ours.enabled():
        # The first few also look ahead to their gradients, and the median leaves out compiling.
        calls = [partial(torch.addmm, bias, a[: ROWS - 16 * i], b) for i in range(1, 100)]
        first, again = ([microseconds(each, 1) for each in calls][40:] for _ in range(2))
    first, again = map(statistics.median, (first, again))
    print(
        f"Planning a new shape: {first - again:.0f} us, and {again:.0f} for the call ({ran_by()})"
    )


@torch.no_grad()
def decoding():
    def written_out(q, k, v):
        return (q @ k.mT / 8).softmax(-1) @ v

    def step(attention):
        x, past = token, context[:, :, : next(lengths)]
        for block in blocks:
            x = block(x, past, attention)

    blocks, token = [Block() for _ in range(LAYERS)], normal(1, 1, WIDTH)
    context = normal(1, HEADS, 1024, 64)
    for attention in (functional.scaled_dot_product_attention, written_out):
        lengths = itertools.count(200)  # every step has a new one
        theirs, mine, ratio = in_turns(partial(step, attention), 2, 150)
        print(f"Decoding with {attention.__name__}: {ratio:.3f} of PyTorch's speed,", end=" ")
        print(f"{mine:.0f} us a token against {theirs:.0f} ({ran_by()})")


def cupy_call():
    import cupy

    a, b = cupy.zeros((ROWS, WIDTH), "float32"), cupy.zeros((WIDTH, WIDTH), "float32").T
    calls = [partial(matmul, a, b) for matmul in (gemm_ladder.matmul, cupy.matmul)]
    turns = [[microseconds(each, 20) for each in calls] for _ in range(9)]
    mine, theirs = map(statistics.median, zip(*turns, strict=True))
    print(f"gemm_ladder.matmul: {mine:.1f} us a call, and CuPy's {theirs:.1f}")


def main(names):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        if "cold_start" in names:
            os.environ["XDG_CACHE_HOME"] = os.environ["TRITON_CACHE_DIR"] = folder
        for name in names:
            if name != "cold_start":
                with ours.enabled():
                    shortcut.wait()
            globals()[name]()


if __name__ == "__main__":
    main(sys.argv[1:] or ["cold_start", "call", "planning", "decoding", "cupy_call"])
