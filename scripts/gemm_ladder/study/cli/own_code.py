"""The options with which `try` and `new` take code as its author wrote it."""

import argparse
import re
from pathlib import Path
from typing import Any

from gemm_ladder.core.cache import cache_folder
from gemm_ladder.core.describe.as_written import is_macro
from gemm_ladder.core.describe.descriptions import Description
from gemm_ladder.core.describe.documents import validated
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.sources import CUDA_SUFFIXES
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.folders import Study, normalised

FUNCTION = re.compile(r"(.+):([A-Za-z_]\w*)")
PARAMETER = re.compile(r"([A-Za-z_]\w*)=(0|-?[1-9]\d{0,8})")
CALL = "a launch, or a call of your host function, with m, n, k, alpha, beta, a, b, c and stream"
EXAMPLE = "--call 'sgemm<<<dim3(n / 16, m / 16), dim3(16, 16), 0, stream>>>(m, n, k, a, b, c)'"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("your own code (see docs/own_kernel.md)").add_argument
    add("--call", metavar="C++", help=CALL)
    add("--source", metavar="FILE", type=Path, action="append", help="another file to link")
    add("--include", metavar="DIR", type=Path, action="append", help="a folder of headers")
    add("-D", metavar="NAME=VALUE", action="append", default=[], help="a parameter, or a macro")
    add("--multiple-of", metavar="M,N,K", help="the sizes that it needs")
    add("--column-major", action="store_true", help="A, B and C all are")
    add("--inexact", action="store_true", help="it rounds to TF32, or sums in half precision")
    add("--gpu", metavar="CARD", help="the card to compile for, if it is not in this machine")


def names_a_file(typed: str) -> bool:
    """And not a kernel of the study, whose names have a dot only before a variant."""
    return bool(re.search(r"[:/]", typed)) or Path(typed).suffix.lower() in (*CUDA_SUFFIXES, ".py")


def refuse_options(arguments: argparse.Namespace, because: str, *more: str) -> None:
    for option in ("call", "multiple_of", "column_major", "include", "source", *more):
        if getattr(arguments, option):
            typed = "-D" if option == "D" else f"--{option.replace('_', '-')}"
            raise StudyError(f"{typed} is for a file of your own, {because}.")


def kernel_from(typed: str, arguments: argparse.Namespace, study: Study) -> Kernel:
    """With the description that the options amount to, and its files where they are."""
    source, keys = _source(typed, arguments)
    source = normalised(source.expanduser())
    folders = [normalised(folder.expanduser()) for folder in arguments.include or ()]
    others = {normalised(path.expanduser()): None for path in arguments.source or ()}
    if missing := next((folder for folder in folders if not folder.is_dir()), None):
        raise StudyError(f"--include needs a folder, and there is none at {missing}.")
    if re.search(r'["\n]', "".join(map(str, [source, *others]))) and arguments.call:
        raise StudyError("C++ cannot include a file whose path has a quote or a line break.")
    keys |= {
        "title": source.name,
        "idea": f"{source.name}, as its author wrote it.",
        "source": source.name,
        "sources": [str(path) for path in others if path != source],
        "parameters": {m[1]: int(m[2]) for m in map(PARAMETER.fullmatch, arguments.D) if m},
        "defines": [each for each in arguments.D if not PARAMETER.fullmatch(each)],
        "dtypes": [arguments.type] if arguments.type else [],
        "column_major": arguments.column_major,
        "inexact": arguments.inexact,
        "multiple_of": _multiples(arguments.multiple_of),
        "include": list(map(str, folders)),
    }
    description = validated(Description, keys, typed)
    kernel = Kernel(source.with_suffix(".yaml"), description, study.kernels)
    assert kernel.files  # meet a missing one now
    for name in description.parameters if description.call else ():
        is_its_own = not is_macro(name, description, kernel.files)
        defined = re.search(rf"# *define\s+{name}\b", "".join(kernel.files.values()))
        if is_its_own and (defined or not re.search(rf"\b{name}\b", description.call)):
            raise StudyError(
                f"-D {name} cannot reach the code, which has a {name} of its own. "
                f"Let it be a macro with a default: #ifndef {name}, #define {name} ..., #endif."
            )
    return kernel


def _source(typed: str, arguments: argparse.Namespace) -> tuple[Path, dict[str, Any]]:
    if match := FUNCTION.fullmatch(typed):
        place, function = match.groups()
        if arguments.call or arguments.include:
            raise StudyError(f"--call and --include are for a CUDA file, not {typed}.")
        if not all(map(PARAMETER.fullmatch, arguments.D)):
            raise StudyError("For a function, -D takes a whole number, as in -D tile=64.")
        if place.endswith(".py"):
            return Path(place), {"function": function}
        if Path(f"{place}.py").is_file():
            return Path(f"{place}.py"), {"function": function}
        if all(map(str.isidentifier, place.split("."))):
            return _importing(place, function), {"function": function}
        raise StudyError(f"{place} is no Python file or module. For a CUDA file, use --call.")
    if typed.lower().endswith(".py"):
        raise StudyError(f"Name the function, as in {typed}:matmul.")
    if not (arguments.call or "").strip():
        raise StudyError(f"Say how {typed} is called, as in {EXAMPLE}.")
    return Path(typed), {"call": arguments.call.strip()}


def _importing(module: str, function: str) -> Path:
    """A file of one line stands for a function of an installed package."""
    path = cache_folder() / "functions" / f"{module.replace('.', '_')}_{function}.py"
    write_atomically(path, f"from {module} import {function}  # noqa: F401\n")
    return path


def _multiples(text: str | None) -> dict[str, str]:
    if text is None:
        return {}
    parts = re.split(r"\s*[,xX]\s*", text.strip())
    if len(parts) not in (1, 3) or not all(re.fullmatch(r"[1-9][0-9]{0,3}", p) for p in parts):
        raise StudyError(
            f"--multiple-of needs three whole numbers from 1 to 9999, as in 128,128,8, "
            f"and got {text[:60]!r}."
        )
    return dict(zip("mnk", parts * 3, strict=False))
