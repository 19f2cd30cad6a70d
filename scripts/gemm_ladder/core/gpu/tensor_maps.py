"""Tensor maps, which tell Hopper's TMA where a stack of matrices lies."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

from cuda.bindings import driver

from gemm_ladder.core.gpu.driver import call

MAP_BYTES, MAP_ALIGNMENT = 128, 64
STEPS = [driver.cuuint32_t(1)] * 3


@dataclass(frozen=True)
class Stack:
    """Row-major, with strides in elements. It unpacks into its first five numbers."""

    matrices: int
    rows: int
    cols: int
    matrix_stride: int
    row_stride: int
    element_bytes: int = 2

    def __iter__(self) -> Iterator[int]:
        return iter((self.matrices, self.rows, self.cols, self.matrix_stride, self.row_stride))

    @property
    def stride_bytes(self) -> tuple[int, int]:
        return self.row_stride * self.element_bytes, self.matrix_stride * self.element_bytes

    @property
    def has_aligned_rows(self) -> bool:
        """Whether each begins on 16 bytes if the first does. Only then can it have a map."""
        return not any(stride % 16 for stride in self.stride_bytes)


@lru_cache(maxsize=4096)
def tensor_map(
    address: int, stack: Stack, box_rows: int, box_bytes: int = 128, swizzle_bytes: int = 128
) -> bytes:
    """The bytes of a `TensorMap`. A swizzle of 0 is none. An empty stack's map must not be used."""
    if not (numbers := encoding(stack, box_rows, box_bytes, swizzle_bytes)):
        return bytes(MAP_BYTES)
    wide = list(map(driver.cuuint64_t, numbers[1:6]))
    layout = wide[:3], wide[3:], list(map(driver.cuuint32_t, numbers[6:9])), STEPS
    encoded = call("cuTensorMapEncodeTiled", numbers[0], 3, address, *layout, *numbers[9:])
    return ctypes.string_at(encoded.getPtr(), MAP_BYTES)


def encoding(stack: Stack, box_rows: int, box_bytes: int, swizzle_bytes: int) -> tuple[int, ...]:
    """What the driver is told of a map, wherever it starts. Nothing, if the stack is empty."""
    if not (stack.rows and stack.cols):
        return ()
    sizes = stack.cols, stack.rows, stack.matrices, *stack.stride_bytes
    box = box_bytes // stack.element_bytes, box_rows, 1
    dtype, *options = _options(stack.element_bytes, swizzle_bytes)
    return dtype, *sizes, *box, *options


@cache
def _options(element_bytes: int, swizzle_bytes: int) -> tuple[int, ...]:
    swizzle = f"{swizzle_bytes}B" if swizzle_bytes else "NONE"
    return (
        getattr(driver.CUtensorMapDataType, f"CU_TENSOR_MAP_DATA_TYPE_UINT{8 * element_bytes}"),
        driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
        getattr(driver.CUtensorMapSwizzle, f"CU_TENSOR_MAP_SWIZZLE_{swizzle}"),
        driver.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        driver.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    )
