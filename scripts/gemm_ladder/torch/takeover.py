"""What stands in for one of PyTorch's products: it runs our kernel, or leaves the call alone."""

import math
import os
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.gpu import driver
from gemm_ladder.core.gpu.routes import Route, find_route
from gemm_ladder.torch import costs, cuda, shortcut, tally
from gemm_ladder.torch.ahead import compile_ahead
from gemm_ladder.torch.costs import rough_side, wins
from gemm_ladder.torch.tally import PYTORCH, Product, Reason

# kernel(*operands, **options), as PyTorch's dispatcher calls it.
Kernel = Callable[..., Tensor]

SCALARS = {torch.float32: (int, float), torch.complex64: (int, float, complex)}  # by our types
TRUE_FP32 = ("none", "ieee")
TOO_SMALL = Reason.TOO_SMALL  # which does not hold in a graph
PASSING = (Reason.NO_MEMORY, Reason.AWKWARD_OUT)  # these may not hold for a call that looks alike
# A card that is too old, a kernel that does not compile, a library that is missing.
CANNOT_RUN = (StudyError, RuntimeError, ImportError)


def in_place_of(overload: str) -> Callable[[tuple[Tensor, ...], dict[str, Any]], Tensor | None]:
    """Of a product, perhaps with .out or _ at its end. None is PyTorch's turn."""
    operation, in_place = overload.removesuffix(".out").strip("_"), overload.endswith("_")
    defaults = {"use_gelu": False} if operation == "addmm_activation" else {}

    def ours(operands: tuple[Tensor, ...], options: dict[str, Any]) -> Tensor | None:
        a, b = operands[-2], operands[-1]
        key = (operation, a.shape, b.shape, a.dtype, device := a.get_device())
        product = tally.products.get(key) or tally.remember(key, _first_sight(operation, a, b))
        reason = product.refusal
        if not reason or (reason is TOO_SMALL and cuda.is_capturing()):
            outcome = _try(product, device, operands, in_place, **(defaults | options))
            if not isinstance(outcome, str):
                return outcome
            reason = outcome
        if reason not in PASSING:
            roughly = reason is Reason.TF32 or reason is product.rough_refusal
            shortcut.remember(product.counter(PYTORCH, reason), roughly=roughly)
        product.handed_back[reason] += 1
        return None

    return ours


def _precision() -> str:
    """All TF32 switches set it."""
    return str(torch.backends.cuda.matmul.fp32_precision)


@cache
def say_once(problem: str) -> str:
    warnings.warn(f"gemm_ladder.torch leaves products to PyTorch: {problem}", stacklevel=2)
    return problem


def _first_sight(operation: str, a: Tensor, b: Tensor) -> Product:
    fits = a.dim() == b.dim() == (3 if "bmm" in operation else 2)
    fits = fits and a.shape[:-2] == b.shape[:-2] and a.shape[-1] == b.shape[-2]
    shape = Shape(a.shape[-2], b.shape[-1], a.shape[-1]) if fits else Shape(0, 0, 0)
    gemm = StridedGemm.without_gaps(shape, a.shape[:-2].numel())
    product = Product((operation, str(a.dtype).removeprefix("torch."), str(a.device)), gemm)
    try:
        rough = StridedGemm.without_gaps(Shape(*map(rough_side, shape)), rough_side(gemm.batch))
        product.rough_refusal = _refusal(a, rough) if fits else ""
        product.refusal = (product.rough_refusal or _refusal(a, gemm)) if fits else Reason.INVALID
    except CANNOT_RUN as error:
        product.refusal = say_once(str(error))
    return product


def _refusal(a: Tensor, gemm: StridedGemm) -> str:
    """One that is plain without loading our kernels, or planning."""
    if a.dtype not in SCALARS:
        return Reason.OTHER_TYPE
    if os.environ.get("NVIDIA_TF32_OVERRIDE", "0") != "0":
        return Reason.TF32
    if not gemm.batch * gemm.shape.flops:
        return Reason.NOTHING_TO_MULTIPLY
    card, parts = cuda.describe(a.get_device()), 1 + a.is_complex()
    theirs = costs.cublas_seconds(card, gemm, parts)
    ours = costs.least_seconds(card, gemm, parts) + costs.planning_seconds(gemm)
    return "" if wins(ours, theirs, False, costs.REPLAY_SECONDS) else TOO_SMALL


def _unless_we_win(route: Route, extra_bytes: int, capturing: bool, gradients: list[bool]) -> str:
    """`extra_bytes` are those that PyTorch's operators read and write again, called from Python."""
    card, parts = route.dispatcher.card.facts, 1 + route.kernel.precision.is_complex
    if (ours := route.dispatcher.seconds(route.kernel, route.gemm)) is None:
        return Reason.NO_GAIN
    ours = max(ours, costs.least_seconds(card, route.gemm, parts))
    ours += 2 * extra_bytes / (card.dram_gbps * 1e9)
    theirs = costs.cublas_seconds(card, route.gemm, parts)
    if not wins(ours, theirs, True):
        return Reason.NO_GAIN
    if not wins(ours, theirs, capturing, costs.REPLAY_SECONDS):
        return TOO_SMALL
    compile_ahead(route, *gradients)
    is_replayed = shortcut.can_replay(route) and not extra_bytes  # it compiles
    return "" if is_replayed or wins(ours, theirs, capturing) else TOO_SMALL


def _try(
    product: Product,
    device: int,
    operands: tuple[Tensor, ...],
    in_place: bool,
    out: Tensor | None = None,
    alpha: Any = 1,
    beta: Any = 1,
    use_gelu: bool | None = None,  # False is ReLU
) -> Tensor | str:
    """The result, or why PyTorch must compute it. A caller's mistake is PyTorch's to report."""
    if not driver.is_current(device):
        with driver.on_card(device):
            return _try(product, device, operands, in_place, out, alpha, beta, use_gelu)
    c0, a, b = (None, *operands)[-3:]
    assert a is not None and b is not None
    out_place = 0 if in_place else shortcut.MADE if out is None else len(operands)
    out = c0 if in_place else out
    if reason := _unusual(a, b, c0, out, alpha, beta):
        return reason
    if c0 is None:
        beta = 0
    elif out is not None and (c0 is out or (c0.is_set_to(out) and not c0.is_conj())):
        c0 = None
    stream = cuda.current_stream(device)
    extra_bytes = sum(each.nbytes for each in (a, b, c0) if each is not None and each.is_conj())
    if use_gelu is not None:
        extra_bytes += a.element_size() * a.shape[0] * b.shape[1]
    try:
        if extra_bytes:
            a, b, c0 = a.resolve_conj(), b.resolve_conj(), c0 if c0 is None else c0.resolve_conj()
        dispatcher = product.dispatcher = product.dispatcher or cuda.dispatcher(a.dtype, device)
        route = find_route(cuda.TENSORS, dispatcher, stream, a, b, out, c0)
        assert route
        gradients = [torch.is_grad_enabled() and each.requires_grad for each in (a, b)]
        if refusal := _unless_we_win(route, extra_bytes, driver.is_capturing(stream), gradients):
            return refusal
        if out is not None and ("c" in route.copies or route.overlaps(a, b, out, c0)):
            return Reason.AWKWARD_OUT
    except torch.OutOfMemoryError:
        return Reason.NO_MEMORY
    except CANNOT_RUN as error:
        product.refusal = say_once(str(error))
        return product.refusal
    except ValueError:  # the addend does not broadcast
        return Reason.INVALID
    try:
        result = route.run(stream, a, b, out, c0, alpha + 0.0, beta + 0.0)
    except torch.OutOfMemoryError:
        return Reason.NO_MEMORY
    name = route.kernel.name
    product.taken[name] += 1
    if use_gelu is not None:  # on a card, PyTorch's fused GELU is the approximate one too
        return torch.ops.aten.gelu_(result, approximate="tanh") if use_gelu else result.relu_()
    if not extra_bytes and shortcut.can_replay(route) and name not in dispatcher.untested:
        places = len(operands) - 2, len(operands) - 1, out_place, out_place if c0 is None else 0
        plan = shortcut.words_of(route, device, *places)
        shortcut.remember(product.counter(name, Reason.FASTER), plan)
    return result


def _unusual(a: Tensor, b: Tensor, c0: Tensor | None, out: Tensor | None, *scalars: Any) -> str:
    if _precision() not in TRUE_FP32:
        return Reason.TF32
    if any(x is not None and (x.dtype != a.dtype or x.device != a.device) for x in (b, c0, out)):
        return Reason.INVALID
    if not all(type(x) in SCALARS[a.dtype] and _fits(x.real) and _fits(x.imag) for x in scalars):
        return Reason.INVALID
    if not scalars[0]:
        return Reason.NOTHING_TO_MULTIPLY
    is_awkward = out is not None and (out.shape != (*a.shape[:-1], b.shape[-1]) or out.is_conj())
    return Reason.AWKWARD_OUT if is_awkward else ""


def _fits(number: float) -> bool:
    """In a float32, once it is rounded."""
    return abs(number) < 3e38 or not math.isfinite(number)
