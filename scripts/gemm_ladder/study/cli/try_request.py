"""What `gemm-ladder try` was asked. All that can be refused is, before the card is opened."""

import argparse
import math
import re
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from gemm_ladder.core.describe.cards import DriverFacts
from gemm_ladder.core.describe.kernels import (
    BASELINE,
    Kernel,
    find_descriptions,
    kernel_named,
    load_kernel,
    with_auto,
    with_variants,
)
from gemm_ladder.core.describe.launch_shapes import LaunchShape, check_launch
from gemm_ladder.core.describe.learned import folder_of
from gemm_ladder.core.describe.problems import Problem, Size
from gemm_ladder.core.describe.settings import Method, load_settings
from gemm_ladder.core.describe.shapes import HEADLINE, Shape
from gemm_ladder.core.describe.sizes import parse_length, parse_shape
from gemm_ladder.core.describe.tuning import Setting, parse_setting
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.folders import Study, find_study
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.check.buffers import Fill
from gemm_ladder.study.cli import own_code
from gemm_ladder.study.importing.arrays import read_array
from gemm_ladder.study.results.winners import tuned_for

MOST_SAVED_ELEMENTS = 2**25  # about 400 MB of text

Inputs = tuple[list[Size], Fill | list[Array]]


class Request(NamedTuple):
    study: Study
    kernels: dict[str, Kernel]  # the study's
    name: str
    kernel: Kernel  # for the type that was asked for
    changes: Setting  # by -D, to a kernel of the study
    launch: LaunchShape | None  # if the user gave any of it
    problems: list[Problem]  # one for each size
    inputs: Fill | list[Array]
    method: Method
    files: list[Path]  # to save the inputs and the two results in

    @property
    def launched(self) -> Kernel:
        return self.launch.given_to(self.kernel) if self.launch else self.kernel

    def tuned(self, card: DriverFacts) -> "Request":
        """With the winners that the study has for this card."""
        folder = self.study.results / folder_of(self.study, card)
        kernels = with_variants(tuned_for(folder, self.kernels))
        kernel = kernels.get(self.name, self.kernel).in_type(self.kernel.precision.dtype)
        return self._replace(kernels=kernels, kernel=kernel.with_setting(self.changes))


def read_request(arguments: argparse.Namespace) -> Request:
    study, name, changes = find_study(), arguments.kernel.strip(), Setting()
    if own_code.names_a_file(name):
        kernels, kernel = _kernels(study, [BASELINE]), own_code.kernel_from(name, arguments, study)
    else:
        name = name.lower().replace("-", "_")
        own_code.refuse_options(arguments, f"and {name} has a description", "inexact")
        kernels = _kernels(study, [BASELINE, name.partition(".")[0]])
        kernel = kernel_named(name, with_variants(kernels))
        changes = parse_setting(" ".join(arguments.D))
        if arguments.D and kernel.configurations:
            raise StudyError(f"-D is not for {name}, whose tile configurations set its parameters.")
        kernel = kernel.in_type(arguments.type or kernel.precision.dtype).with_setting(changes)
    kernel_named(BASELINE, kernels)
    budget = {"cpu_seconds": arguments.cpu_seconds} if arguments.cpu_seconds else {}
    method, launch = load_settings(study, budget).method, _launch(kernel, arguments)

    parse: Any = parse_length if kernel.on_vectors else parse_shape
    sizes: list[Size] = list(map(parse, arguments.size.split(","))) if arguments.size else []
    if sizes[1:] and (arguments.inputs or arguments.save or arguments.profile):
        raise StudyError("--inputs, --save and --profile are for one size at a time.")
    sizes, inputs = (_from_files if arguments.inputs else _filled)(kernel, sizes, arguments)
    for size in sizes:
        if launch and (warning := check_launch(kernel, launch, size)):
            _warn(warning)
    if all(refusals := list(map(kernel.refusal, sizes))):
        exchanged = ", as it is column-major and is called with m and n exchanged"
        raise StudyError(f"{name} {refusals[0]}{exchanged * kernel.description.column_major}.")
    problems = list(map(kernel.problem, sizes))
    files = _files(arguments.save, *problems) if arguments.save else []
    return Request(study, kernels, name, kernel, changes, launch, problems, inputs, method, files)


def _kernels(study: Study, needed: Collection[str]) -> dict[str, Kernel]:
    """A fault in the description of one that is not needed is only a warning."""
    found = []
    for path in {path.stem: path for path in find_descriptions(study)}.values():
        try:
            found.append(load_kernel(path, study))
        except StudyError as error:
            if path.stem in needed:
                raise
            _warn(f"{error} That kernel is left out.")
    return with_auto(found)


def _warn(text: str) -> None:
    print(f"Warning: {text}", file=sys.stderr)


def _filled(kernel: Kernel, typed: list[Size], arguments: argparse.Namespace) -> Inputs:
    has_a_usual_size = (kernel.description.as_written or arguments.gpu) and not kernel.on_vectors
    if not (typed or has_a_usual_size):
        raise StudyError("Give a SIZE, or your own files with --inputs.")
    fill: Fill = arguments.fill or ("normal" if kernel.precision.bound else "integers")
    if fill != "integers" and not kernel.precision.bound:
        raise StudyError(f"--fill {fill} has fractions, which int32 cannot hold.")
    return typed or [HEADLINE.rounded_up(kernel.multiples)], fill


def _from_files(kernel: Kernel, typed: list[Size], arguments: argparse.Namespace) -> Inputs:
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


def _launch(kernel: Kernel, arguments: argparse.Namespace) -> LaunchShape | None:
    if arguments.threads is None and arguments.blocks is None and not arguments.one_each:
        return None
    launch = LaunchShape.of(kernel)
    if arguments.threads is not None:
        sides = re.split(r"[xX*\N{MULTIPLICATION SIGN}]", arguments.threads)
        if len(sides) > 2:
            raise StudyError("--threads takes one number, or two as in 32x8.")
        x, y, *_ = (*(_count("--threads", side) for side in sides), 1)
        launch = launch._replace(threads_x=x, threads_y=y)
    if arguments.blocks is not None:
        launch = launch._replace(blocks=_count("--blocks", arguments.blocks))
    return launch._replace(one_each=launch.one_each or arguments.one_each)


def _count(option: str, text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,29}", text.strip()):
        raise StudyError(f"{option} needs whole numbers from 1 up, and got {text[:60]!r}.")
    return int(text)


def _files(folder: Path, problem: Problem) -> list[Path]:
    *inputs, result = map(math.prod, problem.array_shapes)
    if (elements := sum(inputs) + 2 * result) > MOST_SAVED_ELEMENTS:
        raise StudyError(
            f"--save would write {elements:,} numbers, and its limit is {MOST_SAVED_ELEMENTS:,}."
        )
    names = [*("ab" if problem.operation == "matmul" else "xy")[: len(inputs)], "gpu", "cpu"]
    files = [folder / f"{name}.txt" for name in names]
    if taken := next(filter(Path.exists, files), None):
        raise StudyError(f"{taken} exists already: remove it, or --save to another folder.")
    if not next(filter(Path.exists, [folder, *folder.parents])).is_dir():
        raise StudyError(f"--save needs a folder, and a file is in the way of {folder}.")
    return files
