"""Start a kernel of your own: write kernels/NAME.cu and kernels/NAME.yaml.

They are a working kernel, which the next run checks, times and reports. See docs/own_kernel.md.
"""

import argparse
import os
import re
from pathlib import Path

from gemm_ladder.errors import StudyError
from gemm_ladder.files import read_text, write_atomically
from gemm_ladder.study import enclosing_study, shown

STARTER = Path(__file__).parents[1] / "starter"
LONGEST_NAME = 64  # it becomes part of longer file names


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="such as my_tiles")


def main(arguments: argparse.Namespace) -> int:
    from gemm_ladder.describe.kernels import find_descriptions

    name, study = arguments.name, enclosing_study()
    _check_name(name)
    if study is None:
        raise StudyError("This folder is in no study. Lay one out with: gemm-ladder init DIR")
    source, description = (study.kernels / f"{name}.{suffix}" for suffix in ("cu", "yaml"))
    namesakes = (path for path in find_descriptions(study) if path.stem == name)
    if taken := next(filter(os.path.lexists, (source, description, *namesakes)), None):
        raise StudyError(f"The name {name} is taken by {shown(taken)}: choose another.")
    try:
        for path in (source, description):
            write_atomically(path, read_text(STARTER / f"NAME{path.suffix}").replace("NAME", name))
    except BaseException:
        source.unlink(missing_ok=True)  # without its description it would stop every run
        raise
    print(f"Wrote {shown(source)} and {shown(description)}. To check and time the kernel:\n")
    print(f"  snakemake --cores 1 --config kernels={name}")
    return 0


def _check_name(name: str) -> None:
    if name in ("all", "auto"):
        raise StudyError(f"The name {name} is taken by a setting: choose another.")
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name) or len(name) > LONGEST_NAME:
        raise StudyError(
            f"{name!r} cannot name a kernel: use a lower-case letter, then lower-case letters, "
            f"digits or _, {LONGEST_NAME} in all at most."
        )
