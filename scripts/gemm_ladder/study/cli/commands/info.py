"""Describe this machine's cards, and say whether each tool that the study needs is usable.

It tries the driver, NVRTC, cuBLAS, ncu and the C++ compiler, and gives the remedy for each that
fails. That takes a few seconds, and changes nothing.
"""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def main(arguments: argparse.Namespace) -> int:
    from gemm_ladder.study.cli import machine

    print(machine.as_text())
    return 0
