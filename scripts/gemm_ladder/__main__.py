"""The `gemm-ladder` command: finds its commands, and runs the one that is named."""

import argparse
import importlib
import importlib.util
import io
import pkgutil
import signal
import sys
from collections.abc import Iterator
from types import ModuleType

from gemm_ladder import __version__
from gemm_ladder.core.errors import exit_without_traceback


def commands() -> Iterator[ModuleType]:
    """The package gemm-ladder-core has none of the study's."""
    if importlib.util.find_spec("gemm_ladder.study"):
        folder = importlib.import_module("gemm_ladder.study.cli.commands")
        for found in pkgutil.iter_modules(folder.__path__, f"{folder.__name__}."):
            yield importlib.import_module(found.name)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gemm-ladder", description="Tools around the study. Snakemake runs the study itself."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    choices = parser.add_subparsers(metavar="COMMAND", required=True)
    for module in commands():
        text = module.__doc__ or ""
        command = choices.add_parser(
            module.__name__.rpartition(".")[2].removesuffix("_"),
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
