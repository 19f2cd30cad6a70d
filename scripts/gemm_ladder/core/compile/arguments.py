"""Whether an entry takes the arguments that it will be given. The driver would not notice."""

import re

from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.sources import tokens

C_NAMES = {"float32": "float", "float64": "double", "int32": "int"}
SIZE, ADDRESS = (32, 64), (64,)  # in bits; an int reads the low half of an Index


def argument_mismatch(kernel: Kernel, signatures: str) -> str:
    """Empty if all is well, and for a kernel whose launcher passes what it likes."""
    for name in () if kernel.launcher_path else kernel.typed_entries:
        found = re.search(rf"\.entry {name}\((.*?)\)", signatures, re.DOTALL)
        theirs = re.findall(r"\.param[^,]*?\.[usbf](\d+)", found[1]) if found else []
        ours = _arguments(kernel)
        pairs = zip(theirs, ours.values(), strict=True)
        if found and not (len(theirs) == len(ours) and all(int(b) in fits for b, fits in pairs)):
            declared = _as_declared(kernel, name) or f"{len(theirs)} arguments"
            return (
                f"error: {name} takes ({declared}), and is given ({', '.join(ours)}). "
                "For another order, describe it with a `call`"
            )
    return ""


def _arguments(kernel: Kernel) -> dict[str, tuple[int, ...]]:
    precision = kernel.precision
    element, scalar = C_NAMES.get(precision.dtype, "Half"), C_NAMES[precision.sum_dtype]
    if kernel.on_vectors:
        inputs = "x" if kernel.operation == "minimum" else "xy"
        pointers = [*(f"const {element}* {name}" for name in inputs), f"{element}* result"]
        return {"Index n": SIZE} | dict.fromkeys(pointers, ADDRESS)
    bits = (64 if scalar == "double" else 32,)
    return dict.fromkeys(("Index m", "Index n", "Index k"), SIZE) | {
        f"{scalar} alpha": bits,
        f"const {element}* a": ADDRESS,
        f"const {element}* b": ADDRESS,
        f"{scalar} beta": bits,
        f"{element}* c": ADDRESS,
    }


def _as_declared(kernel: Kernel, name: str) -> str:
    code = " ".join(token for text in kernel.sources.values() for token in tokens(text))
    found = re.search(rf"\b{name} \( ([^()]*) \)", code)
    return re.sub(r" ([,*])", r"\1", found[1]) if found else ""
