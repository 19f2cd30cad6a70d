"""Reads a user's matrix or vector, from .npy or from text as people and spreadsheets save it."""

from collections.abc import Callable
from pathlib import Path
from tokenize import TokenError

import numpy as np

from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.importing.array_text import parse_numbers
from gemm_ladder.study.importing.sources import read_any_text
from gemm_ladder.study.parsing.numbers import Mark

LARGEST_TEXT_MIB = 64


def read_array(path: Path, dtype: str, mark: Mark | None, warn: Callable[[str], None]) -> Array:
    """Floats are rounded to `dtype`. A value that it cannot hold is an error."""
    if path.suffix.lower() == ".npy":
        numbers = _from_npy(path)
    else:
        text = read_any_text(path, LARGEST_TEXT_MIB, "save it as .npy", "Save it as CSV or .npy.")
        numbers = parse_numbers(text, str(path), mark, warn)
    with np.errstate(invalid="ignore", over="ignore"):
        typed = np.array(numbers, dtype, order="C", ndmin=1)
    lost = typed != numbers if dtype == "int32" else np.isinf(typed) & np.isfinite(numbers)
    if lost.any():
        place = [int(i) for i in np.unravel_index(lost.argmax(), lost.shape)]
        raise StudyError(
            f"{path}: element {place} is {numbers.flat[lost.argmax()]}, which {dtype} cannot hold."
        )
    return typed


def _from_npy(path: Path) -> Array:
    try:
        numbers = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise StudyError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, SyntaxError, TokenError, OverflowError) as error:
        raise StudyError(f"{path} is not a whole .npy file of numbers: {error}") from None
    if numbers.dtype.kind not in "biuf" or not numbers.size:
        raise StudyError(f"{path} holds no real numbers: it is {numbers.dtype}, {numbers.shape}.")
    return numbers
