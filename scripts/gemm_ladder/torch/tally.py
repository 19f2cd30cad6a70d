"""What has been seen since the import: each product, who ran it, and why."""

from __future__ import annotations

from collections import Counter, defaultdict, namedtuple
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.torch import shortcut

if TYPE_CHECKING:
    import pandas as pd

    from gemm_ladder.core.gpu.dispatch import Dispatcher

MOST_PRODUCTS = 20_000
PYTORCH = "pytorch"
Row = namedtuple("Row", "operation dtype device batch m n k calls ran_by reason")
COLUMNS = list(Row._fields)


class Reason(StrEnum):
    FASTER = "expected to be faster"
    TOO_SMALL = "too small to repay the host's time"
    NO_GAIN = "no clear gain is expected"
    OTHER_TYPE = "not float32 or complex64"
    TF32 = "TF32 is allowed"
    NO_MEMORY = "out of memory"
    NOTHING_TO_MULTIPLY = "it is empty, or alpha is 0"
    AWKWARD_OUT = "out is of another shape, has a step along both sides, or overlaps an input"
    INVALID = "the arguments do not fit together"


class Product:
    """The calls of one operation with one pair of shapes, in one type on one device."""

    def __init__(self, names: tuple[str, str, str], gemm: StridedGemm) -> None:
        self.columns = (*names, gemm.batch, *gemm.shape)
        self.refusal = ""  # that holds however they lie in memory
        self.rough_refusal = ""  # that holds for all of about these sizes
        self.dispatcher: Dispatcher | None = None
        self.taken = defaultdict[str, int](int)  # by kernel
        self.handed_back = defaultdict[str, int](int)  # by reason
        self.by_shortcut = defaultdict[tuple[str, str], shortcut.Calls](shortcut.Calls)

    def counter(self, ran_by: str, reason: str) -> shortcut.Calls:
        (calls := self.by_shortcut[ran_by, reason]).of = (*self.columns[:3], reason)
        return calls


products: dict[tuple[Any, ...], Product] = {}


def remember(key: tuple[Any, ...], product: Product) -> Product:
    """A model whose shapes keep changing must not fill the host's memory."""
    _add_unasked()
    if len(products) >= MOST_PRODUCTS:
        shortcut.forget()
        for oldest in list(products)[: -MOST_PRODUCTS // 2]:
            products.pop(oldest, None)
    return products.setdefault(key, product)


def _add_unasked() -> None:
    for (operation, dtype, device, reason), (batch, m, n, k, calls) in shortcut.unasked():
        gemm = StridedGemm.without_gaps(Shape(m, n, k), batch)
        product = Product((operation, dtype, device), gemm)
        products.setdefault(product.columns, product).handed_back[reason] += calls


def reset_counts() -> None:
    """What has been planned stays."""
    _add_unasked()
    for product in list(products.values()):
        product.taken.clear()
        product.handed_back.clear()
        for counter in list(product.by_shortcut.values()):
            counter.value = 0


def summary(reset: bool = False) -> pd.DataFrame:
    """Return a row for each product seen under `enable()`: its calls, who ran it and why.

    `ran_by` is one of our kernels, or "pytorch". The most arithmetic comes first.
    With `reset`, counting then starts again from zero.
    """
    import pandas as pd

    table = pd.DataFrame(rows(), columns=COLUMNS)
    if reset:
        reset_counts()
    return table


def in_a_few_lines() -> str:
    """What share of the FP32 arithmetic we ran, and why not the rest."""
    work, calls = Counter[str](), Counter[str]()
    for row in rows():
        if row.dtype in ("float32", "complex64"):
            work[row.reason] += flops(row)
            calls[row.reason] += row.calls
    if not (total := work.total()):
        return "gemm-ladder saw no FP32 products on a card in this process."
    share, count = work.pop(Reason.FASTER, 0) / total, calls[Reason.FASTER]
    lines = [f"gemm-ladder ran {share:.1%} of the FP32 work: {count:,} of {calls.total():,} calls."]
    for why, left in work.most_common():
        lines.append(f"  {left / total:.1%} ({calls[why]:,} of them) fell back to PyTorch: {why}")
    return "\n".join(lines)


def rows() -> list[Row]:
    _add_unasked()
    calls = Counter[tuple[Any, ...]]()
    for product in list(products.values()):
        for kernel, count in list(product.taken.items()):
            calls[*product.columns, kernel, str(Reason.FASTER)] += count
        for reason, count in list(product.handed_back.items()):
            calls[*product.columns, PYTORCH, str(reason)] += count
        for (ran_by, reason), counter in list(product.by_shortcut.items()):
            calls[*product.columns, ran_by, str(reason)] += counter.value
    found = (Row._make((*at[:-2], count, *at[-2:])) for at, count in calls.items() if count)
    return sorted(found, key=flops, reverse=True)


def flops(row: Row) -> int:
    """Attention is two products, and a complex product is four real ones."""
    factor = 2 if row.operation == "attention" else 4 if "complex" in row.dtype else 1
    return int(2 * factor * row.batch * row.m * row.n * row.k * row.calls)
