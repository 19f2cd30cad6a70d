"""The options with which `try` and `new` take code as its author wrote it."""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gemm_ladder.core.errors import StudyError

if TYPE_CHECKING:
    from gemm_ladder.core.describe.kernels import Kernel
    from gemm_ladder.core.folders import Study

FUNCTION = re.compile(r"(.+):([A-Za-z_]\w*)")
CUDA_SUFFIXES = (".cu", ".cuh", ".h", ".hpp", ".hh", ".cpp", ".cc", ".cxx", ".c", ".inl")
EXAMPLE = "--call 'sgemm<<<dim3(n / 16, m / 16), dim3(16, 16), 0, stream>>>(m, n, k, a, b, c)'"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("your own code, as you wrote it (see docs/own_kernel.md)")
    group.add_argument(
        "--call",
        metavar="C++",
        help="for a CUDA file: a launch, or a call of your host function. "
        "It may use m, n, k, alpha, beta, a, b, c and stream",
    )
    group.add_argument("--multiple-of", metavar="M,N,K", help="the sizes that it needs")
    group.add_argument("--column-major", action="store_true", help="A, B and C all are")
    group.add_argument(
        "--inexact", action="store_true", help="it rounds to TF32, or sums in half precision"
    )
    group.add_argument(
        "--include", metavar="DIR", type=Path, action="append", help="a folder of headers"
    )
    group.add_argument(
        "--gpu", metavar="CARD", help="the card to compile for, if it is not in this machine"
    )


def names_a_file(typed: str) -> bool:
    """And not a kernel of the study, whose names have a dot only before a variant."""
    return bool(re.search(r"[:/]", typed)) or Path(typed).suffix.lower() in (*CUDA_SUFFIXES, ".py")


def refuse_options(arguments: argparse.Namespace, because: str, *more: str) -> None:
    for option in ("call", "multiple_of", "column_major", "include", *more):
        if getattr(arguments, option):
            raise StudyError(f"--{option.replace('_', '-')} is for a file of your own, {because}.")


def kernel_from(typed: str, arguments: argparse.Namespace, study: "Study") -> "Kernel":
    """With the description that the options amount to, and its files where they are."""
    from gemm_ladder.core.describe.as_written import normalised
    from gemm_ladder.core.describe.descriptions import Description
    from gemm_ladder.core.describe.documents import validated
    from gemm_ladder.core.describe.kernels import Kernel

    source, keys = _source(typed, arguments)
    source = normalised(source.expanduser())
    folders = [normalised(folder.expanduser()) for folder in arguments.include or ()]
    if missing := next((folder for folder in folders if not folder.is_dir()), None):
        raise StudyError(f"--include needs a folder, and there is none at {missing}.")
    if re.search(r'["\n]', str(source)) and arguments.call:
        raise StudyError(f"C++ cannot include {typed!r}: its path has a quote or a line break.")
    keys |= {
        "title": source.name,
        "idea": f"{source.name}, as its author wrote it.",
        "source": source.name,
        "dtypes": [arguments.type] if arguments.type else [],
        "column_major": arguments.column_major,
        "inexact": arguments.inexact,
        "multiple_of": _multiples(arguments.multiple_of),
        "include": list(map(str, folders)),
    }
    description = validated(Description, keys, typed)
    kernel = Kernel(source.with_suffix(".yaml"), description, study.kernels)
    assert kernel.files  # meet a missing one now
    return kernel


def _source(typed: str, arguments: argparse.Namespace) -> tuple[Path, dict[str, Any]]:
    if match := FUNCTION.fullmatch(typed):
        place, function = match.groups()
        if arguments.call or arguments.include:
            raise StudyError(
                f"--call and --include are for a CUDA file, and {typed} is a function."
            )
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
    from gemm_ladder.core.cache import cache_folder
    from gemm_ladder.core.files import write_atomically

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
