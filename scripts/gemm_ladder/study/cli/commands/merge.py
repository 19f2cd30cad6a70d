"""Add a file made by `export` to this study, or settle a table's git conflict.

No stored row is replaced: results that would replace one get a labelled folder of their own.
A table with git's conflict marks gets the rows of both sides.
"""

import argparse
from pathlib import Path

from gemm_ladder.study.cli.exchange import merge_export, settle_conflict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="the export, or the table")


def main(arguments: argparse.Namespace) -> int:
    print((settle_conflict if arguments.file.suffix == ".csv" else merge_export)(arguments.file))
    return 0
