"""Trains a model in each mode, from the same weights on the same data."""

import copy
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

import gemm_ladder.torch
from gemm_ladder.core.errors import MissingToolError
from gemm_ladder.study.experiments.training import MODES, OURS, PYTORCH
from gemm_ladder.study.measure.benchmark import Columns
from gemm_ladder.study.training.models import Batch, Workload
from gemm_ladder.study.training.modes import Call, in_mode, time_in_turns
from gemm_ladder.torch import tally

DEVICE = "cuda"
LEARNING_RATE = 3e-4
WARM_UP_STEPS = 2
LOSS_STEPS = 200
REFERENCE_PARTS = 8  # of a batch, so that float64 needs no more memory than a step


def open_card(log: Callable[[str], None]) -> None:
    """Compiles for a layer's three layouts one by one, so that the job does not seem to hang."""
    if not torch.cuda.is_available():
        raise MissingToolError(f"PyTorch {torch.__version__} cannot use the card")
    x = torch.randn(2048, 2048, device=DEVICE)
    for a, b in ((x, x.T), (x, x), (x.T, x)):
        with in_mode(OURS):
            torch.mm(a, b)
        log("")


def compare(workload: Workload, seconds: float, log: Callable[[str], None]) -> dict[str, Columns]:
    """By mode. Each is timed for about so many seconds."""
    model, batch = _made(workload)
    columns = {mode: {"gradient_error": error} for mode, error in _gradient_errors(model, batch)}
    log(f"gradient errors: {columns}")
    step, steps = _stepper(model, workload.in_a_graph), {}
    side = torch.cuda.Stream() if workload.in_a_graph else None  # as capturing asks
    torch.cuda.synchronize()
    for mode in MODES:
        with in_mode(mode), torch.cuda.stream(side):
            for _ in range(WARM_UP_STEPS):
                step(batch)
            torch.cuda.reset_peak_memory_stats()
            tally.reset_counts()
            steps[mode] = _captured(step, batch, side) if side else _eager(step, batch)
        columns[mode] |= {"peak_bytes": torch.cuda.max_memory_allocated()}
        if mode == OURS:
            seen = gemm_ladder.torch.summary()
            log(seen.to_string())
            work = seen[["batch", "m", "n", "k", "calls"]].astype(float).prod(axis=1)
            columns[mode] |= {"share_taken": work[seen["ran_by"] != PYTORCH].sum() / work.sum()}
    timed = time_in_turns(steps, seconds, log)
    return {mode: columns[mode] | timed[mode] for mode in MODES}


def losses(workload: Workload, mode: str, dtype: Any = torch.float32) -> list[float]:
    """Every step has a new batch."""
    model, _ = _made(workload)
    step, found = _stepper(model.to(dtype)), []
    with in_mode(mode):
        for _ in range(LOSS_STEPS):
            with torch.device(DEVICE):
                batch = workload.batch()
            found.append(step(_as(dtype, batch)))
    return list(torch.stack(found).tolist())


def _made(workload: Workload) -> tuple[nn.Module, Batch]:
    torch.manual_seed(0)
    with torch.device(DEVICE):
        return workload.model(), workload.batch()


def _as(dtype: Any, batch: Batch) -> Batch:
    inputs, targets = (each.to(dtype) if each.is_floating_point() else each for each in batch)
    return inputs, targets


def _gradient_errors(model: nn.Module, batch: Batch) -> list[tuple[str, float]]:
    """Of all the weights' gradients as one vector, relative to float64's, before any step."""
    exact = copy.deepcopy(model).double()
    parts = (each.chunk(REFERENCE_PARTS) for each in _as(torch.float64, batch))
    for inputs, targets in zip(*parts, strict=True):
        (exact(inputs, targets) * (len(inputs) / len(batch[0]))).backward()
    reference = _gradients(exact)
    del exact
    errors = []
    for mode in MODES:
        with in_mode(mode):
            model(*batch).backward()
        pairs = zip(_gradients(model), reference, strict=True)
        distance = math.hypot(*((found - right).norm().item() for found, right in pairs))
        errors.append((mode, distance / math.hypot(*(each.norm().item() for each in reference))))
        model.zero_grad()
    return errors


def _gradients(model: nn.Module) -> list[Tensor]:
    return [weights.grad for weights in model.parameters() if weights.grad is not None]


def _stepper(model: nn.Module, capturable: bool = False) -> Callable[[Batch], Tensor]:
    optimizer = torch.optim.AdamW(
        model.parameters(), LEARNING_RATE, fused=True, capturable=capturable
    )

    def step(batch: Batch) -> Tensor:
        loss = model(*batch)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    return step


def _eager(step: Callable[[Batch], Tensor], batch: Batch) -> Call:
    step(batch)
    return lambda: step(batch)


def _captured(step: Callable[[Batch], Tensor], batch: Batch, stream: Any) -> Call:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        step(batch)
    replay: Call = graph.replay
    return replay
