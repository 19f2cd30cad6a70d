"""Lay out a study in a folder: the workflow, kernels, config, results on record and manual.

No file is ever overwritten. If one is in the way, nothing is written.
"""

import argparse
import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from gemm_ladder.errors import StudyError
from gemm_ladder.files import write_atomically
from gemm_ladder.study import bundled_study

# pyproject.toml puts the same into the wheel.
PARTS = (
    *("Snakefile", "workflow", "config", "kernels", "results", "report/templates", "docs"),
    *("requirements.lock", "requirements-cuda12.lock"),
)
LITTER = (".*", "__pycache__", "*.pyc", "*~")
GITIGNORE = "/.snakemake/\n/.venv/\n/build/\n__pycache__/\n*.partial\n"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="made if it does not exist")


def main(arguments: argparse.Namespace) -> int:
    folder = Path(os.path.expanduser(arguments.folder))  # noqa: PTH111 (Path's own raises at ~typo)
    source = bundled_study().root
    files = {
        folder / path.relative_to(source): path.read_bytes()
        for part in PARTS
        for path in files_under(source / part)
    }
    if taken := sorted({str(found) for item in files.items() for found in _obstacles(*item)}):
        more = f", and so are {len(taken) - 1} more" if taken[1:] else ""
        raise StudyError(
            f"{taken[0]} is in the way{more}. Nothing was written: name a new or empty folder."
        )
    if not os.path.lexists(folder / ".gitignore"):
        files[folder / ".gitignore"] = GITIGNORE.encode()
    for path, content in files.items():
        write_atomically(path, content)
    print(f"The study is in {folder}. To run it:\n")
    print(f"  cd {shlex.quote(str(folder))}\n  snakemake --cores 1")
    return 0


def files_under(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for child in sorted(path.iterdir()):
        if not any(child.match(pattern) for pattern in LITTER):
            yield from files_under(child)


def _obstacles(path: Path, content: bytes) -> Iterator[Path]:
    """A file with the same content is none, so an interrupted call can be repeated."""
    if os.path.lexists(path) and not (path.is_file() and path.read_bytes() == content):
        yield path
    yield from (above for above in path.parents if os.path.lexists(above) and not above.is_dir())
