"""The `gemm-ladder` command: finds its commands, and runs the one that is named."""

import argparse
import ast
import importlib
import io
import signal
import sys
from pathlib import Path
from typing import Any

from gemm_ladder import __version__
from gemm_ladder.core.errors import exit_without_traceback

PACKAGE = Path(__file__).parent
# gemm-ladder-core has only the first.
COMMANDS = [PACKAGE / "run.py", *sorted(PACKAGE.glob("study/cli/commands/[!_]*.py"))]


class Command(argparse.ArgumentParser):
    """Imports its module only once it is named, so that no command waits for another's."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        module = importlib.import_module(self.get_default("module"))
        module.add_arguments(self)
        self.set_defaults(main=module.main)
        return super().parse_known_args(args, namespace)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gemm-ladder", description="Tools around the study. Snakemake runs the study itself."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    choices = parser.add_subparsers(metavar="COMMAND", required=True, parser_class=Command)
    for path in COMMANDS:
        text = ast.get_docstring(ast.parse(path.read_bytes())) or ""
        command = choices.add_parser(
            path.stem.removesuffix("_"),
            help=text.partition("\n")[0],
            description=text,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        command.set_defaults(
            module=".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        )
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
