"""Bring a study that an earlier version laid out up to this one.

After a backup it deletes the unedited copies of our files, keeps the edited ones in place of ours,
and carries the results over. It names each file that needs your attention. See docs/install.md.
"""

import argparse
from pathlib import Path

from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.folders import Study, enclosing_study, shown


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", nargs="?", type=Path, help="default: this one")


def main(arguments: argparse.Namespace) -> int:
    from gemm_ladder.core.describe.kernels import load_kernels
    from gemm_ladder.study.migrate.upgrade import upgrade
    from gemm_ladder.study.results.library_table import write_library_table
    from gemm_ladder.study.results.runs import card_folders

    study = Study(arguments.folder.resolve()) if arguments.folder else enclosing_study()
    if not (study and study.exists()):
        where = arguments.folder or "This folder"
        raise StudyError(f"{where} is no study: name one, as in gemm-ladder upgrade DIR")
    backup, notes = upgrade(study)
    for note in sorted(notes):
        print(note)
    print(f"Upgraded. The backup is in {shown(backup)}." if backup else "The study is up to date.")
    kernels = load_kernels(study)
    for folder in card_folders(study.results):
        write_library_table(folder, kernels)
    return 0
