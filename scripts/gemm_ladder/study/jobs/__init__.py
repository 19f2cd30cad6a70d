"""What the Snakemake rules run: for each a module or a function, under the rule's name."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from gemm_ladder.core.files import write_atomically


class Job:
    """Made from the plan and its rule's wildcards. If an attribute changes, the rule runs again."""

    main: Callable[..., None]  # takes the further words of the rule's command

    def write(self, path: Path) -> None:
        """The JSON is for Snakemake to follow. The job is a pickle, whose bytes may vary."""
        write_atomically(path.with_suffix(".pickle"), pickle.dumps(self))
        write_atomically(path, to_json(vars(self)))


def read_job(path: str | Path) -> Any:
    return pickle.loads(Path(path).with_suffix(".pickle").read_bytes())
