"""What stands in for one of PyTorch's products: it runs our kernel, or hands the call back."""

import math
import os
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.gpu.interface import NoCardError
from gemm_ladder.core.gpu.strides import byte_range
from gemm_ladder.torch import cuda, shortcut, tally
from gemm_ladder.torch.choices import Choice
from gemm_ladder.torch.costs import cublas_seconds, wins
from gemm_ladder.torch.routes import Route, strides_of
from gemm_ladder.torch.tally import Product, Reason

# kernel(*operands, **options), as PyTorch's dispatcher calls it.
Kernel = Callable[..., Tensor]

TRUE_FP32 = ("none", "ieee")
REAL_NUMBERS = (int, float)
TOO_SMALL = Reason.TOO_SMALL

# torch.backends.cuda.matmul.fp32_precision, at a fifth of the cost. All TF32 switches set it.
_precision = partial(torch._C._get_fp32_precision_getter, "cuda", "matmul")


class Verdict(NamedTuple):
    """On the calls of a product whose tensors lie alike."""

    route: Route | None = None
    refusal: str = ""  # TOO_SMALL does not hold in a graph


def in_place_of(overload: str, theirs: Kernel) -> Kernel:
    """`overload` is mm, addmm, bmm or baddbmm, perhaps with .out or _ at its end."""
    operation, in_place = overload.removesuffix(".out").rstrip("_"), overload.endswith("_")

    def ours(*operands: Tensor, **options: Any) -> Tensor:
        a, b = operands[-2], operands[-1]
        key = (operation, a.shape, b.shape, a.dtype, a.get_device())
        product = tally.products.get(key) or tally.remember(key, _first_sight(operation, a, b))
        reason = product.refusal
        if not reason or (reason is TOO_SMALL and cuda.is_capturing()):
            c0 = operands[0] if len(operands) == 3 else None
            outcome = _try(product, a, b, c0, **(options | {"out": c0} if in_place else options))
            if not isinstance(outcome, str):
                return outcome
            reason = outcome
        else:
            shortcut.refuse_from_now_on(product.handed_back, reason)
        product.handed_back[reason] += 1
        return theirs(*operands, **options)

    return ours


def _first_sight(operation: str, a: Tensor, b: Tensor) -> Product:
    fits = a.dim() == b.dim() == (3 if "bmm" in operation else 2)
    fits = fits and a.shape[:-2] == b.shape[:-2] and a.shape[-1] == b.shape[-2]
    shape = Shape(a.shape[-2], b.shape[-1], a.shape[-1]) if fits else Shape(0, 0, 0)
    gemm = StridedGemm.without_gaps(shape, a.shape[:-2].numel())
    columns = (operation, str(a.dtype).removeprefix("torch."), str(a.device), gemm.batch, *shape)
    return Product(columns, _refusal(a, gemm) if fits else Reason.INVALID)


def _refusal(a: Tensor, gemm: StridedGemm) -> str:
    if a.dtype is not torch.float32:
        return Reason.OTHER_TYPE
    if os.environ.get("NVIDIA_TF32_OVERRIDE", "0") != "0":
        return Reason.TF32
    if not gemm.batch * gemm.shape.flops:
        return Reason.NOTHING_TO_MULTIPLY
    try:
        theirs = cublas_seconds(cuda.describe(a.get_device()), gemm)
        if not wins(0, theirs, capturing=False):
            return TOO_SMALL  # with no need to load our kernels
        return _unless_we_win(Choice("float32", a.get_device(), gemm).seconds, theirs)
    except (NoCardError, StudyError) as error:
        return str(error)


def _unless_we_win(ours: float | None, theirs: float) -> str:
    if ours is None or not wins(ours, theirs, capturing=True):
        return Reason.NO_GAIN
    return "" if wins(ours, theirs, capturing=False) else TOO_SMALL


def _try(
    product: Product,
    a: Tensor,
    b: Tensor,
    c0: Tensor | None,
    out: Tensor | None = None,
    alpha: Any = 1.0,
    beta: Any = 1.0,
) -> Tensor | str:
    """The result, or why PyTorch must compute it. Errors are PyTorch's to raise."""
    if _precision() not in TRUE_FP32:
        return Reason.TF32
    if not (_is_float32(alpha) and _is_float32(beta)):
        return Reason.INVALID
    if not alpha:
        return Reason.NOTHING_TO_MULTIPLY
    key = (_placing(a), _placing(b), _placing(c0), _placing(out), not beta)
    verdict = product.routes.get(key)
    if verdict is None:
        verdict = product.routes[key] = _judge(a, b, c0, out, bool(beta))
    route, refusal = verdict
    if not route or (refusal and not (refusal is TOO_SMALL and cuda.is_capturing())):
        return refusal
    if out is not None and _overlaps(out, a, b, c0):
        return Reason.AWKWARD_OUT
    if c0 is None or not beta:
        c0, beta = None, 0.0
    try:
        if not route.plan:
            raise StudyError(f"{route.choice.kernel.name} takes no strides")
        result = route.run(a, b, out, c0, float(alpha), float(beta))
    except torch.OutOfMemoryError:
        return Reason.NO_MEMORY
    except StudyError as error:  # such as an edited kernel that does not compile
        product.routes[key] = Verdict(refusal=str(error))
        return str(error)
    product.taken[route.choice.kernel.name] += 1
    return result


def _is_float32(number: Any) -> bool:
    """Or can be rounded to one."""
    return type(number) in REAL_NUMBERS and (abs(number) < 3e38 or not math.isfinite(number))


def _placing(tensor: Tensor | None) -> tuple[Any, ...] | None:
    if tensor is None:
        return None
    return tensor.shape, tensor.stride(), tensor.dtype, tensor.get_device(), tensor.data_ptr() & 15


def _judge(a: Tensor, b: Tensor, c0: Tensor | None, out: Tensor | None, adds: bool) -> Verdict:
    tensors = [each for each in (a, b, c0, out) if each is not None]
    if any(each.dtype != a.dtype or each.device != a.device for each in tensors):
        return Verdict(refusal=Reason.INVALID)
    c_shape = (*a.shape[:-1], b.shape[-1])
    if out is not None and not (out.shape == c_shape and _is_row_major(out)):
        return Verdict(refusal=Reason.AWKWARD_OUT)
    try:
        c0 = None if c0 is None else c0.expand(c_shape)
    except RuntimeError:
        return Verdict(refusal=Reason.INVALID)
    aligned = not any(each.data_ptr() % 16 for each in tensors)
    try:
        route = Route(a, b, out, c0 if adds else None, aligned)
    except (NoCardError, StudyError) as error:
        return Verdict(refusal=str(error))
    theirs = cublas_seconds(cuda.describe(route.device), route.gemm)
    return Verdict(route, _unless_we_win(route.choice.seconds, theirs))


def _is_row_major(out: Tensor) -> bool:
    """With or without gaps, but with no element twice."""
    rows, cols = out.shape[-2:]
    strides = strides_of(out).for_matrix(rows, cols)
    if not strides or strides.is_transposed:
        return False
    return bool(out.numel() == rows * cols or strides.batch >= rows * strides.row)


def _overlaps(out: Tensor, a: Tensor, b: Tensor, c0: Tensor | None) -> bool:
    """C0 may be C itself."""
    first, end = _span(out)
    is_apart = c0 is not None and (_placing(c0), c0.data_ptr()) != (_placing(out), first)
    spans = map(_span, (a, b, c0) if is_apart else (a, b))
    return any(start < end and first < stop for start, stop in spans)


def _span(tensor: Tensor) -> tuple[int, int]:
    first = tensor.data_ptr()
    return first, first + 4 * byte_range(tensor.shape, tensor.stride(), 1)[1]
