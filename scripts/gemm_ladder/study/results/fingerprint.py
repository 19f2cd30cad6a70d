"""Lets Snakemake follow what files hold, where their dates would mislead it."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.folders import Study

FINGERPRINT = Path("build/record.sha256")
DIGESTS = Path("build/digests")


def refresh_fingerprint(study: Study) -> None:
    """Keep one file that changes whenever the report's sources do.

    Stored results cannot be a rule's outputs, or Snakemake would delete them. As plain inputs they
    would hide a removed file, and one that is published later in the same call.
    """
    layered = (f for each in study.layers for f in (each.cards, each.kernels, each.templates))
    digest = hashlib.sha256()
    for folder in (study.results, *layered):
        paths = (path for path in folder.rglob("[!.]*") if path.suffix not in (".pyc", ".log"))
        digest.update(json.dumps(_digests(folder, (p.relative_to(folder) for p in paths))).encode())
    digest.update(b"".join(map(Path.read_bytes, sorted(study.scripts.glob("[!.]*.py")))))
    write_atomically(study.root / FINGERPRINT, digest.hexdigest() + "\n")


def write_digests(path: Path, outputs: Iterable[Path]) -> None:
    write_atomically(path, json.dumps(_digests(Path(), outputs)))


def drop_outdated_digests(study: Study) -> None:
    """A file that git, an editor or a full disk has changed looks new, but must be made again."""
    for path in (study.root / DIGESTS).glob("*.json"):
        try:
            written = json.loads(path.read_bytes())
            is_intact = _digests(study.root, map(Path, written)) == written
        except (ValueError, TypeError):
            is_intact = False
        if not is_intact:
            path.unlink()


def _digests(root: Path, paths: Iterable[Path]) -> dict[str, str]:
    files = (path for path in sorted(paths) if (root / path).is_file())
    return {str(path): hashlib.sha256((root / path).read_bytes()).hexdigest() for path in files}
