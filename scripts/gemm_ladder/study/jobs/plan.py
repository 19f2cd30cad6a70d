"""The workflow of release 0.1.0 imports this before any other internal name that has changed."""

import sys
from typing import NoReturn

from gemm_ladder.study.released.copies import OUTDATED


def __getattr__(name: str) -> NoReturn:
    if name == "make_plan":
        sys.exit(f"Error: {OUTDATED}")
    raise AttributeError(name)
