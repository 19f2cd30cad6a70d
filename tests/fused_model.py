"""fused_split's arithmetic and guard in NumPy, as docs/ladders.md derives them.

The thresholds are read from the kernel's own source, so that changing one there is tested here.
"""

import re
from typing import NamedTuple

import ml_dtypes
import numpy as np
from split_model import truncate
from studies import REPOSITORY

from gemm_ladder.core.describe.kernels import load_kernels

SOURCE = "".join(load_kernels(REPOSITORY)["fused_split"].sources.values())


def constant(name, within=""):
    pattern = rf"\b{name} = (?:tier == 0 \? )?(-?\w[\w.-]*?)f?[;, ]"
    text = re.search(pattern, SOURCE[SOURCE.index(within) :])[1]
    return float.fromhex(text) if text.startswith("0x") else int(text)


class Tier(NamedTuple):
    half: type
    parts: int
    top_exponent: int
    least_shift: int
    most_shift: int
    entry_loss: float

    def shift_for(self, tops, spare_bits=0):
        shifts = self.top_exponent - spare_bits + 127 - (tops.view(np.int32) >> 23)
        return np.clip(shifts, self.least_shift, self.most_shift)

    def split(self, x):
        largest, parts = float(ml_dtypes.finfo(self.half).max), []
        for last in [False] * (self.parts - 1) + [True]:
            parts.append((x if last else x.clip(-largest, largest)).astype(self.half).astype("f4"))
            x = x - parts[-1]
        return [part.astype(float) for part in parts]


FP16, BF16 = (
    Tier(half, *(constant(field, f"struct Tiers<{number}>") for field in Tier._fields[1:]))
    for number, half in enumerate((np.float16, ml_dtypes.bfloat16))
)
CHUNK_K, SAFE_FALL = constant("chunk_k"), constant("safe_fall")
TINY_BELOW, TINY_LOSS = constant("tiny_below"), constant("tiny_loss")


def tensor_core(total, a, b):
    """Eight products at a time, cut to 25 bits of the largest term, and their sum to a float."""
    for start in range(0, a.shape[1], 8):
        products = a[:, None, start : start + 8] * b[None, :, start : start + 8]
        terms = np.concatenate([total[..., None], products], axis=2)
        total = truncate(terms, abs(terms).max(axis=2, keepdims=True), 25).sum(axis=2)
        total = truncate(total, np.maximum(abs(total), 2.0**-126), 24).astype("f4").astype(float)
    return total


def chunk_sums(tier, a, b):
    a_parts, b_parts, total = tier.split(a), tier.split(b), np.zeros((len(a), len(b)))
    for smallness in reversed(range(tier.parts)):
        for i in range(smallness + 1):
            total = tensor_core(total, a_parts[i], b_parts[smallness - i])
    return total


def loss_of(tier, lines, shifts, k):
    """The kernel counts those of a row of A sixteen at a time, so it trusts no more."""
    lossy_below = np.ldexp(2**27 / np.clip(k, 32, 2**16) * tier.entry_loss, -shifts)
    lossy = (lines != 0) & (abs(lines) < lossy_below[:, None])
    return np.ldexp(lossy.sum(axis=1) * (shifts < tier.most_shift), -shifts)


def fused_product(a, b, tier=FP16):
    """One tier's result, and the outputs that its guard trusts."""
    k, cols = len(b), np.ascontiguousarray(b.T)
    sums = np.zeros((len(a), len(cols)), np.float32)
    row_loss, col_loss = np.zeros(len(a)), np.zeros(len(cols))
    col_shift, first_shift = np.full(len(cols), tier.most_shift), np.full(len(cols), np.nan)
    with np.errstate(all="ignore"):
        for start in range(0, k, CHUNK_K):
            of_a, of_b = a[:, start : start + CHUNK_K], cols[:, start : start + CHUNK_K]
            row_tops, col_tops = abs(of_a).max(axis=1), abs(of_b).max(axis=1)

            row_shift = tier.shift_for(row_tops)
            row_loss += loss_of(tier, of_a, row_shift, k)
            row_loss += TINY_LOSS * ((tier is FP16) & (row_tops > 0) & (row_tops < TINY_BELOW))

            before, falls = col_shift, tier.shift_for(col_tops) < col_shift
            col_shift = np.where(falls, tier.shift_for(col_tops, 1), before)
            is_deep = falls & (col_shift < first_shift - SAFE_FALL)
            col_loss += loss_of(tier, of_b, col_shift, k) + np.ldexp(CHUNK_K * is_deep, -col_shift)
            first_shift = np.where(np.isnan(first_shift) & (col_tops != 0), col_shift, first_shift)
            sums = np.ldexp(sums, np.maximum(col_shift - before, -126))

            scaled = np.ldexp(of_a, row_shift[:, None]), np.ldexp(of_b, col_shift[:, None])
            given_back = np.where(row_tops.view(np.int32) % 4, 1 + 2.0**-23, 1)
            factors = np.ldexp(given_back, -row_shift)[:, None]
            sums = (sums + chunk_sums(tier, *scaled) * factors).astype(np.float32)

        c = np.ldexp(sums, -col_shift)
        row_tops, col_tops = (abs(lines).max(axis=1).astype(float) for lines in (a, cols))
        error = tier.entry_loss * (np.outer(row_loss, col_tops) + np.outer(row_tops, col_loss))
        tops = np.maximum.outer(row_tops, col_tops)
        trusted = np.isfinite(c) & (error <= k * 2.0**-25 * (abs(c) + 2.0**-125))
        return c, trusted | np.isinf(c) & np.isinf(tops) | np.isnan(c) & np.isnan(tops)
