"""Puts PyTorch in each mode, and times the modes in turns."""

import math
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

import torch

import gemm_ladder.torch
from gemm_ladder.study.experiments.training import OURS, PYTORCH, TF32
from gemm_ladder.study.measure.benchmark import Columns
from gemm_ladder.torch import shortcut

GEMMS_ONLY = "gemms_only"  # ours, with attention left to PyTorch. It has a column, and no row
ROUNDS = 3  # in each, every mode has a turn
# A call that the host bounds can vary by a third. It gets more rounds, unless its turns agree.
MOST_ROUNDS, AGREEMENT = 9, 1.1

Call = Callable[[], Any]


@contextmanager
def in_mode(mode: str) -> Iterator[None]:
    # Left alone, convolutions would use TF32 in every mode.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = mode == TF32
    is_ours = mode in (OURS, GEMMS_ONLY)
    with gemm_ladder.torch.enabled(attention=mode == OURS) if is_ours else nullcontext():
        shortcut.wait()  # with an empty cache it is still being built
        yield


def time_in_turns(
    calls: Mapping[str, Call], seconds: float, log: Callable[[str], None]
) -> dict[str, Columns]:
    """By mode. Each is timed for about so many seconds."""
    # Turns of equal length, so that tensor cores meet the power limit as they would in training.
    counts = {m: math.ceil(seconds / ROUNDS / _seconds(m, call, 1)) for m, call in calls.items()}
    turns: dict[str, list[float]] = {mode: [] for mode in calls}
    for done in range(1, MOST_ROUNDS + 1):
        for mode, call in calls.items():
            turns[mode].append(_seconds(mode, call, counts[mode]))
        if done >= ROUNDS and all(max(each) <= AGREEMENT * min(each) for each in turns.values()):
            break
    for mode, samples in turns.items():
        times = " ".join(f"{each * 1e6:.5g}" for each in samples)
        log(f"{mode}, us a call in turns of {counts[mode]}: {times}")
    return {
        mode: {
            "seconds": statistics.median(samples),
            "vs_baseline": statistics.median(turns[PYTORCH]) / statistics.median(samples),
            "seconds_low": min(samples),
            "seconds_high": max(samples),
        }
        for mode, samples in turns.items()
    }


def _seconds(mode: str, call: Call, count: int) -> float:
    """By the host's clock, which a user waits on."""
    with in_mode(mode):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(count):
            call()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / count
