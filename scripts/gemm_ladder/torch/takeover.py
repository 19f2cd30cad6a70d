"""What stands in for one of PyTorch's products: it runs our kernel, or leaves the call alone."""

import math
import os
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from gemm_ladder.core.describe import kernels
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.gpu import driver
from gemm_ladder.core.gpu.dispatch import Dispatcher
from gemm_ladder.core.gpu.routes import find_route
from gemm_ladder.torch import cuda, shortcut, tally
from gemm_ladder.torch.costs import cublas_seconds, wins
from gemm_ladder.torch.tally import Product, Reason

# kernel(*operands, **options), as PyTorch's dispatcher calls it.
Kernel = Callable[..., Tensor]

FLOAT32 = torch.float32
TRUE_FP32 = ("none", "ieee")
ONE = 1.0  # the default of alpha and beta, which needs no check
REAL_NUMBERS = (int, float)
TOO_SMALL = Reason.TOO_SMALL  # which does not hold in a graph
# A card that is too old, a kernel that does not compile, a library that is missing.
CANNOT_RUN = (StudyError, RuntimeError, ImportError)

# torch.backends.cuda.matmul.fp32_precision, at a fifth of the cost. All TF32 switches set it.
_precision = partial(torch._C._get_fp32_precision_getter, "cuda", "matmul")


def in_place_of(overload: str) -> Callable[[tuple[Tensor, ...], dict[str, Any]], Tensor | None]:
    """Of mm, addmm, bmm or baddbmm, perhaps with .out or _ at its end. None is PyTorch's turn."""
    operation, in_place = overload.removesuffix(".out").rstrip("_"), overload.endswith("_")

    def ours(operands: tuple[Tensor, ...], options: dict[str, Any]) -> Tensor | None:
        a, b = operands[-2], operands[-1]
        key = (operation, a.shape, b.shape, a.dtype, device := a.get_device())
        product = tally.products.get(key) or tally.remember(key, _first_sight(operation, a, b))
        reason = product.refusal
        if not reason or (reason is TOO_SMALL and cuda.is_capturing()):
            c0 = operands[0] if len(operands) == 3 else None
            keywords = options | {"out": c0} if in_place else options
            outcome = _try(product, device, a, b, c0, **keywords)
            if not isinstance(outcome, str):
                return outcome
            reason = outcome
        else:
            shortcut.refuse_from_now_on(product.by_shortcut)
        product.handed_back[reason] += 1
        return None

    return ours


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
        product.refusal = _refusal(product, a, gemm) if fits else Reason.INVALID
    except CANNOT_RUN as error:
        product.refusal = say_once(str(error))
    return product


def _refusal(product: Product, a: Tensor, gemm: StridedGemm) -> str:
    if a.dtype is not FLOAT32:
        return Reason.OTHER_TYPE
    if os.environ.get("NVIDIA_TF32_OVERRIDE", "0") != "0":
        return Reason.TF32
    if not gemm.batch * gemm.shape.flops:
        return Reason.NOTHING_TO_MULTIPLY
    if not wins(0, cublas_seconds(cuda.describe(a.get_device()), gemm), capturing=False):
        return TOO_SMALL  # with no need to load our kernels
    product.dispatcher = cuda.dispatcher(a.dtype, a.get_device())
    return _unless_we_win(product.dispatcher, product.dispatcher.choose(gemm), gemm)


def _unless_we_win(dispatcher: Dispatcher, kernel: kernels.Kernel, gemm: StridedGemm) -> str:
    ours, theirs = dispatcher.seconds(kernel, gemm), cublas_seconds(dispatcher.card.facts, gemm)
    if ours is None or not wins(ours, theirs, capturing=True):
        return Reason.NO_GAIN
    return "" if wins(ours, theirs, capturing=False) else TOO_SMALL


def _try(
    product: Product,
    device: int,
    a: Tensor,
    b: Tensor,
    c0: Tensor | None,
    out: Tensor | None = None,
    alpha: Any = ONE,
    beta: Any = ONE,
) -> Tensor | str:
    """The result, or why PyTorch must compute it. A caller's mistake is PyTorch's to report."""
    if not driver.is_current(device):
        with driver.on_card(device):
            return _try(product, device, a, b, c0, out, alpha, beta)
    if _precision() not in TRUE_FP32:
        return Reason.TF32
    for other in (b, c0, out):
        if other is not None and (other.dtype is not FLOAT32 or other.get_device() != device):
            return Reason.INVALID
    if (alpha is not ONE or beta is not ONE) and not (_is_float32(alpha) and _is_float32(beta)):
        return Reason.INVALID
    if not alpha:
        return Reason.NOTHING_TO_MULTIPLY
    if c0 is None:
        beta = 0.0
    elif out is not None and (c0 is out or c0.is_set_to(out)):
        c0 = None
    if out is not None and out.shape != (*a.shape[:-1], b.shape[-1]):
        return Reason.AWKWARD_OUT
    stream = cuda.current_stream(device)
    try:
        dispatcher = product.dispatcher = product.dispatcher or cuda.dispatcher(a.dtype, device)
        route = find_route(cuda.TENSORS, dispatcher, stream, a, b, out, c0)
        assert route
        if (refusal := product.verdicts.get(route)) is None:
            refusal = product.verdicts[route] = _unless_we_win(dispatcher, route.kernel, route.gemm)
        if refusal and not (refusal is TOO_SMALL and driver.is_capturing(stream)):
            return refusal
        if out is not None and ("c" in route.copies or route.overlaps(a, b, out, c0)):
            return Reason.AWKWARD_OUT
        route.plan  # noqa: B018 (it compiles)
    except CANNOT_RUN as error:
        product.refusal = say_once(str(error))
        return product.refusal
    except ValueError:  # the addend does not broadcast
        return Reason.INVALID
    try:
        result = route.run(stream, a, b, out, c0, float(alpha), float(beta))
    except torch.OutOfMemoryError:
        return Reason.NO_MEMORY
    product.taken[route.kernel.name] += 1
    return result


def _is_float32(number: Any) -> bool:
    """Or can be rounded to one."""
    return type(number) in REAL_NUMBERS and (abs(number) < 3e38 or not math.isfinite(number))
