"""Add old logs, tables and ncu exports to the report, marked as imported.

It reads logs in the format of siboehm/SGEMM_CUDA and its forks, tables of kernel, size and
GFLOP/s, and the CSV files of Triton, nvbench and ncu. If one cannot be read, nothing is stored.
See docs/importing.md.
"""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", nargs="+", type=Path)
    parser.add_argument("--gpu", metavar="NAME", required=True, help="the card that they ran on")
    parser.add_argument(
        "--name",
        metavar="OLD=NEW",
        action="append",
        default=[],
        help="a kernel's name, by its number or name in the file: 2=shared_memory,6=vectorized",
    )
    parser.add_argument("--size", help="for rates without a whole one: 4096, or MxNxK")
    parser.add_argument("--rate", metavar="COLUMN", default="", help="a table's rates or times")
    parser.add_argument(
        "--unit", type=str.lower, default="", help="of columns that name none, as Triton's: TFLOP/s"
    )
    parser.add_argument(
        "--decimal", choices=("point", "comma"), help="the decimal mark, if the file leaves it open"
    )


def main(arguments: argparse.Namespace) -> int:
    from gemm_ladder.study.importing.intake import import_files

    options = (arguments.name, arguments.size, arguments.decimal, arguments.rate, arguments.unit)
    print(*import_files(arguments.files, arguments.gpu, *options), sep="\n")
    return 0
