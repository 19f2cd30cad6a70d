"""Runs a workload's step in each mode, from the same weights on the same data."""

import copy
import gc
import math
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

import torch
from torch import Tensor, nn

import gemm_ladder.torch
from gemm_ladder.core.errors import WrongResultError
from gemm_ladder.study.experiments import training
from gemm_ladder.study.experiments.training import MODES, OURS, PYTORCH
from gemm_ladder.study.measure.benchmark import Columns
from gemm_ladder.study.training import models, programs
from gemm_ladder.study.training.models import Batch, Workload
from gemm_ladder.study.training.modes import GEMMS_ONLY, Call, in_mode, time_in_turns
from gemm_ladder.torch import tally

DEVICE = "cuda"
LEARNING_RATE = 3e-4
LOSS_STEPS = 200
REFERENCE_PARTS = 8  # of a training batch, so that float64 needs no more memory than a step
# A ReLU that rounding tips over moves the error by chance, so only a gross one counts as wrong.
MOST_ERROR_FACTOR = 10

SIZE = 32  # of a small product: the card waits for the host, and hides none of its time
MATRIX, STACK = (SIZE, SIZE), (4, SIZE, SIZE)
SMALL_OPERANDS = {
    "mm": (MATRIX, MATRIX),
    "addmm": ((SIZE,), MATRIX, MATRIX),
    "bmm": (STACK, STACK),
    "baddbmm": (STACK, STACK, STACK),
}

Log = Callable[[str], None]


def get_ready(log: Log) -> None:
    """Compiles for a layer's three layouts one by one, so that the job does not seem to hang."""
    x = torch.randn(2048, 2048, device=DEVICE)
    for a, b in ((x, x.T), (x, x), (x.T, x)):
        with in_mode(OURS):
            torch.mm(a, b)
        log("")


def measure(name: str, seconds: float, log: Log) -> list[Columns]:
    """The rows of one part of an experiment."""
    if name == training.LOSS_CURVES:
        return loss_curves(models.LOSS_TASK)
    if name == training.SMALL_PRODUCTS:
        return [row for each in SMALL_OPERANDS for row in small_product(each, seconds, log)]
    if name in models.WORKLOADS:
        return compare(models.WORKLOADS[name], seconds / 2, log, training.Training.error_column)
    return compare(programs.WORKLOADS[name], seconds / 2, log, training.ProgramStep.error_column)


def compare(workload: Workload, seconds: float, log: Log, error_column: str) -> list[Columns]:
    """A row for each mode. Each is timed for about so many seconds."""
    model, batch = _made(workload)
    errors = _checked_errors(workload, model, batch, log)
    gc.collect()  # or an earlier model's weights could count in the peak
    step = partial(_stepper(workload, model), batch)
    steps, columns = dict[str, Call](), dict[str, Columns]()
    side = torch.cuda.Stream() if workload.in_a_graph else None  # as capturing asks
    torch.cuda.synchronize()
    for mode, error in errors.items():
        with in_mode(mode), torch.cuda.stream(side):
            step()  # the second, after that of the check
            torch.cuda.reset_peak_memory_stats()
            tally.reset_counts()
            graph = torch.cuda.CUDAGraph() if side else None
            with torch.cuda.graph(graph, stream=side) if graph else nullcontext():
                step()
        steps[mode] = graph.replay if graph else step
        columns[mode] = {error_column: error, "peak_bytes": torch.cuda.max_memory_allocated()}
        columns[mode] |= _what_we_ran(log) if mode == OURS else {}
    timed = time_in_turns(steps, seconds, log)
    columns[OURS]["vs_baseline_gemms_only"] = timed.get(GEMMS_ONLY, timed[OURS])["vs_baseline"]
    return [columns[mode] | timed[mode] for mode in MODES]


def loss_curves(workload: Workload) -> list[Columns]:
    """A row for each mode and step. Every step has a new batch."""

    def losses(mode: str, dtype: torch.dtype = torch.float32) -> list[float]:
        step, found = _stepper(workload, _made(workload)[0].to(dtype)), []
        with in_mode(mode):
            for _ in range(LOSS_STEPS):
                with torch.device(DEVICE):
                    batch = workload.batch()
                found.append(step(_widened(batch, dtype)))
        if not (curve := torch.stack(found)).isfinite().all():
            raise WrongResultError("a loss is not finite")
        return list(curve.tolist())

    exact = losses(PYTORCH, torch.float64)
    return [
        {"mode": mode, "step": step, "loss": loss, "from_float64": abs(loss / right - 1)}
        for mode in MODES
        for step, (loss, right) in enumerate(zip(losses(mode), exact, strict=True), start=1)
    ]


def small_product(operation: str, seconds: float, log: Log) -> list[Columns]:
    """One that `enable()` hands back, so that all it can do is add to the host's time."""
    log(operation)
    torch.manual_seed(0)
    operands = (torch.randn(shape, device=DEVICE) for shape in SMALL_OPERANDS[operation])
    call = partial(getattr(torch, operation), *operands)
    with in_mode(PYTORCH):
        right = call()
    tally.reset_counts()
    with in_mode(OURS):
        found = [call(), call()]  # the first is judged, and the second takes the shortcut
    if gemm_ladder.torch.summary()["ran_by"].tolist() != [PYTORCH]:
        raise WrongResultError(f"a small {operation} was not handed back")
    if not all(torch.equal(each, right) for each in found):
        raise WrongResultError(f"a small {operation} did not give PyTorch's bits")
    timed = time_in_turns({PYTORCH: call, OURS: call}, seconds, log)
    return [{"operation": operation, "mode": mode, "size": SIZE} | timed[mode] for mode in timed]


def _made(workload: Workload) -> tuple[nn.Module, Batch]:
    torch.manual_seed(0)
    with torch.device(DEVICE):
        return workload.model().train(workload.trains), workload.batch()


def _widened(batch: Batch, dtype: torch.dtype) -> Batch:
    return tuple(
        x if x.dtype is torch.int64 else x.to(torch.promote_types(x.dtype, dtype)) for x in batch
    )


def _in_float64(model: nn.Module) -> nn.Module:
    exact = copy.deepcopy(model).double()
    for name, norm in list(exact.named_modules()):
        if type(norm).__name__ == "LlamaRMSNorm":  # which rounds to FP32 whatever it is given
            exact.set_submodule(name, wide := nn.RMSNorm(norm.weight.shape, norm.variance_epsilon))
            wide.weight = norm.weight
    return exact


def _result(workload: Workload, model: nn.Module, batch: Batch, parts: int = 1) -> list[Tensor]:
    """The weights' gradients in training, and else the output."""
    if not workload.trains:
        return [_stepper(workload, model)(batch)]
    for part in zip(*(each.chunk(parts) for each in batch), strict=True):
        (workload.run(model, *part) * (len(part[0]) / len(batch[0]))).backward()
    gradients = [weights.grad for weights in model.parameters() if weights.grad is not None]
    model.zero_grad()
    return gradients


def _checked_errors(workload: Workload, model: nn.Module, batch: Batch, log: Log) -> Columns:
    """By mode: of the whole result as one vector, relative to float64's, before any step."""
    exact = _result(workload, _in_float64(model), _widened(batch, torch.float64), REFERENCE_PARTS)
    size, errors = math.hypot(*(each.norm().item() for each in exact)), {}
    tally.reset_counts()
    for mode in (*MODES, GEMMS_ONLY):
        if mode == GEMMS_ONLY and "attention" not in _what_we_ran(lambda _: None)["ran"].split():
            break
        with in_mode(mode):
            pairs = zip(_result(workload, model, batch), exact, strict=True)
        error = errors[mode] = math.hypot(*((x - right).norm().item() for x, right in pairs)) / size
        log(f"{mode}, error: {error:.2e}")
        if mode in (OURS, GEMMS_ONLY) and not error <= MOST_ERROR_FACTOR * errors[PYTORCH]:
            raise WrongResultError(f"our error is {error:.1e}, and PyTorch's {errors[PYTORCH]:.1e}")
    return errors


def _what_we_ran(log: Log) -> Columns:
    log((seen := gemm_ladder.torch.summary()).to_string())
    is_ours, is_gemm = seen["ran_by"] != PYTORCH, seen["operation"] != "attention"
    work = seen[["batch", "m", "n", "k", "calls"]].astype(float).prod(axis=1) * is_gemm
    kernels = " ".join(seen["ran_by"][is_ours].unique())
    return {"share_taken": work[is_ours].sum() / work.sum(), "ran": kernels}


def _stepper(workload: Workload, model: nn.Module) -> Callable[[Batch], Tensor]:
    if not workload.trains:
        return lambda batch: torch.no_grad()(workload.run)(model, *batch)
    weights = [each for each in model.parameters() if each.requires_grad]
    adam = torch.optim.AdamW(weights, LEARNING_RATE, fused=True, capturable=workload.in_a_graph)

    def step(batch: Batch) -> Tensor:
        loss = workload.run(model, *batch)
        loss.backward()
        adam.step()
        adam.zero_grad()
        return loss.detach()

    return step
