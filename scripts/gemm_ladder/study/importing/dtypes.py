"""The type of a product's elements, as other people's files spell it."""

import re

from gemm_ladder.core.describe.precisions import FP32

USUAL = FP32.dtype
# These name a type wherever they stand.
SPELLINGS = {
    "float32": r"(?:float|fp|f)32",
    "float16": r"(?:float|fp|f)16|hgemm",
    "bfloat16": r"(?:bfloat|bf)16",
    "float64": r"(?:float|fp|f)64|dgemm",
    "int8": r"int8",
    "int32": r"int32",
    "float8": r"(?:float|fp)8",
}
# These only where a type is expected: `double buffering` names none.
WORDS = {
    "float32": r"single|float|32",
    "float16": r"half",
    "bfloat16": r"bfloat",
    "float64": r"double|64",
}


def mentioned(text: str) -> str:
    """The first type among words in lower case, which is the inputs' if the sums have another."""
    words = re.findall(r"\w+", text)
    return next(filter(None, (_named(word, SPELLINGS) for word in words)), "")


def stated(value: str) -> str:
    """The type in `FP16`, `torch.half`, `__nv_bfloat16` or `f16:column`, if it is a known one."""
    words = re.findall(r"[a-z\d]+", re.sub(r"\d*\.\d+|\d+e[-+]?\d+", "", value.lower()))
    return next(filter(None, (_named(w, SPELLINGS) or _named(w, WORDS) for w in words)), "")


def _named(word: str, spellings: dict[str, str]) -> str:
    return next((dtype for dtype, own in spellings.items() if re.fullmatch(own, word)), "")
