"""Lay out a study in a folder: a Snakefile, the config, and our results to compare with.

No file is ever overwritten. If one is in the way, nothing is written.
"""

import argparse
import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.folders import bundled_study
from gemm_ladder.study.layout import GITIGNORE, frame, read_files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="made if it does not exist")


def main(arguments: argparse.Namespace) -> int:
    folder = Path(os.path.expanduser(arguments.folder))  # noqa: PTH111 (Path's own raises at ~typo)
    named = frame() | read_files(bundled_study().root, ["results"])
    files = {folder / name: content for name, content in named.items()}
    if taken := sorted({str(found) for item in files.items() for found in _obstacles(*item)}):
        more = f", and so are {len(taken) - 1} more" if taken[1:] else ""
        raise StudyError(
            f"{taken[0]} is in the way{more}. Nothing was written: name a new or empty folder."
        )
    if not os.path.lexists(folder / ".gitignore"):
        files[folder / ".gitignore"] = GITIGNORE
    for path, content in files.items():
        write_atomically(path, content)
    print(f"The study is in {folder}. To run it:\n")
    print(f"  cd {shlex.quote(str(folder))}\n  snakemake --cores 1")
    return 0


def _obstacles(path: Path, content: bytes) -> Iterator[Path]:
    """A file with the same content is none, so an interrupted call can be repeated."""
    if os.path.lexists(path) and not (path.is_file() and path.read_bytes() == content):
        yield path
    yield from (above for above in path.parents if os.path.lexists(above) and not above.is_dir())
