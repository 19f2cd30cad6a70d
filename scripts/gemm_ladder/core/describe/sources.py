"""A kernel's files: finding them, and reducing them to what decides the code that runs."""

import ast
import hashlib
import json
import re
import sys
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gemm_ladder.core.files import read_text
from gemm_ladder.core.folders import Study, bundled_study

if TYPE_CHECKING:
    from gemm_ladder.core.describe.kernel import Kernel

LAUNCH_KEYS = "operation parameters configurations entries min_compute_capability multiple_of"
SCHEDULING = bundled_study().kernels / "include/gemm_scheduling.py"  # which launchers may import
# A launcher that imports no others cannot load a module of the user's.
PLAIN_IMPORTS = {*sys.stdlib_module_names, "gemm_ladder"} - {"importlib", "runpy", "site", "sys"}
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


def sources_of(kernel: "Kernel") -> dict[str, str]:
    """For NVRTC: the .cu file, then each header that it reaches, by the name that it uses."""
    described, source, kernels = kernel.description, kernel.source_path, kernel.root
    if not (source and described.entries):
        return {}
    above = (folder for folder in source.parents if kernels in folder.parents)
    roots = (layer.kernels for layer in Study(kernels.parent).layers)
    folders = [source.parent, *above, *(f for root in roots for f in (root / "include", root))]
    found = {source.name: read_text(source), PARAMETERS: ""}
    unread = [found[source.name]]
    while unread:
        for name in INCLUDE.findall(unread.pop()):
            path = next(filter(Path.is_file, (folder / name for folder in folders)), None)
            if path and name not in found:
                found[name] = read_text(path)
                unread.append(found[name])
    # Without those that only a launcher reads, so that tuning one compiles nothing again.
    words = set(re.findall(r"\w+", " ".join(found.values())))
    found[PARAMETERS] = "#pragma once\n" + "".join(
        f"constexpr int {name} = {value};\n"
        for name, value in described.parameters.items()
        if name in words or not (described.launcher and described.tuning)
    )
    if half := kernel.precision.half:
        found[PARAMETERS] += f"using Half = struct {half};\n"
    return found


def hash_of(kernel: "Kernel") -> str:
    """Follows what decides the code that runs, and not comments, layout or place."""
    launch = kernel.description.model_dump(include={*LAUNCH_KEYS.split()}, exclude_defaults=True)
    launch |= {f"at {shape}": winner.code_hash for shape, winner in kernel.winners.items()}
    launch |= {f"or {each.name}": each.code_hash for each in kernel.offered}
    text = read_text(kernel.launcher_path) if kernel.launcher_path else None
    if SCHEDULING.stem in (imports := imported_names(text or "")):
        launch["scheduling"] = python_code(read_text(SCHEDULING))
    if kernel.files or imports - PLAIN_IMPORTS - {SCHEDULING.stem}:
        from gemm_ladder.core.describe.as_written import code_of

        launch |= code_of(kernel)
    names = tuple(kernel.sources)
    cuda = [cuda_code(kernel.sources[name], names) for name in names if name != PARAMETERS]
    backend = kernel.backend.name, kernel.backend.version, kernel.backend.options
    expressions = json.dumps(launch, sort_keys=True).replace(" ", "")
    parts = json.dumps([cuda, expressions, None if text is None else python_code(text), backend])
    return hashlib.sha256(parts.encode()).hexdigest()[:16]


@cache
def cuda_code(text: str, files: tuple[str, ...]) -> str:
    """A header is known by its place among the files, and not by its name."""
    places = {f'"{name}"': f"<{place}>" for place, name in enumerate(files)}
    return " ".join(places.get(token, token) for token in tokens(text))


@cache
def tokens(text: str) -> tuple[str, ...]:
    """Without comments, and with no line ends but those that end a directive."""
    found, in_directive = [], False
    for match in TOKEN.finditer(text.replace("\\\n", "") + "\n"):
        if not match["comment"] and (in_directive or match[0] != "\n"):
            in_directive = match[0] != "\n" and (in_directive or match[0][0] == "#")
            found.append(match[0])
    return tuple(found)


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
