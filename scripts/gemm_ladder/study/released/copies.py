"""Which files of a study are copies of ours, known by their digests.

`init` and `upgrade` list what they wrote in the study's own MANIFEST. digests/ has that list for
each release that wrote none. This module needs no dependency, as `init` needs none.
"""

import hashlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path

from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.files import read_text
from gemm_ladder.core.folders import bundled_study

# Both by the path inside the study.
Files = dict[str, bytes]
Digests = dict[str, str]

# What `init` lays out. pyproject.toml puts the same into the wheel.
WORKFLOW = ("Snakefile", "workflow", "report/templates")
COPIED = (*WORKFLOW, "kernels", "docs", "requirements.lock", "requirements-cuda12.lock")
PARTS = (*COPIED, "config", "results")  # these two are the user's from then on
LITTER = (".*", "__pycache__", "*.pyc", "*~")

MANIFEST = ".gemm-ladder.sha256"
UNFINISHED = ".gemm-ladder.upgrading"  # names the backup while an upgrade is under way
OUTDATED = "This study is from another version of gemm-ladder: run `gemm-ladder upgrade` in it."


def files_under(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for child in sorted(path.iterdir()) if path.is_dir() else ():
        if not any(child.match(pattern) for pattern in LITTER):
            yield from files_under(child)


def read_files(root: Path, parts: tuple[str, ...] = COPIED) -> Files:
    paths = (path for part in parts for path in files_under(root / part))
    return {str(path.relative_to(root)): path.read_bytes() for path in paths}


def digest(content: bytes) -> str:
    """The same for a copy that git or an editor has saved in Windows' way."""
    return hashlib.sha256(content.removeprefix(BOM_UTF8).replace(b"\r\n", b"\n")).hexdigest()


def manifest_of(files: Files) -> bytes:
    """In the format of sha256sum."""
    return "".join(f"{digest(files[name])}  {name}\n" for name in sorted(files)).encode()


def read_manifest(path: Path) -> Digests:
    lines = (line.partition("  ") for line in read_text(path).splitlines())
    return {name: value for value, _, name in lines if name}


def laid_out(root: Path) -> Digests:
    """What the study was given: by its own list, else by that of the release most like it."""
    if (root / MANIFEST).is_file():
        return read_manifest(root / MANIFEST)
    found = {(name, digest(content)) for name, content in read_files(root).items()}
    releases = map(read_manifest, sorted(Path(__file__).with_name("digests").glob("*.sha256")))
    return max(releases, key=lambda digests: len(found & digests.items()))


def refuse_if_outdated(root: Path) -> None:
    """The workflow uses the package's internals, so it runs only with the version it came from."""
    if (root / UNFINISHED).exists():
        raise StudyError(OUTDATED)
    if (root / MANIFEST).is_file():
        ours = read_files(bundled_study().root, WORKFLOW)
        for name, given in read_manifest(root / MANIFEST).items():
            if name.startswith(WORKFLOW) and given != digest(ours.get(name, b"")):
                raise StudyError(OUTDATED)
