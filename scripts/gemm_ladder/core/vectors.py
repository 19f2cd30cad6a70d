"""Behind `add`, `subtract` and `minimum`."""

from collections.abc import Sequence
from typing import Any

import cupy

from gemm_ladder.core.api import check_device, find_dispatcher
from gemm_ladder.core.describe.precisions import INT32
from gemm_ladder.core.describe.shapes import Operation
from gemm_ladder.core.gpu.dispatch import Dispatcher
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.core.gpu.streams import as_array, on_card, ordered_with


def on_vectors(
    operation: Operation, inputs: Sequence[Any], kernel: str | Dispatcher, out: Array = None
) -> Any:
    """Only the benchmark passes `out`, which it has put between guard bands."""
    named = {name: as_array(name, vector) for name, vector in zip("xy", inputs, strict=False)}
    for name, vector in named.items():
        if vector.dtype != INT32.dtype:
            raise TypeError(f"{name} is {vector.dtype}, and {operation} takes int32")
    x, *others = named.values()
    if any(y.shape != x.shape for y in others):
        raise ValueError(f"x is {x.shape} and y is {others[0].shape}: their shapes must match")
    if operation == "minimum" and not x.size:
        raise ValueError("x is empty, and there is no minimum of nothing")
    dispatcher = find_dispatcher(kernel, operation, INT32.dtype)
    check_device(named)
    with ordered_with(*inputs):
        if out is None:
            out = cupy.ndarray(() if operation == "minimum" else x.shape, x.dtype)
        if x.size:
            vectors = (cupy.asarray(on_card(each), order="C") for each in named.values())
            dispatcher.loaded(dispatcher.kernel)(*vectors, out)
    return out
