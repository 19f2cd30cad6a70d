"""Checks a case of the attention experiment, and then times it in turns with PyTorch's backends."""

import statistics
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from gemm_ladder.study.check.attention import Inputs, compile_ahead, hard_inputs, judge
from gemm_ladder.study.check.comparison import WrongResultError
from gemm_ladder.study.experiments.attention import CASES, Case
from gemm_ladder.study.measure.isolate import Send
from gemm_ladder.torch import attention

DEVICE = "cuda"
TURNS, CALLS_IN_A_TURN = 7, 2
GATE_CYCLES = 12_000_000  # for which the card waits, so that it finds a turn's launches queued


def inputs_of(case: Case) -> Inputs:
    """Laid out as a model's projections leave them."""
    generator = torch.Generator(DEVICE).manual_seed(0)
    normal = partial(torch.randn, device=DEVICE, generator=generator)
    q, k, v, grad = (
        normal(case.batch, case.length, heads, case.head_size).transpose(1, 2)
        for heads in (case.heads, case.kv_heads, case.kv_heads, case.heads)
    )
    bias = normal(1, case.heads, case.length, case.length) if case.mask == "bias" else None
    return Inputs(q, k, v, grad, bias, case.mask == "causal")


def get_ready(log: Send) -> None:
    compile_ahead(attention, map(inputs_of, CASES.values()))


def measure(name: str, _: float, log: Send) -> list[dict[str, Any]]:
    """The columns for each direction. The hard inputs are smaller, but run the same code."""
    case, rows = CASES[name], []
    small = case._replace(batch=min(case.batch, 16), length=256 + case.length % 16)
    inputs = inputs_of(case)
    for what, each in (*hard_inputs(inputs_of(small)), ("the case itself", inputs)):
        verdict = judge(attention, each)
        if verdict.faults:
            raise WrongResultError(f"on {what}, {verdict.faults[0]}")

    backends = {"math": _by(SDPBackend.MATH)}
    if case.heads == case.kv_heads:  # in FP32, nothing else takes grouped heads
        backends["efficient"] = _by(SDPBackend.EFFICIENT_ATTENTION)
    errors_of = cache(lambda backend: judge(backends[backend], inputs).errors)
    for run, results in ((inputs.output, 1), (inputs.results, None)):
        calls = {name: partial(run, each) for name, each in (backends | {"": attention}).items()}
        turns = [[_seconds(call) for call in calls.values()] for _ in range(TURNS)]
        *theirs, ours = map(statistics.median, zip(*turns, strict=True))
        best, name = min(zip(theirs, backends, strict=True))
        columns = {
            "seconds": ours,
            "vs_baseline": best / ours,
            "baseline": name,
            "baseline_seconds": best,
            "rel_error": max(verdict.errors[:results]),
            "baseline_rel_error": max(errors_of(name)[:results]),
        }
        log(str(columns))
        rows.append(columns)
    return rows


def _by(backend: SDPBackend) -> Callable[..., Tensor]:
    def attend(*tensors: Tensor, **options: Any) -> Tensor:
        with sdpa_kernel(backend):
            return scaled_dot_product_attention(*tensors, **options)

    return attend


def _seconds(call: Callable[[], Any]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(GATE_CYCLES)
    start.record()
    for _ in range(CALLS_IN_A_TURN):
        call()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end) / 1e3 / CALLS_IN_A_TURN)
