"""A kernel's files: finding them, and reducing them to what decides the code that runs."""

import ast
import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from gemm_ladder.core.files import read_text
from gemm_ladder.core.folders import Study

CUDA_SUFFIXES = (".cu", ".cuh", ".h", ".hpp", ".hh", ".cpp", ".cc", ".cxx", ".c", ".inl")
PARAMETERS = "parameters.cuh"  # written for each build, from the description
INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)
TOKEN = re.compile(
    r"""(?P<comment> //[^\n]* | /\*.*?\*/ )
    | R"(\w*)\(.*?\)\2" | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*'
    | \#[ \t]*define[ \t]+\w+\(                  # only here does a space before ( matter
    | \.?\d(?:[eEpP][-+]|[\w.'])* | \w+
    | <<= | >>= | \+\+ | -- | -> | && | \|\| | << | >> | :: | \#\# | [-+*/%&|^<>=!]= | \n | \S""",
    re.VERBOSE | re.DOTALL,
)


def with_headers(source: Path, kernels: Path) -> dict[str, str]:
    """The file, then each header of the study that it reaches, by the name that it uses."""
    above = (folder for folder in source.parents if kernels in folder.parents)
    roots = (layer.kernels for layer in Study(kernels.parent).layers)
    folders = [
        source.parent,
        *above,
        *(each for root in roots for each in (root / "include", root)),
    ]
    found = {source.name: read_text(source), PARAMETERS: ""}
    unread = [found[source.name]]
    while unread:
        for name in INCLUDE.findall(unread.pop()):
            path = next(filter(Path.is_file, (folder / name for folder in folders)), None)
            if path and name not in found:
                found[name] = read_text(path)
                unread.append(found[name])
    return found


def cuda_code(sources: Mapping[str, str]) -> list[str]:
    """Each file's tokens. A header is known by its place in the list, and not by its name."""
    places = {f'"{name}"': f"<{place}>" for place, name in enumerate(sources)}
    texts = (text for name, text in sources.items() if name != PARAMETERS)
    return [" ".join(places.get(token, token) for token in tokens(text)) for text in texts]


@cache
def tokens(text: str) -> tuple[str, ...]:
    """Without comments, and with no line ends but those that end a directive."""

    def read() -> Iterator[str]:
        in_directive = False
        for match in TOKEN.finditer(text.replace("\\\n", "") + "\n"):
            if not match["comment"] and (in_directive or match[0] != "\n"):
                in_directive = match[0] != "\n" and (in_directive or match[0][0] == "#")
                yield match[0]

    return tuple(read())


@cache
def python_code(text: str) -> Any:
    """The syntax tree, less docstrings and our own imports. `ast.dump` differs between Pythons."""

    def matters(node: Any) -> bool:
        match node:
            case ast.Expr(value=ast.Constant()):
                return False
            case ast.ImportFrom(module=str(module), names=names):
                return not module.startswith("gemm_ladder.") or any(n.asname for n in names)
        return True

    def plain(node: Any) -> Any:
        if isinstance(node, list):
            return [plain(each) for each in node if matters(each)]
        if isinstance(node, ast.Constant) or not isinstance(node, ast.AST):
            return repr(getattr(node, "value", node))
        fields = {name: plain(v) for name, v in ast.iter_fields(node) if v not in (None, [])}
        return [type(node).__name__, fields]

    try:
        return plain(ast.parse(text))
    except SyntaxError:  # the job that runs it will say so
        return text


def imported_names(*texts: str) -> set[str]:
    nodes = [node for text in texts for node in python_nodes(text)]
    names = [each.name for node in nodes if isinstance(node, ast.Import) for each in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module]
    return {name.partition(".")[0] for name in names}


@cache
def python_nodes(text: str) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(text)))
    except SyntaxError:  # whatever runs it will say so
        return []
