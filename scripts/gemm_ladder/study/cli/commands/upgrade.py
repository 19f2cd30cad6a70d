"""Bring a study that an earlier version laid out up to this one.

It replaces the unedited copies of our workflow, kernels, templates and manual, after a backup, and
names each file that you have edited. Your own files, config and results stay. See docs/install.md.
"""

import argparse
import os
from pathlib import Path

from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.folders import bundled_study, enclosing_study, shown


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", nargs="?", default=".", help="default: this one")


def main(arguments: argparse.Namespace) -> int:
    from gemm_ladder.study.released.upgrade import upgrade

    os.chdir(Path(arguments.folder))
    if (study := enclosing_study()) is None:
        raise StudyError("This folder is in no study: name one, as in gemm-ladder upgrade DIR")
    if study == bundled_study():
        raise StudyError("This study is the package's own checkout: update it with git.")
    backup, notes = upgrade(study)
    for name in sorted(notes):
        print(f"{name} {notes[name]}.")
    print(f"Upgraded. The backup is in {shown(backup)}." if backup else "The study is up to date.")
    return 0
