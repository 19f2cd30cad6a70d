"""tensor_split's arithmetic and guard in NumPy, as docs/ladders.md derives them.

The thresholds are read from the kernel's own source, so that changing one there is tested here.
"""

import re
from typing import NamedTuple

import numpy as np
from studies import REPOSITORY

from gemm_ladder.core.describe.kernels import load_kernels

SOURCE = "".join(load_kernels(REPOSITORY)["tensor_split"].sources.values())


def constant(name, within=""):
    text = re.search(rf"\b{name} = (\w[\w.-]*?)f?[;,]", SOURCE[SOURCE.index(within) :])[1]
    return float.fromhex(text) if text.startswith("0x") else int(text)


class Tier(NamedTuple):
    group_k: int
    top_exponent: int
    limit: float
    smallest: float
    large_from: float
    lossy_below: float
    loss_per_entry: float

    def round(self, x):
        if self is FP16:
            return x.astype(np.float16).astype(np.float32)
        rounded = ((x.view(np.int32) + 0x1000) & ~0x1FFF).view(np.float32)
        return np.where(np.isfinite(x), flushed(rounded), x)

    def covers(self, s, lossy, k):
        return ~(lossy > abs(s) * (k * constant("unit_roundoff") / 2 / self.loss_per_entry))


FP16, TF32 = (
    Tier(*(constant(field, f"struct {name}Tier") for field in Tier._fields))
    for name in ("Fp16", "Tf32")
)
SPARE_BITS, CHUNK_GROUPS = constant("spare_bits"), constant("chunk_groups")
TRUNCATION_BIAS = constant("truncation_bias")

# For each path, the (step, half of A, half of B) of each instruction between two promotions.
SMALL = [("lo", "hi"), ("hi", "lo")]
ORDERS = {
    "wgmma": [(s, *halves) for s in range(4) for halves in SMALL]
    + [(s, "hi", "hi") for s in range(4)],
    "mma_sync": [(s, *halves) for s in range(2) for halves in (*SMALL, ("hi", "hi"))],
}


class Lines(NamedTuple):
    scaled: np.ndarray
    hi: np.ndarray
    lo: np.ndarray
    shift: np.ndarray
    lossy: np.ndarray
    norm: np.ndarray
    large: np.ndarray
    is_real: np.ndarray


def flushed(x):
    """The worst that a tensor core might do with FP32's subnormals."""
    return np.where(abs(x) < 2.0**-126, 0, x)


def shift_to(exponent, entries):
    largest = (entries.view(np.int32) & 0x7FFFFFF8).max(axis=1).view(np.float32)
    its_own = np.where(np.isfinite(largest), np.frexp(largest)[1] - 1, 128)
    return np.where(largest != 0, exponent - its_own, 0)


def pack(lines, sampled, tier=FP16):
    """Rows of A, or columns of B as rows. The scale is guessed from the first `sampled` entries."""
    lines, k = np.ascontiguousarray(lines), lines.shape[1]
    first, exact = np.ascontiguousarray(lines[:, :sampled]), shift_to(tier.top_exponent, lines)
    guess = np.minimum(shift_to(tier.top_exponent - SPARE_BITS, first), 127)
    fits = (exact - SPARE_BITS <= guess) & (guess <= exact) & (tier is FP16)
    shift = np.where(fits, guess, exact)
    scaled = np.ldexp(lines, shift[:, None])
    floor = np.where(lines == 0, 0, tier.smallest).astype(np.float32)
    hi = tier.round(np.copysign(np.fmin(np.fmax(abs(scaled), floor), tier.limit), lines))
    lo = tier.round(scaled - hi)

    decides = ~lines.any(axis=1) | ~np.isfinite(lines).all(axis=1)
    lossy = ((lines != 0) & (abs(scaled) < tier.lossy_below)).sum(axis=1)
    large = (abs(scaled) >= tier.large_from).sum(axis=1)
    padding = ((0, 0), (0, -k % (CHUNK_GROUPS * FP16.group_k)))
    return Lines(
        scaled.astype(float),
        *(np.pad(half.astype(float), padding) for half in (hi, lo)),
        shift,
        np.where(decides, -np.inf, lossy),
        abs(scaled).sum(axis=1, dtype=float) / tier.limit,
        np.where(decides, k, large),
        (first.view(np.int32) % 16).any(axis=1) & ~decides,
    )


def truncate(values, beside, bits):
    unit = np.ldexp(1.0, np.frexp(beside)[1] - bits)
    return np.trunc(values / unit) * unit


def tensor_core(total, a, b):
    """A coarse one: eight products at a time, cut to 25 bits of the largest term, then to 24."""
    for start in range(0, a.shape[1], 8):
        products = flushed(a[:, None, start : start + 8] * b[None, :, start : start + 8])
        terms = np.concatenate([total[..., None], products], axis=2)
        total = truncate(terms, abs(terms).max(axis=2, keepdims=True), 25).sum(axis=2)
        total = flushed(truncate(total, total, 24))
    return total


def scaled_sums(rows, cols, order, step_k):
    sums = np.zeros((len(rows.hi), len(cols.hi)), np.float32)
    for k0 in range(0, rows.hi.shape[1], len(order) // 3 * step_k):
        part = np.zeros(sums.shape)
        for step, of_a, of_b in order:
            depth = slice(k0 + step * step_k, k0 + (step + 1) * step_k)
            part = tensor_core(part, getattr(rows, of_a)[:, depth], getattr(cols, of_b)[:, depth])
        sums += part.astype(np.float32)
    return sums


def probes(rows, cols):
    """The term at each row's largest entry."""
    peaks = abs(rows.scaled).argmax(axis=1)
    return abs(rows.scaled).max(axis=1)[:, None] * abs(cols.scaled[:, peaks]).T


def split_product(a, b, path="wgmma", sampled=32, tier=FP16):
    """One tier's result, and the outputs that its guard trusts.

    The kernel leaves out some of these tests where they would not pay, so it trusts no more.
    """
    with np.errstate(all="ignore"):
        k, rows, cols = len(b), pack(a, sampled, tier), pack(b.T, sampled, tier)
        sums = scaled_sums(rows, cols, ORDERS[path], 2 * tier.group_k)
        shifts = np.add.outer(rows.shift, cols.shift)
        lossy = np.fmin.outer(rows.lossy, cols.norm) + np.fmin.outer(rows.norm, cols.lossy)
        places = np.maximum(np.add.outer(rows.large, cols.large) - k, 0)
        trusted = tier.covers(places * tier.large_from**2, 2.0 * k, k)
        trusted |= tier.covers(abs(sums) + np.ldexp(1.0, shifts - 124), lossy, k)
        trusted |= tier.covers(np.maximum(probes(rows, cols), probes(cols, rows).T), lossy, k)
        is_real = np.outer(rows.is_real, cols.is_real)
        sums = (sums.astype(float) * np.where(is_real, 1 + TRUNCATION_BIAS, 1)).astype(np.float32)
        return np.ldexp(sums, -shifts), trusted
