"""What stands in for one of PyTorch's products: it runs our kernel, or leaves the call alone."""

import math
import warnings
from collections.abc import Callable, Container, Hashable
from functools import cache, lru_cache
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor

from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.gpu import cublas, driver
from gemm_ladder.core.gpu.launches import Launches
from gemm_ladder.core.gpu.routes import Route
from gemm_ladder.torch import costs, cuda, shortcut, tally
from gemm_ladder.torch.ahead import compile_ahead
from gemm_ladder.torch.costs import rough_side, wins
from gemm_ladder.torch.shortcut import Sizes
from gemm_ladder.torch.tally import PYTORCH, Reason

JUST_ABOVE = torch._C.DispatchKey.BackendSelect  # a device's key. There we replace nobody's kernel
SCALARS = {torch.float32: {int, float}, torch.complex64: {int, float, complex}}  # by our types
# These may not hold for a call that looks alike.
PASSING = (Reason.NO_MEMORY, Reason.AWKWARD_OUT, Reason.TRANSFORMED)
# A card that is too old, a kernel that does not compile, a library that is missing, no memory.
CANNOT_RUN = (StudyError, RuntimeError, ImportError)

failures: dict[Hashable, str] = {}  # to try again would take seconds a call


def in_place_of(overload: str) -> Callable[..., Tensor | None]:
    """Of a product, perhaps with .out or _ at its end. None has shortcut.cpp replay a new plan."""
    operation, in_place = overload.removesuffix(".out").strip("_"), overload.endswith("_")
    defaults = {"use_gelu": False} if operation == "addmm_activation" else {}
    theirs = attrgetter(overload if "." in overload else f"{overload}.default")(torch.ops.aten)
    pass_on = theirs.redispatch

    def kernel(keys: Any, *operands: Tensor, **options: Any) -> Tensor | None:
        below, (a, b) = keys.remove(JUST_ABOVE), operands[-2:]
        if below.highestPriorityTypeId().name == shortcut.switch.key:
            sizes = _sizes(3 if "bmm" in operation else 2, a.shape, b.shape)
            reason = roughly = _first_sight(a, sizes)
            if not reason:
                with driver.on_card(a.get_device()):
                    outcome = _try(operation, sizes, operands, in_place, **(defaults | options))
                if not isinstance(outcome, str):
                    return outcome
                reason = outcome
            hand_back(operation, a, sizes, reason, bool(roughly))
        return pass_on(below, *operands, **options)

    return kernel


def hand_back(operation: str, like: Tensor, sizes: Sizes, reason: str, roughly: bool) -> None:
    """Counts the call that is running, and sees that others like it do not enter Python."""
    label = operation, like.dtype, like.device, PYTORCH, reason
    if reason not in PASSING:
        shortcut.remember(label, roughly=roughly)
    tally.count(label, sizes)


def reason_for(error: Exception, failed: Hashable) -> str:
    if isinstance(error, torch.OutOfMemoryError):
        return Reason.NO_MEMORY
    return failures.setdefault(failed, say_once(str(error)))


@cache
def say_once(problem: str) -> str:
    warnings.warn(f"gemm_ladder.torch leaves products to PyTorch: {problem}", stacklevel=2)
    return problem


def other_arithmetic(a: Tensor, dtypes: Container[torch.dtype]) -> str:
    """All of PyTorch's own switches for TF32 set this precision."""
    is_tf32 = torch.backends.cuda.matmul.fp32_precision not in ("none", "ieee")
    is_tf32 = is_tf32 or cublas.any_on(cublas.TF32_OVERRIDE)
    return Reason.OTHER_TYPE if a.dtype not in dtypes else Reason.TF32 if is_tf32 else ""


def _sizes(dims: int, a: torch.Size, b: torch.Size) -> Sizes:
    """All are 0 if they do not multiply."""
    fits = len(a) == len(b) == dims and a[-1] == b[-2] and (dims == 2 or a[0] == b[0])
    return (a[0] if dims == 3 else 1, a[-2], b[-1], a[-1]) if fits else (0, 0, 0, 0)


def _first_sight(a: Tensor, sizes: Sizes) -> str:
    """A refusal that needs no planning, and holds for about these sizes too."""
    if (reason := other_arithmetic(a, SCALARS)) or not all(sizes):
        return reason
    try:
        is_small = _is_too_small(a.get_device(), 1 + a.is_complex(), *map(rough_side, sizes))
    except CANNOT_RUN as error:
        return say_once(str(error))
    return Reason.TOO_SMALL if is_small and not cuda.is_capturing() else ""


@lru_cache(4096)
def _is_too_small(device: int, parts: int, batch: int, m: int, n: int, k: int) -> bool:
    card, gemm = cuda.describe(device), StridedGemm.without_gaps(Shape(m, n, k), batch)
    ours = sum(costs.memory_seconds(card, gemm, parts)) + costs.least_gain_seconds(gemm.shape)
    return not wins(ours, costs.cublas_seconds(card, gemm, parts))


def _unless_we_win(route: Route, extra_bytes: int, capturing: bool, gradients: list[bool]) -> str:
    """`extra_bytes` are those that PyTorch's operators read and write again, called from Python."""
    card, parts = route.dispatcher.card.facts, 1 + route.kernel.precision.is_complex
    if (ours := route.dispatcher.seconds(route.kernel, route.gemm)) is None:
        return Reason.NO_GAIN
    ours = max(ours, sum(costs.memory_seconds(card, route.gemm, parts)))
    ours += 2 * extra_bytes / (card.dram_gbps * 1e9)
    if not wins(ours, theirs := costs.cublas_seconds(card, route.gemm, parts)):
        return Reason.NO_GAIN
    # The host's time is added in full, as if the card waited for it.
    may_enter_python = capturing or wins(ours + costs.HOST_SECONDS, theirs)
    if not may_enter_python and (extra_bytes or not shortcut.can_replay(route)):
        return Reason.TOO_SMALL
    compile_ahead(route, *gradients)
    return "" if isinstance(route.plan.start, Launches) or may_enter_python else Reason.TOO_SMALL


def _try(
    operation: str,
    sizes: Sizes,
    operands: tuple[Tensor, ...],
    in_place: bool,
    out: Tensor | None = None,
    alpha: Any = 1,
    beta: Any = 1,
    use_gelu: bool | None = None,  # False is ReLU
) -> Tensor | str | None:
    """The result, or why PyTorch must compute it. A caller's mistake is PyTorch's to report."""
    (a, b), c0 = operands[-2:], operands[0] if len(operands) == 3 else None
    out_place = 0 if in_place else shortcut.MADE if out is None else len(operands)
    out = c0 if in_place else out
    failure = a.dtype, a.device, sizes
    if reason := failures.get(failure) or _unusual(sizes, (a, b, c0, out), alpha, beta):
        return reason
    if c0 is None:
        beta = 0
    elif out is not None and (c0 is out or (c0.is_set_to(out) and not c0.is_conj())):
        c0 = None
    stream = cuda.current_stream(device := a.get_device())
    extra_bytes = sum(each.nbytes for each in (a, b, c0) if each is not None and each.is_conj())
    if use_gelu is not None:
        extra_bytes += a.element_size() * a.shape[0] * b.shape[1]
    try:
        if extra_bytes:
            a, b, c0 = a.resolve_conj(), b.resolve_conj(), c0 if c0 is None else c0.resolve_conj()
        route = cuda.TENSORS.route(cuda.dispatcher(a.dtype, device), stream, a, b, out, c0)
        assert route
        gradients = [torch.is_grad_enabled() and each.requires_grad for each in (a, b)]
        if refusal := _unless_we_win(route, extra_bytes, driver.is_capturing(stream), gradients):
            return refusal
        if out is not None and ("c" in route.copies or route.overlaps(a, b, out, c0)):
            return Reason.AWKWARD_OUT
    except CANNOT_RUN as error:
        return reason_for(error, failure)
    except ValueError:  # the addend does not broadcast
        return Reason.INVALID
    label = operation, a.dtype, a.device, route.kernel.name, Reason.FASTER
    if not extra_bytes and shortcut.can_replay(route):
        places = len(operands) - 2, len(operands) - 1, out_place, out_place if c0 is None else 0
        if shortcut.remember_plan(label, route, device, *places):
            return None
    try:
        result = route.run(stream, a, b, out, c0, alpha + 0.0, beta + 0.0)
    except torch.OutOfMemoryError:
        return Reason.NO_MEMORY
    tally.count(label, sizes)
    if use_gelu is None:
        return result
    # On a card, PyTorch's fused GELU is the approximate one too.
    return torch.ops.aten.gelu_(result, approximate="tanh") if use_gelu else result.relu_()


def _unusual(sizes: Sizes, tensors: tuple[Any, ...], alpha: Any, beta: Any) -> str:
    a, b, _, out = tensors
    if not any(sizes) or len({(x.dtype, x.device) for x in tensors if x is not None}) > 1:
        return Reason.INVALID
    if not {type(alpha), type(beta)} <= SCALARS[a.dtype]:
        return Reason.INVALID
    if any(3e38 <= abs(x) < math.inf for x in (alpha, beta)):  # a float32 cannot hold it
        return Reason.INVALID
    if not (alpha and all(sizes)):
        return Reason.NOTHING_TO_MULTIPLY
    is_awkward = out is not None and (out.shape != (*a.shape[:-1], b.shape[-1]) or out.is_conj())
    return Reason.AWKWARD_OUT if is_awkward else ""
