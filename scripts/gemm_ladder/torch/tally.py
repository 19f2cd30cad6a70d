"""What has been seen since the import: each product, who ran it, and why."""

from collections import Counter, namedtuple
from enum import StrEnum
from typing import TYPE_CHECKING

from gemm_ladder.torch import shortcut
from gemm_ladder.torch.shortcut import Label, Sizes

if TYPE_CHECKING:
    import pandas as pd

MOST_ROWS = 20_000
PYTORCH = "pytorch"
Row = namedtuple("Row", "operation dtype device batch m n k calls ran_by reason")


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
    TRANSFORMED = "it is being exported, or transformed by torch.func or forward mode"


_calls = Counter[tuple[Label, Sizes]]()


def count(label: Label, sizes: Sizes) -> None:
    """One call. A model whose shapes keep changing must not fill the host's memory."""
    _calls.update(shortcut.take_counts())
    _calls[label, sizes] += 1
    if len(_calls) > MOST_ROWS:
        for oldest in list(_calls)[: -MOST_ROWS // 2]:
            del _calls[oldest]


def reset_counts() -> None:
    """What has been planned stays."""
    shortcut.take_counts()
    _calls.clear()


def summary(reset: bool = False) -> "pd.DataFrame":
    """Return a row for each product seen under `enable()`: its calls, who ran it and why.

    `ran_by` is one of our kernels, or "pytorch". The most arithmetic comes first.
    With `reset`, counting then starts again from zero.
    """
    import pandas as pd

    table = pd.DataFrame(rows(), columns=list(Row._fields))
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
    _calls.update(shortcut.take_counts())
    found = []
    for ((operation, dtype, device, ran_by, reason), sizes), calls in list(_calls.items()):
        names = operation, str(dtype).removeprefix("torch."), str(device)
        found.append(Row._make((*names, *sizes, calls, ran_by, str(reason))))
    return sorted(found, key=flops, reverse=True)


def flops(row: Row) -> int:
    """Attention is two products, and a complex product is four real ones."""
    factor = 2 if row.operation == "attention" else 4 if "complex" in row.dtype else 1
    return int(2 * factor * row.batch * row.m * row.n * row.k * row.calls)
