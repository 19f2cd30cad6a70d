"""The `gemm-ladder` command: runs the one of its commands that is named."""

import argparse
import io
import signal
import sys
from importlib.util import find_spec
from pkgutil import resolve_name

from gemm_ladder import __version__, run
from gemm_ladder.core.errors import exit_without_traceback


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gemm-ladder", description="Tools around the study. Snakemake runs the study itself."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def command(name: str, function: str, text: str) -> argparse.ArgumentParser:
        """Its function is imported only to be run, so that no command waits for another's."""
        added = commands.add_parser(name, help=text.partition("\n")[0], description=text)
        added.formatter_class = argparse.RawDescriptionHelpFormatter
        added.set_defaults(main=lambda given: resolve_name(f"gemm_ladder.{function}")(given) or 0)
        return added

    run.add_arguments(command("run", "run:main", run.__doc__ or ""))
    if find_spec("gemm_ladder.study"):  # gemm-ladder-core has only `run`
        resolve_name("gemm_ladder.study.cli.commands:declare")(command)
    return parser


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = make_parser().parse_args()
    with exit_without_traceback():
        try:
            status = arguments.main(arguments)
            print(end="", flush=True)  # at exit, a broken pipe could not be caught
        except BrokenPipeError:  # as in front of `| head`
            # Only now, or a compiler that ends before we write to it would end us too.
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            signal.raise_signal(signal.SIGPIPE)
        sys.exit(status)


if __name__ == "__main__":
    main()
