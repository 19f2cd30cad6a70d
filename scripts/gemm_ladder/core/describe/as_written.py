"""Code as its author wrote it: which files it reaches. They are read, and never changed."""

import ast
import hashlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from gemm_ladder.core.describe.sources import python_code, tokens
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.folders import shown

ANY_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(["<])([^">\n]+)', re.MULTILINE)

Files = dict[Path, str]  # the source comes first


def cuda_files(source: Path, include: Sequence[Path]) -> Files:
    """With each header beside it or in `include` that any branch of an #if would reach."""

    def headers(path: Path, text: str) -> Iterator[Path]:
        for mark, name in ANY_INCLUDE.findall(text):
            folders = [path.parent, *include] if mark == '"' else include
            yield from [folder / name for folder in folders if (folder / name).is_file()][:1]

    return _reached(source, headers)


def python_files(source: Path) -> Files:
    """With the modules and packages beside it that it imports."""

    def modules(path: Path, text: str) -> Iterator[Path]:
        for name in sorted(_imports(text)):
            yield from filter(Path.is_file, [source.with_name(f"{name}.py")])
            yield from sorted(source.with_name(name).rglob("*.py"))

    return _reached(source, modules)


def imports_torch(files: Files) -> bool:
    return any("torch" in _imports(text) for text in files.values())


def code_of(files: Files, include: Sequence[Path]) -> list[Any]:
    """For the hash. A library's headers count with their comments, since they may be megabytes."""

    def code(path: Path, text: str) -> Any:
        if path.suffix == ".py":
            return python_code(text)
        of_a_library = any(folder in path.parents for folder in libraries)
        return hashlib.sha256(text.encode()).hexdigest() if of_a_library else tokens(text)

    libraries = [folder for folder in include if folder not in next(iter(files)).parents]
    return [code(path, text) for path, text in files.items()]


def normalised(path: Path) -> Path:
    """Absolute and without `..`, but through the same links."""
    return Path(os.path.normpath(path.absolute()))


def _reached(source: Path, follow: Callable[[Path, str], Iterator[Path]]) -> Files:
    found: Files = {}
    unread = [source]
    while unread:
        if (path := normalised(unread.pop(0))) not in found:
            try:  # compilers take comments in any encoding
                found[path] = path.read_text(encoding="utf-8-sig", errors="replace")
            except OSError as error:
                raise StudyError(f"{shown(path)} cannot be read: {error.strerror}.") from None
            unread += follow(path, found[path])
    return found


def _imports(text: str) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except SyntaxError:  # whatever runs it will say so
        return set()
    names = [each.name for node in nodes if isinstance(node, ast.Import) for each in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module]
    return {name.partition(".")[0] for name in names}
