"""What `gemm-ladder try` was asked. All that can be refused is, before the card is opened."""

import math
import re
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (gives NumPy the name bfloat16, for inputs that are made on the host)

from gemm_ladder.core.describe import kernels
from gemm_ladder.core.describe.cards import DriverFacts
from gemm_ladder.core.describe.kernel import parse_setting
from gemm_ladder.core.describe.kernels import BASELINE, Kernel, kernel_named
from gemm_ladder.core.describe.learned import folder_of
from gemm_ladder.core.describe.problems import Problem
from gemm_ladder.core.describe.shapes import HEADLINE, Shape, Size
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.folders import find_study
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.check.buffers import Fill
from gemm_ladder.study.cli import own_code
from gemm_ladder.study.describe.launch_shapes import LaunchShape, check_launch
from gemm_ladder.study.describe.settings import load_settings
from gemm_ladder.study.describe.sizes import BY, parse_length, parse_shape
from gemm_ladder.study.importing.arrays import read_array
from gemm_ladder.study.results.winners import tuned_for

MOST_SAVED_ELEMENTS = 2**25  # about 400 MB of text

Inputs = tuple[list[Size], Fill | list[Array]]


class Request:
    def __init__(self, arguments: Namespace, card: DriverFacts | None) -> None:
        self.name = arguments.kernel.strip()
        if own_code.names_a_file(self.name):
            known, kernel = _kernels("", card), own_code.kernel_from(self.name, arguments)
        else:
            self.name = name = self.name.lower().replace("-", "_")
            own_code.refuse_options(arguments, f"and {name} has a description")
            kernel = kernel_named(name, known := _kernels(name.partition(".")[0], card))
            if arguments.D and kernel.configurations:
                raise StudyError(f"-D is not for {name}, whose configurations set its parameters.")
            kernel = kernel.in_type(arguments.type or kernel.precision.dtype)
            kernel = kernel.with_setting(parse_setting(" ".join(arguments.D)))
        self.kernel, self.baseline = kernel, kernel_named(BASELINE, known)
        budget = {"cpu_seconds": arguments.cpu_seconds} if arguments.cpu_seconds else {}
        self.method = load_settings(find_study(), budget).method

        parse: Any = parse_length if kernel.on_vectors else parse_shape
        sizes: list[Size] = list(map(parse, arguments.size.split(","))) if arguments.size else []
        if sizes[1:] and (arguments.inputs or arguments.save or arguments.profile):
            raise StudyError("--inputs, --save and --profile are for one size at a time.")
        sizes, self.inputs = (_read if arguments.inputs else _filled)(kernel, sizes, arguments)
        self.launched = _with_launch_shape(kernel, sizes, arguments)
        if all(refusals := list(map(kernel.refusal, sizes))):
            why = ", as it is column-major and is called with m and n exchanged"
            raise StudyError(f"{self.name} {refusals[0]}{why * kernel.description.column_major}.")
        self.problems = list(map(kernel.problem, sizes))
        self.files = _files_to_save(arguments.save, *self.problems) if arguments.save else []


def _kernels(needed: str, card: DriverFacts | None) -> dict[str, Kernel]:
    """As tuned for the card. A fault in the description of one that is not needed only warns."""
    study, found = find_study(), []
    for name, path in kernels.find_descriptions(study).items():
        try:
            found.append(kernels.load_kernel(path, study))
        except StudyError as error:
            if name in (needed, BASELINE):
                raise
            _warn(f"{error} That kernel is left out.")
    known = kernels.with_auto(found)
    tuned = tuned_for(study.results / folder_of(study, card), known) if card else known
    return kernels.with_variants(tuned)


def _warn(text: str) -> None:
    print(f"Warning: {text}", file=sys.stderr)


def _filled(kernel: Kernel, typed: list[Size], arguments: Namespace) -> Inputs:
    has_a_usual_size = (kernel.description.as_written or arguments.gpu) and not kernel.on_vectors
    if not (typed or has_a_usual_size):
        raise StudyError("Give a SIZE, or your own files with --inputs.")
    fill: Fill = arguments.fill or ("normal" if kernel.precision.bound else "integers")
    if fill != "integers" and not kernel.precision.bound:
        raise StudyError(f"--fill {fill} has fractions, which int32 cannot hold.")
    return typed or [HEADLINE.rounded_up(kernel.multiples)], fill


def _read(kernel: Kernel, typed: list[Size], arguments: Namespace) -> Inputs:
    paths, wanted = arguments.inputs, 1 if kernel.operation == "minimum" else 2
    if len(paths) != wanted:
        raise StudyError(f"--inputs needs {wanted} for {kernel.operation}, and got {len(paths)}.")
    arrays = [read_array(path, kernel.precision.dtype, arguments.decimal, _warn) for path in paths]
    sides = (" x ".join(map(str, array.shape)) for array in arrays)
    sizes = " and ".join(map("{} is {}".format, paths, sides))
    first, last = arrays[0], arrays[-1]
    if kernel.on_vectors:
        if first.squeeze().shape != last.squeeze().shape:
            raise StudyError(f"{sizes}: their shapes must match.")
        size, arrays = first.size, [array.ravel() for array in arrays]
    elif first.ndim != 2 or last.ndim != 2 or first.shape[1] != len(last):
        raise StudyError(f"{sizes}: both must be matrices, and A's columns must match B's rows.")
    else:
        size = Shape(len(first), last.shape[1], len(last))
    if typed and typed != [size]:
        raise StudyError(f"The size is {arguments.size}, but {sizes}. Leave the size out.")
    return [size], arrays


def _with_launch_shape(kernel: Kernel, sizes: list[Size], arguments: Namespace) -> Kernel:
    if arguments.threads is None and arguments.blocks is None and not arguments.one_each:
        return kernel
    x, y, blocks, one_each = LaunchShape.of(kernel)
    if arguments.threads is not None:
        x, y, *_ = *map(parse_length, re.split(BY, arguments.threads, maxsplit=1)), 1
    blocks = blocks if arguments.blocks is None else parse_length(arguments.blocks)
    launch = LaunchShape(x, y, blocks, one_each or arguments.one_each)
    for warning in filter(None, (check_launch(kernel, launch, size) for size in sizes)):
        _warn(warning)
    return launch.given_to(kernel)


def _files_to_save(folder: Path, problem: Problem) -> list[Path]:
    *inputs, result = map(math.prod, problem.array_shapes)
    if (count := sum(inputs) + 2 * result) > MOST_SAVED_ELEMENTS:
        raise StudyError(f"--save has {count:,} numbers, and its limit is {MOST_SAVED_ELEMENTS:,}.")
    names = [*("ab" if problem.operation == "matmul" else "xy")[: len(inputs)], "gpu", "cpu"]
    files = [folder / f"{name}.txt" for name in names]
    if taken := next(filter(Path.exists, files), None):
        raise StudyError(f"{taken} exists already: remove it, or --save to another folder.")
    if not next(filter(Path.exists, [folder, *folder.parents])).is_dir():
        raise StudyError(f"--save needs a folder, and a file is in the way of {folder}.")
    return files
