"""The files of a study. This module needs no dependency, so that `init` can hand out the locks."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path, PurePath

from gemm_ladder import __version__
from gemm_ladder.core.folders import Study, bundled_study

Files = dict[str, bytes]  # by the path inside the study

STARTER = Path(__file__).parent / "cli" / "starter" / "study"
SHARED_HEADERS = "kernels/include/"
LITTER = (".*", "__pycache__", "*.pyc", "*~")
GITIGNORE = b"/.snakemake/\n/.venv/\n/backups/\n/build/\n__pycache__/\n*.partial\n"
NAMES_A_FILE = re.compile(
    rb"""^\s*(?:#\s*include|(?:launcher|source)\s*:)\s*["']?([\w./-]+)""", re.M
)


def read_files(root: Path, parts: Iterable[str]) -> Files:
    """Each part is a pattern, of files or of whole folders."""
    paths = (path for part in parts for top in sorted(root.glob(part)) for path in _under(top))
    return {str(path.relative_to(root)): path.read_bytes() for path in paths}


def _under(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for child in sorted(path.iterdir()) if path.is_dir() else ():
        if not any(child.match(pattern) for pattern in LITTER):
            yield from _under(child)


def name_in(study: Study, path: Path) -> str:
    """Of a kernel's file, what `study.find` takes to give it."""
    for layer in study.layers:
        if path.is_relative_to(layer.kernels):
            return path.relative_to(layer.root).as_posix()
    return os.path.relpath(path, study.root)


def frame() -> Files:
    """What makes a folder a study, and says which version and dependencies it runs with."""
    files = read_files(STARTER, ["*"])
    pins = files["environment.yml"].decode().replace("VERSION", __version__)
    files["environment.yml"] = pins.replace("ORIGIN", _origin()).encode()
    files |= read_files(bundled_study().root, ["config/*.yaml", "workflow/profiles", "*.lock"])
    empty = ("kernels", "scripts", "workflow/rules", "report/templates/sections")
    return files | {f"{folder}/.gitkeep": b"" for folder in empty}


def _origin() -> str:
    """Where pip can find the package again, as it is on no registry. A local path stays private."""
    for installed in metadata.distributions(name="gemm-ladder"):
        origin = json.loads(installed.read_text("direct_url.json") or "{}")
        if "vcs_info" in origin and not origin["url"].startswith("file:"):
            return f"gemm-ladder @ git+{origin['url']}@{origin['vcs_info']['commit_id']}"
    return "--find-links .  # put the package's wheel beside this file"


def kernel_files(files: Files, description: str) -> set[str]:
    """The description, and the source, launcher and headers that it reaches."""
    path = PurePath(description)
    folders = (*path.parents[:-1], PurePath(SHARED_HEADERS))
    unread, found = [description, str(path.with_suffix(".cu"))], set()
    while unread:
        if (name := unread.pop()) in files and name not in found:
            found.add(name)
            for named in map(os.fsdecode, NAMES_A_FILE.findall(files[name])):
                places = (os.path.normpath(folder / named) for folder in folders)
                unread += [place for place in places if place in files][:1]
    return found
