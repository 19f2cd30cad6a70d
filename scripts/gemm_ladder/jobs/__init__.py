"""What the Snakemake rules run: a module per rule, under the rule's name."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from gemm_ladder.errors import exit_without_traceback
from gemm_ladder.files import read_text


def run_job(main: Callable[..., None], params: type[BaseModel] | None = None) -> None:
    """Call `main` with the command line's words. The first names the file of its `params`."""
    words: list[Any] = sys.argv[1:]
    with exit_without_traceback():
        if params:
            words[0] = params.model_validate_json(read_text(Path(words[0])))
        main(*words)
