"""Show what changed between two folders of results, beyond the noise.

Each is a study, its results folder or one card's folder. The exit status is 1 if a kernel got
slower or stopped working, 2 if the folders cannot be compared, and 0 otherwise.
"""

import argparse
import sys
from pathlib import Path

from gemm_ladder.core.errors import StudyError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", metavar="A", type=Path, help="the results before")
    parser.add_argument("after", metavar="B", type=Path, help="the results after")


def main(arguments: argparse.Namespace) -> int:
    from gemm_ladder.study.cli.changes import REGRESSIONS, compare
    from gemm_ladder.study.cli.comparison_output import as_text

    try:
        comparison = compare(arguments.before, arguments.after)
    except (StudyError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    print(as_text(comparison, arguments.before, arguments.after))
    return int(any(pair.change in REGRESSIONS for pair in comparison.pairs))
