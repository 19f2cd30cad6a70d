"""Run a PyTorch script or module with our kernels, and say what they took.

    gemm-ladder run train.py --epochs 3
    gemm-ladder run -m my_package.train --epochs 3

This is `gemm_ladder.torch.enable()` with no edit to the program. It holds for this process and
its threads. The exit status is the program's own, and the summary goes to standard error.
"""

import argparse
import atexit
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

from gemm_ladder.core.errors import StudyError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s (SCRIPT | -m MODULE) [ARGS ...]"
    parser.add_argument("-m", dest="is_module", action="store_true", help="as in python -m")
    parser.add_argument("words", nargs=argparse.REMAINDER, help="the program, and its arguments")


def main(arguments: argparse.Namespace) -> NoReturn:
    """It exits, so that the command does not flush a stdout that the program may have closed."""
    if not arguments.words:
        raise StudyError("Name a script, or -m and a module.")
    if not find_spec("torch"):
        raise StudyError("gemm-ladder run needs PyTorch: pip install 'torch>=2.11'")
    target, sys.argv = arguments.words[0], arguments.words
    folder = Path.cwd() if arguments.is_module else Path(target).resolve(strict=True).parent

    from gemm_ladder.torch import enable, tally

    enable()
    atexit.register(lambda: print(tally.in_a_few_lines(), file=sys.stderr))
    sys.path[0] = str(folder)
    try:
        if arguments.is_module:
            runpy.run_module(target, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(target, run_name="__main__")
    except Exception:  # the program's own, which keeps its traceback
        sys.excepthook(*sys.exc_info())
        sys.exit(1)
    sys.exit(0)
