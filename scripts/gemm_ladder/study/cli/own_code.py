"""Makes a description of the options with which `try` and `new` take code as it was written."""

import re
from argparse import Namespace
from pathlib import Path

from gemm_ladder.core.cache import cache_folder
from gemm_ladder.core.describe.as_written import CUDA_SUFFIXES, is_macro
from gemm_ladder.core.describe.descriptions import Description
from gemm_ladder.core.describe.documents import validated
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.folders import find_study, normalised

OPTIONS = ("--call", "--source", "--include", "--multiple-of", "--column-major", "--inexact")
FUNCTION = re.compile(r"(.+):([A-Za-z_]\w*)")
PARAMETER = re.compile(r"([A-Za-z_]\w*)=(0|-?[1-9]\d{0,8})")
EXAMPLE = "--call 'sgemm<<<dim3(n / 16, m / 16), dim3(16, 16), 0, stream>>>(m, n, k, a, b, c)'"


def names_a_file(typed: str) -> bool:
    """And not a kernel of the study, whose names have a dot only before a variant."""
    return bool(re.search(r"[:/]", typed)) or Path(typed).suffix.lower() in (*CUDA_SUFFIXES, ".py")


def refuse_options(arguments: Namespace, because: str, *more: str) -> None:
    for option in (*OPTIONS, *more):
        if getattr(arguments, option.strip("-").replace("-", "_")):
            raise StudyError(f"{option} is for a file of your own, {because}.")


def kernel_from(typed: str, arguments: Namespace) -> Kernel:
    """Its files stay where they are."""
    source, function = _source(typed, call := (arguments.call or "").strip())
    source = normalised(source.expanduser())
    folders = [normalised(folder.expanduser()) for folder in arguments.include or ()]
    others = {normalised(path.expanduser()): None for path in arguments.source or ()}
    if missing := next((folder for folder in folders if not folder.is_dir()), None):
        raise StudyError(f"--include needs a folder, and there is none at {missing}.")
    if re.search(r'["\n]', "".join(map(str, [source, *others]))) and call:
        raise StudyError("C++ cannot include a file whose path has a quote or a line break.")
    keys = {
        "title": source.name,
        "idea": f"{source.name}, as its author wrote it.",
        "call": call,
        "function": function,
        "source": source.name,
        "sources": [str(path) for path in others if path != source],
        "parameters": {m[1]: int(m[2]) for m in map(PARAMETER.fullmatch, arguments.D) if m},
        "defines": [each for each in arguments.D if not PARAMETER.fullmatch(each)],
        "dtypes": [arguments.type] if arguments.type else [],
        "column_major": arguments.column_major,
        "inexact": arguments.inexact,
        "multiple_of": {} if arguments.multiple_of is None else _multiples(arguments.multiple_of),
        "include": list(map(str, folders)),
    }
    described = validated(Description, keys, typed)
    kernel = Kernel(source.with_suffix(".yaml"), described, find_study().kernels)
    code = "".join(kernel.files.values())  # a missing file is met now
    for name in described.parameters if call else ():
        is_unseen = re.search(rf"# *define\s+{name}\b", code) or not re.search(rf"\b{name}\b", call)
        if is_unseen and not is_macro(name, described, kernel.files):
            raise StudyError(
                f"-D {name} cannot reach the code, which has a {name} of its own. "
                f"Let it be a macro with a default: #ifndef {name}, #define {name} ..., #endif."
            )
    return kernel


def _source(typed: str, call: str) -> tuple[Path, str]:
    """The file, and for Python the function's name."""
    if not (match := FUNCTION.fullmatch(typed)):
        if typed.lower().endswith(".py"):
            raise StudyError(f"Name the function, as in {typed}:matmul.")
        if not call:
            raise StudyError(f"Say how {typed} is called, as in {EXAMPLE}.")
        return Path(typed), ""
    place, function = match.groups()
    if (path := Path(f"{place.removesuffix('.py')}.py")).is_file() or place.endswith(".py"):
        return path, function
    if not all(map(str.isidentifier, place.split("."))):
        raise StudyError(f"{place} is no Python file or module. For a CUDA file, use --call.")
    # A file of one line stands for a function of an installed package.
    path = cache_folder() / "functions" / f"{place.replace('.', '_')}_{function}.py"
    write_atomically(path, f"from {place} import {function}  # noqa: F401\n")
    return path, function


def _multiples(text: str) -> dict[str, str]:
    parts = re.split(r"\s*[,xX]\s*", text.strip())
    if len(parts) not in (1, 3) or not all(re.fullmatch(r"[1-9][0-9]{0,3}", p) for p in parts):
        raise StudyError("--multiple-of needs three whole numbers from 1 to 9999, as in 128,128,8.")
    return dict(zip("mnk", parts * 3, strict=False))
