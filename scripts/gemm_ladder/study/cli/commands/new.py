"""Add a kernel of your own to the study: a working start, or code that you have.

    gemm-ladder new mine
    gemm-ladder new mine --from fast.py:matmul
    gemm-ladder new mine --from sgemm.cu --call 'run_sgemm(m, n, k, alpha, a, b, beta, c, stream)'

The next run checks, times and reports it. See docs/own_kernel.md.
"""

import argparse
import os
import re
import shutil
from pathlib import Path

import yaml

from gemm_ladder.core.describe.as_written import search_path
from gemm_ladder.core.describe.kernels import find_descriptions, load_kernel
from gemm_ladder.core.describe.precisions import FP32, PRECISIONS
from gemm_ladder.core.errors import StudyError, unknown
from gemm_ladder.core.files import read_text, write_atomically
from gemm_ladder.core.folders import Study, enclosing_study, shown
from gemm_ladder.study.cli import own_code, try_compile

STARTER = Path(__file__).parents[1] / "starter"
LONGEST_NAME = 64  # it becomes part of longer file names


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME", help="such as my_tiles")
    add("--from", dest="file", help="a CUDA file or FILE.py:FUNCTION, copied with what it includes")
    add("--type", type=str.lower, help="such as float16; default: float32")
    own_code.add_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    name, study = arguments.name, enclosing_study()
    _check_name(name)
    if study is None:
        raise StudyError("This folder is in no study. Lay one out with: gemm-ladder init DIR")
    sheet = arguments.gpu and try_compile.card_named(arguments.gpu, study)[1]
    files = (_copies if arguments.file else _starter)(name, arguments, study)
    source, *_, description = files
    namesakes = (path for path in find_descriptions(study) if path.stem == name)
    places = [description.parent] if arguments.file else files
    if taken := next(filter(os.path.lexists, (*namesakes, *places)), None):
        raise StudyError(f"The name {name} is taken by {shown(taken)}: choose another.")
    try:
        for path, content in files.items():
            write_atomically(path, content)
        if sheet:
            print(try_compile.as_text(load_kernel(description, study), sheet), end="\n\n")
    except BaseException:  # half a kernel would stop every run
        for place in places:
            shutil.rmtree(place) if place.is_dir() else place.unlink(missing_ok=True)
        raise
    others = f", {len(files) - 2} more that it needs," * (len(files) > 2)
    print(f"Wrote {shown(source)}{others} and {shown(description)}. To check and time the kernel:")
    print(f"\n  snakemake --cores 1 --config kernels={name}")
    return 0


def _starter(name: str, arguments: argparse.Namespace, study: Study) -> dict[Path, bytes]:
    own_code.refuse_options(arguments, "which --from names", "inexact", "D")
    if not (precision := PRECISIONS.get(arguments.type or FP32.dtype)):
        raise unknown("type", arguments.type, PRECISIONS)
    if not (precision == FP32 or precision.half):
        raise StudyError(f"There is no start in {precision.dtype}: bring your own with --from.")
    folder = STARTER / "half" if precision.half else STARTER
    texts = {suffix: read_text(folder / f"NAME.{suffix}") for suffix in ("cu", "yaml")}
    return {
        study.kernels / f"{name}.{suffix}": text.replace("NAME", name).encode()
        for suffix, text in texts.items()
    }


def _copies(name: str, arguments: argparse.Namespace, study: Study) -> dict[Path, bytes]:
    """In a folder of their own, placed among each other as they were. The description is last."""

    kernel = own_code.kernel_from(arguments.file.strip(), arguments, study)
    source, *_ = files = list(kernel.files)
    if kernel.description.function:  # a package elsewhere is imported from where it is
        try_compile.check_function(kernel)
        given = kernel.source_paths
        files = [path for path in files if source.parent in path.parents or path in given]
    searched = (*kernel.include_folders, *search_path())
    used = [folder for folder in searched if any(folder in path.parents for path in files)]
    top = Path(os.path.commonpath([*(path.parent for path in files), *used]))
    keys = kernel.description.model_dump(mode="json", exclude_defaults=True) | {
        "title": name,
        "source": str(source.relative_to(top)),
        "sources": [str(path.relative_to(top)) for path in kernel.source_paths[1:]],
        "include": [str(folder.relative_to(top)) for folder in used],
        "multiple_of": {side: int(unit) for side, unit in kernel.description.multiple_of.items()},
    }
    text = "# docs/kernels.md explains every key.\n" + yaml.safe_dump(
        {key: value for key, value in keys.items() if value}, sort_keys=False, width=1000
    )
    folder = study.kernels / name
    copies = {folder / path.relative_to(top): path.read_bytes() for path in files}
    return copies | {folder / f"{name}.yaml": text.encode()}


def _check_name(name: str) -> None:
    if name in ("all", "auto"):
        raise StudyError(f"The name {name} is taken by a setting: choose another.")
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name) or len(name) > LONGEST_NAME:
        raise StudyError(
            f"{name!r} cannot name a kernel: use a lower-case letter, then lower-case letters, "
            f"digits or _, {LONGEST_NAME} in all at most."
        )
