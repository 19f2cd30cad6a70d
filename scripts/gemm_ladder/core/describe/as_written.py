"""Code as its author wrote it: which files it reaches. They are read, and never changed.

The text alone usually tells, which gives the same hash on every machine. Where a header's name is
computed, the compiler is asked too. Python is never run for this, since reading results needs it.
"""

import ast
import hashlib
import importlib.util
import os
import re
import sys
import sysconfig
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from gemm_ladder.core.describe.descriptions import Description
from gemm_ladder.core.describe.kernel import Kernel
from gemm_ladder.core.describe.sources import imported_names, python_code, python_nodes, tokens
from gemm_ladder.core.errors import MissingToolError
from gemm_ladder.core.files import read_text
from gemm_ladder.core.folders import normalised
from gemm_ladder.core.toolkit import prerequisites, run_nvcc

CUDA_SUFFIXES = (".cu", ".cuh", ".h", ".hpp", ".hh", ".cpp", ".cc", ".cxx", ".c", ".inl")
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(["<])([^">\n]+)', re.MULTILINE)
DEFINED_NAME = re.compile(r'^[ \t]*#[ \t]*define[ \t]+\w+[ \t]+(["<])([^">\n]+)', re.MULTILINE)
COMPUTED_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include(?![ \t]*["<])', re.MULTILINE)
COMPUTED_IMPORT = re.compile(r"sys\.path|addsitedir|spec_from_file_location|run_path")
IMPORT_BY_NAME = re.compile(r"""(?:import_module|__import__)\(\s*f?["'](\w+)""")
HASHED_KEYS = {"call", "function", "column_major", "dtypes", "inexact"}
FRAMEWORKS = {"cupy", "gemm_ladder", "numpy", "torch", "triton"}  # even if built from source

Files = dict[Path, str]  # the sources come first


def files_of(kernel: Kernel) -> Files:
    """With the user's headers that any branch of an #if would reach, or the user's modules."""
    described, sources, include = kernel.description, source_paths(kernel), include_folders(kernel)
    files = _reached(sources, include)
    more_flags = os.environ.get("NVCC_PREPEND_FLAGS") or os.environ.get("NVCC_APPEND_FLAGS")
    if described.call and (more_flags or any(map(COMPUTED_INCLUDE.search, files.values()))):
        computed = _included_by(sources, include, macros(described, files))
        return _reached([*files, *computed], include)
    return files


def source_paths(kernel: Kernel) -> list[Path]:
    more = (normalised(kernel.description_path.parent / f) for f in kernel.description.sources)
    return [*filter(None, [kernel.source_path]), *more]


def include_folders(kernel: Kernel) -> list[Path]:
    """The description's, and those of the user's headers that the environment names."""
    listed = os.pathsep.join(os.environ.get(name, "") for name in ("CPATH", "CPLUS_INCLUDE_PATH"))
    others = (normalised(Path(folder)) for folder in listed.split(os.pathsep) if folder)
    own = [normalised(kernel.description_path.parent / f) for f in kernel.description.include]
    return own + [folder for folder in others if not _is_the_toolkits(folder)]


def macros(described: Description, files: Files) -> str:
    """The #defines that go before the source."""
    pairs = [each.partition("=") for each in described.defines]
    defined = {name: value if equals else "1" for name, equals, value in pairs}
    defined |= {n: str(v) for n, v in described.parameters.items() if is_macro(n, described, files)}
    return "".join(f"#define {name} {value}\n" for name, value in defined.items())


def is_macro(parameter: str, described: Description, files: Files) -> bool:
    """Not if the source declares that name, as in `template <int tile>`: only the call sees it."""
    name = rf"\b{parameter}\b"
    texts = (text for text in files.values() if re.search(name, text))
    code = "\n".join(" ".join(tokens(text)) for text in texts)
    if re.search(rf"# (el)?if.*{name}", code):
        return True
    if not re.search(name, code):
        return not re.search(name, described.call)
    code = re.sub(rf"# (pragma|define (?!{name}))\w*.*", "", code)
    return not re.search(rf"\b(?!return |else |case )\w+ {name}|{name} (= |\[|\.)", code)


def imports_torch(files: Files) -> bool:
    """The files beside the source decide. A package elsewhere may serve CuPy's arrays too."""
    beside = (text for path, text in files.items() if next(iter(files)).parent in path.parents)
    near, every = imported_names(*beside), imported_names(*files.values())
    return "torch" in near or ("torch" in every and "cupy" not in every)


def code_of(kernel: Kernel) -> dict[str, Any]:
    """For the hash: the code as written, or the user's modules that a launcher imports."""
    described, files = kernel.description, kernel.files
    if kernel.launcher_path:
        _, *modules = map(python_code, _reached([kernel.launcher_path], []).values())
        return {"modules": modules} if modules else {}

    def code(path: Path, text: str) -> Any:
        if path.suffix == ".py":
            return python_code(text)
        # A library's headers count with their comments, since they may be megabytes.
        of_a_library = any(folder in path.parents for folder in libraries)
        return hashlib.sha256(text.encode()).hexdigest() if of_a_library else tokens(text)

    libraries = [each for each in include_folders(kernel) if each not in next(iter(files)).parents]
    defined = [tokens(text)] if described.call and (text := macros(described, files)) else []
    keys = described.model_dump(include=HASHED_KEYS, exclude_defaults=True)
    return keys | {"code": [*map(code, files, files.values()), *defined]}


def _reached(sources: Sequence[Path], include: Sequence[Path]) -> Files:
    found, unread = Files(), list(sources)
    while unread:
        if (path := normalised(unread.pop(0))) in found:
            continue
        if path.suffix == ".so":  # an extension module
            found[path] = hashlib.sha256(path.read_bytes()).hexdigest()
            continue
        found[path] = text = read_text(path, errors="replace")  # comments may be in any encoding
        is_python = path.suffix == ".py"
        unread += _modules(path, text, sources[0]) if is_python else _headers(path, text, include)
    return found


def _headers(path: Path, text: str, include: Sequence[Path]) -> Iterator[Path]:
    defined = (each for each in DEFINED_NAME.findall(text) if each[1].endswith(CUDA_SUFFIXES))
    for mark, name in (*INCLUDE.findall(text), *defined):
        folders = [path.parent, *include] if mark == '"' else include
        yield from [folder / name for folder in folders if (folder / name).is_file()][:1]


def _included_by(sources: Sequence[Path], include: Sequence[Path], defined: str) -> list[Path]:
    """For an old card and a new one, since a hash is no card's."""
    targets = (f"-gencode=arch=compute_{sm},code=sm_{sm}" for sm in ("75", "86", "90a"))
    options = [*targets, *(f"-I{folder}" for folder in include), "-include=macros.h", "-x=cu"]
    rules = ""
    with tempfile.TemporaryDirectory() as folder, suppress(MissingToolError):
        Path(folder, "macros.h").write_text(defined, encoding="utf-8")
        rules = "".join(run_nvcc(folder, "-MM", *options, str(each))[1] for each in sources)
    return [path for path in prerequisites(rules) if not any(map(_is_the_toolkits, path.parents))]


def _is_the_toolkits(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("cuda_runtime.h", "cublas_v2.h"))


def _modules(path: Path, text: str, source: Path) -> Iterator[Path]:
    """A package counts whole. So does a file that a string names, as an extension's source."""
    values = (node.value for node in python_nodes(text) if isinstance(node, ast.Constant))
    strings = [value for value in values if isinstance(value, str)]
    names, folders = imported_names(text) | set(IMPORT_BY_NAME.findall(text)), [source.parent]
    named = [path.parent / each for each in strings if each.endswith(CUDA_SUFFIXES)]
    if COMPUTED_IMPORT.search(text):  # then any string may be a module's file or folder
        near = (above / each for above in path.parents[:3] for each in ("", *strings))
        folders += filter(os.path.isdir, near)
        named += [folder / each for folder in folders for each in strings if each.endswith(".py")]
    for name in sorted(names):
        places = [folder / each for folder in folders for each in (f"{name}.py", name)]
        beside = [*filter(os.path.exists, places[:2])]
        for place in beside or _elsewhere(name, places[2:]):
            yield from filter(Path.is_file, [place])
            yield from (*sorted(place.rglob("*.py")), *sorted(place.rglob("*.so")))
    yield from filter(os.path.isfile, named)


def _elsewhere(name: str, places: list[Path]) -> list[Path]:
    """Those of the user's, and where Python finds it. Looking runs none of its code."""
    if name in FRAMEWORKS or name in sys.stdlib_module_names:
        return []
    with suppress(ImportError, ValueError):
        if found := importlib.util.find_spec(name):
            places += map(Path, found.submodule_search_locations or [found.origin or name])
    there = filter(os.path.exists, map(normalised, places))
    # A library's is not the user's, unless pip has installed it from a folder.
    return [p for p in there if p in _from_folders() or not any(map(_is_a_site, p.parents))]


@cache
def _is_a_site(folder: Path) -> bool:
    return folder == Path(sysconfig.get_path("stdlib")) or any(folder.glob("*.dist-info"))


@cache
def _from_folders() -> set[Path]:
    return {
        Path(str(package.locate_file(file.parts[0])))
        for package in metadata.distributions()
        if "dir_info" in (package.read_text("direct_url.json") or "")
        and "conda" not in (package.read_text("INSTALLER") or "")
        for file in package.files or ()
    }
