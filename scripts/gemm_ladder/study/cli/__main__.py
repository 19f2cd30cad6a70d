"""Finds the commands, and runs the one that is named."""

import argparse
import importlib
import io
import pkgutil
import signal
import sys

from gemm_ladder.core.errors import exit_without_traceback
from gemm_ladder.study.cli import commands


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gemm-ladder", description="Tools around the study. Snakemake runs the study itself."
    )
    choices = parser.add_subparsers(metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        text = module.__doc__ or ""
        command = choices.add_parser(
            found.name.removesuffix("_"),
            help=text.partition("\n")[0],
            description=text,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_arguments(command)
        command.set_defaults(main=module.main)
    return parser


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly in front of `| head`
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = make_parser().parse_args()
    with exit_without_traceback():
        sys.exit(arguments.main(arguments))


if __name__ == "__main__":
    main()
