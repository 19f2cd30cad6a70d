"""The training experiment: each model's step, the loss on a small task, and small products."""

import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from gemm_ladder.study.check.comparison import WrongResultError
from gemm_ladder.study.experiments.training import (
    MODES,
    OURS,
    PYTORCH,
    HandedBack,
    Training,
    TrainingLoss,
)
from gemm_ladder.study.gpu.interface import Device
from gemm_ladder.study.jobs.context import DeviceContext
from gemm_ladder.study.measure.benchmark import Columns
from gemm_ladder.study.measure.isolate import NoTimeError, Send
from gemm_ladder.study.plan.params import TrainParams
from gemm_ladder.study.results.rows import Row

MODELS = ("gpt2", "llama", "mlp", "small_mlp", "small_mlp_graph")
LOSS, SMALL_PRODUCTS = "the loss curves", "the small products"
TABLES: dict[str, type[Row]] = {LOSS: TrainingLoss, SMALL_PRODUCTS: HandedBack}
# A ReLU that rounding tips over moves the error by chance, so only a gross one counts as wrong.
MOST_ERROR_FACTOR = 10


def main(params: TrainParams, started: str, output: str, log: str) -> None:
    context = DeviceContext(params, started, log)
    rows: list[Row] = []
    notices, pending = [], [*MODELS, *TABLES]

    def stamp(failure: NoTimeError | None = None) -> dict[str, Any]:
        return context.stamp(failure) | {"pytorch": params.pytorch}

    if not params.pytorch:
        notices.append("No model was trained, because PyTorch is not installed: pip install torch")
    while params.pytorch and pending:
        has_begun = False
        try:
            for found in context.isolated(partial(_train, list(pending), params)):
                has_begun = True
                if found:
                    name, cells = pending.pop(0), stamp()
                    rows += [TABLES.get(name, Training)(**c | cells) for c in found]
                    notices += [_outcome(name, rows[-len(MODES) :])] if name in MODELS else []
        except NoTimeError as failure:
            if not has_begun:
                notices.append(f"No more models were trained ({failure.status}): {failure.detail}.")
                break
            name = pending.pop(0)
            notices.append(f"Training failed for {name} ({failure.status}): {failure.detail}.")
            if name in MODELS:
                rows += [Training(model=name, mode=mode, **stamp(failure)) for mode in MODES]
    context.staged(rows=rows, notices=["\n".join(notices)]).write(Path(output))


def _train(names: list[str], params: TrainParams, device: Device, send: Send) -> None:
    """Sends an empty list once PyTorch has the card, and then the rows of each name."""
    import torch

    from gemm_ladder.study.training import models, small_products, steps

    seconds = params.method.sample_seconds
    steps.open_card(send)
    send([])
    for name in names:
        send(name)
        print(f"Training: {name}", file=sys.stderr, flush=True)
        try:
            if name == LOSS:
                exact = steps.losses(models.LOSS_TASK, PYTORCH, torch.float64)
                send(_curves({mode: steps.losses(models.LOSS_TASK, mode) for mode in MODES}, exact))
            elif name == SMALL_PRODUCTS:
                send(list(small_products.compare(steps.DEVICE, seconds, send)))
            else:
                found = steps.compare(models.WORKLOADS[name], seconds, send)
                _check(found)
                send([{"model": name, "mode": mode} | found[mode] for mode in MODES])
        except torch.OutOfMemoryError:
            raise MemoryError from None


def _check(found: Mapping[str, Columns]) -> None:
    ours, theirs = (found[mode]["gradient_error"] for mode in (OURS, PYTORCH))
    if not ours <= MOST_ERROR_FACTOR * theirs:
        raise WrongResultError(f"our gradient's error is {ours:.1e}, and PyTorch's {theirs:.1e}")


def _curves(curves: Mapping[str, list[float]], exact: list[float]) -> list[Columns]:
    if not all(loss < float("inf") for curve in curves.values() for loss in curve):
        raise WrongResultError("a loss is not finite")
    return [
        {"mode": mode, "step": step, "loss": loss, "from_float64": abs(loss / right - 1)}
        for mode, curve in curves.items()
        for step, (loss, right) in enumerate(zip(curve, exact, strict=True), start=1)
    ]


def _outcome(model: str, rows: list[Any]) -> str:
    times = (f"{row.mode} {row.seconds * 1e3:.3g} ms ({row.vs_baseline:.2f} x)" for row in rows)
    return f"A step of {model}: {', '.join(times)}."
