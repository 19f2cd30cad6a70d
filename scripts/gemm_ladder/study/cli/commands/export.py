"""Write one card's results as one small file to send, and show what it holds."""

import argparse
from pathlib import Path

from gemm_ladder.study.cli.exchange import export


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("card", metavar="CARD", help="its folder in results/, such as rtx3090")
    parser.add_argument("file", metavar="FILE", type=Path, help="such as rtx3090.json.gz")


def main(arguments: argparse.Namespace) -> int:
    print(export(arguments.card, arguments.file))
    return 0
