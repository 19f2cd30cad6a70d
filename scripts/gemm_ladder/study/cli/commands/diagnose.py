"""Say what holds back each launch in an ncu export. Needs no GPU.

It reads the CSV of the details page, the raw page, a summary or the GUI. For the fullest answer:
    ncu --set full --csv --page raw PROGRAM > profile.csv
See docs/method.md.
"""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path)
    parser.add_argument("--all", action="store_true", help="every launch, however many there are")
    parser.add_argument("--json", action="store_true", help="print a list of launches, as JSON")
    parser.add_argument(
        "--decimal", choices=("point", "comma"), help="the decimal mark, if the file leaves it open"
    )


def main(arguments: argparse.Namespace) -> int:
    from gemm_ladder.study.cli import diagnosis_output as output
    from gemm_ladder.study.importing.sources import read_export

    launches = read_export(arguments.file, arguments.decimal)
    print(output.as_json(launches) if arguments.json else output.as_text(launches, arguments.all))
    return 0
