"""Keeps rows fresh that were stored under a hash of release 0.1.0, which took files as typed.

Where a kernel's own files are as they were, that hash is worked out again. Where they are not but
the machine code is the same, kernels/released_hashes.csv says so.
"""

import csv
import hashlib
import io
import json
from functools import cache
from pathlib import Path

from gemm_ladder.core.describe.backends import NVRTC
from gemm_ladder.core.describe.kernels import Kernel, load_ceilings, load_kernels, with_variants
from gemm_ladder.core.describe.sources import tokens
from gemm_ladder.core.files import read_text, write_atomically
from gemm_ladder.core.folders import Study
from gemm_ladder.study.released.kernels import released_header

TABLE = "released_hashes.csv"
KEYS = ("operation", "parameters", "entries", "min_compute_capability", "multiple_of")

# By card, which is empty for the kernel as described, and by name.
Builds = dict[tuple[str, str], Kernel]


def is_current(kernel: Kernel | None, code_hash: str) -> bool:
    """Whether a row with this hash was measured on the kernel's present code."""
    if kernel is None:
        return False
    now = (code_hash, read_table(kernel.root).get(code_hash))
    return kernel.code_hash in now or code_hash in released_hashes(kernel)


@cache
def released_hashes(kernel: Kernel) -> tuple[str, ...]:
    """With its headers as they are, and with ours as released where only comments differ."""
    if kernel.backend.version > 1:
        return ()
    return tuple(_released_hash(kernel, restored) for restored in (False, True))


def _released_hash(kernel: Kernel, restored: bool) -> str:
    def as_released(name: str, text: str) -> str:
        return old if restored and tokens(old := released_header(name)) == tokens(text) else text

    launch = kernel.description.model_dump(include=set(KEYS), exclude_defaults=True)
    if kernel.description.configurations:
        launch["family"] = kernel.description.configurations
    launch |= {f"at {shape}": _released_hash(k, restored) for shape, k in kernel.winners.items()}
    launch |= {f"or {k.name}": _released_hash(k, restored) for k in kernel.offered}
    sources = {name: as_released(name, text) for name, text in kernel.sources.items()}
    launcher = kernel.launcher_path and read_text(kernel.launcher_path)
    parts = json.dumps([sources, launch, launcher, NVRTC.options], sort_keys=True)
    return hashlib.sha256(parts.encode()).hexdigest()[:16]


def read_table(kernels: Path) -> dict[str, str]:
    """Each released hash, with the one that the same code has now."""
    path = kernels / TABLE
    return _parse(path, path.stat().st_mtime_ns) if path.is_file() else {}


@cache
def _parse(path: Path, version: int) -> dict[str, str]:
    return {row[0]: row[1] for row in csv.reader(io.StringIO(read_text(path))) if len(row) > 1}


def builds(study: Study) -> Builds:
    """Every kernel as described, and as it runs on each card."""
    from gemm_ladder.study.results.runs import card_folders
    from gemm_ladder.study.results.winners import tuned_for

    kernels = load_kernels(study)
    on_cards = {card.name: tuned_for(card, kernels) for card in card_folders(study.results)}
    return {("", "ceilings"): load_ceilings(study)} | {
        (card, name): kernel
        for card, found in ({"": kernels} | on_cards).items()
        for name, kernel in with_variants(found).items()
    }


def hashes_before(study: Study) -> dict[tuple[str, str], tuple[str, ...]]:
    """For `carry_over`. Call it before any file of kernels/ is replaced."""
    return {key: (k.code_hash, *released_hashes(k)) for key, k in builds(study).items()}


def carry_over(study: Study, before: dict[tuple[str, str], tuple[str, ...]]) -> None:
    """Adds the study's own kernels and tuning winners to the table, where the code is the same."""
    after, table = builds(study), dict(read_table(study.kernels))
    for (card, name), hashes in before.items():
        described, kernel = after.get(("", name)), after.get((card, name))
        if kernel and any(is_current(described, each) for each in before["", name]):
            table |= dict.fromkeys(hashes[1:], kernel.code_hash)
    lines = (f"{released},{now}\n" for released, now in table.items())
    write_atomically(study.kernels / TABLE, "".join(lines))
