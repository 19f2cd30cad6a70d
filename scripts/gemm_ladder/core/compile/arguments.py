"""Whether an entry takes the arguments that it will be given. The driver would not notice."""

import re

from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.sources import tokens

C_NAMES = {"float32": "float", "float64": "double", "int32": "int"}
GEMM = "Index m, Index n, Index k, {sum} alpha, const {T}* a, const {T}* b, {sum} beta, {T}* c"
PAIRWISE = "Index n, const {T}* x, const {T}* y, {T}* result"
ARGUMENTS = {"matmul": GEMM, "minimum": "Index n, const {T}* x, {T}* result"}


def argument_mismatch(kernel: Kernel, signatures: str) -> str:
    """Empty if all is well. `signatures` are in PTX, which gives each argument's bits."""
    dtypes = kernel.precision.dtype, kernel.precision.sum_dtype
    element, scalar = (C_NAMES.get(dtype, "Half") for dtype in dtypes)
    ours = ARGUMENTS.get(kernel.operation, PAIRWISE).format(T=element, sum=scalar)
    for name in kernel.typed_entries:
        found = re.search(rf"\.entry {name}\((.*?)\)", signatures, re.DOTALL)
        theirs = re.findall(r"\.param[^,]*?\.[usbf](\d+)", found[1]) if found else []
        if found and not re.fullmatch(" ".join(map(_bits, ours.split(", "))), " ".join(theirs)):
            code = " ".join(token for text in kernel.sources.values() for token in tokens(text))
            written = re.search(rf"\b{name} \( ([^()]*) \)", code)
            takes = re.sub(r" ([,*])", r"\1", written[1]) if written else f"{len(theirs)} arguments"
            remedy = "For another order, describe it with a `call`"
            return f"error: {name} takes ({takes}), and is given ({ours}). {remedy}"
    return ""


def _bits(argument: str) -> str:
    if argument.startswith("Index"):
        return "(32|64)"  # an int reads its low half
    return "64" if "*" in argument or "double" in argument else "32"
