"""What a login node, which has no driver to ask, knows of a cluster's cards."""

from pathlib import Path

from gemm_ladder.core.describe.cards import DriverFacts
from gemm_ladder.core.folders import Study

IDENTIFIED = Path("build/cards")  # what a job found, under the name that the user gave the card


def identified(study: Study, name: str) -> DriverFacts | None:
    path = study.root / IDENTIFIED / f"{name}.json"
    try:
        return DriverFacts.model_validate_json(path.read_bytes())
    except (OSError, ValueError):
        path.unlink(missing_ok=True)  # so that Snakemake makes it again
        return None
