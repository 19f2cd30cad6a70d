"""Builds a CUDA file as its author wrote it, with the kernel's `call`, into a shared library."""

import hashlib
import os
import re
import subprocess
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gemm_ladder.core.cache import cached
from gemm_ladder.core.compile.nvrtc import architecture
from gemm_ladder.core.describe.as_written import include_folders, macros, source_paths
from gemm_ladder.core.describe.backends import NVCC
from gemm_ladder.core.describe.kernel import Kernel, Launch
from gemm_ladder.core.describe.shapes import HEADLINE
from gemm_ladder.core.errors import CompileError
from gemm_ladder.core.files import read_text
from gemm_ladder.core.toolkit import in_wheels, prerequisites, run_nvcc

ENTRY = "gemm_ladder_call"
DRY_RUN = Path(__file__).with_name("dry_run.cpp")
DRY_RUN_SECONDS = 10
LONGEST_NAME = 80  # those of CUTLASS's templates run to thousands

# Each type's name in C++, and the header that declares it.
C_TYPES = {
    "float32": ("float", "cstddef"),
    "float64": ("double", "cstddef"),
    "int32": ("int", "cstddef"),
    "float16": ("__half", "cuda_fp16.h"),
    "bfloat16": ("__nv_bfloat16", "cuda_bf16.h"),
}

# A header that was cut from a program often counts on these three. Pointers are not const, as
# many kernels' are not. The `#line`s make the compiler's messages name the call.
WRAPPER = """\
#include <cassert>
#include <cstdint>
#include <cstdio>
#include <{header}>
#include "{source}"
{undefine}
static void gemm_ladder_body({arguments}) {{
{parameters}
#line 1 "call"
{call}
;}}

extern "C" __attribute__((visibility("default"))) const char* {entry}(
    int m, int n, int k, double alpha, {type}* a, {type}* b, double beta, {type}* c,
    void* stream) {{
  gemm_ladder_body(m, n, k, alpha, a, b, beta, c, (cudaStream_t)stream);
  const cudaError_t error = cudaGetLastError();
  return error ? cudaGetErrorString(error) : nullptr;
}}
"""
PARAMETER = "#undef {0}\n[[maybe_unused]] constexpr int {0} = {1};"
# The file's own main, and whatever only that needs, is dropped.
HOST_OPTIONS = "-Xcompiler=-fPIC,-fvisibility=hidden,-ffunction-sections,-fdata-sections"
DROP_UNUSED = "-Xlinker=--gc-sections"
# A missing symbol is only listed, since those of NVIDIA's libraries are found on loading.
LINK_OPTIONS = (
    "-shared",
    "-Xlinker=--exclude-libs=ALL,--no-undefined,--warn-unresolved-symbols",
    "-Xlinker=--strip-all,--build-id=none",
)
UNDEFINED = re.compile(r"(?:undefined reference to|Unresolved extern function) [`'](.+?)'")
NVIDIAS = re.compile(r"cu(blas|rand)?[A-Z]\w*$")
BUILD_FOLDERS_DIGEST = re.compile(rb"[0-9a-f]{8}(?=_\d+_\w+?_cu)")  # in the names of local things
NEEDS_DEVICE_LINK = re.compile("Unresolved extern function|treated as a static definition")


class Built(NamedTuple):
    library: Path
    log: str
    machine_code: bytes  # the same from any build of the same code
    launches: dict[str, Launch]  # at 4096, as far as the call's host code gets without a card
    libraries: set[str]  # those of NVIDIA's that it calls, besides the driver


def call_arguments(kernel: Kernel) -> str:
    """What a `call` may name."""
    element, scalar = (C_TYPES[t][0] for t in (kernel.precision.dtype, kernel.precision.sum_dtype))
    return (
        f"int m, int n, int k, {scalar} alpha, {element}* a, {element}* b, {scalar} beta, "
        f"{element}* c, cudaStream_t stream"
    )


def build(kernel: Kernel, sm: int) -> Built:
    """Cached on disk, by the content of every file that the compiler reads."""
    target = architecture(sm)
    code = f"-gencode=arch={target.replace('sm', 'compute')},code={target}"
    options = [*NVCC.options, code, HOST_OPTIONS, "-Xptxas=-v", "-include=macros.h"]
    options += [f"-I{folder}" for folder in include_folders(kernel)]
    # A toolkit may come without cuBLAS, whose header many kernels include.
    options += [f"-isystem={path.parent}" for path in in_wheels("nvidia-cublas", "cublas_v2.h")]
    others = {f"source{i}.cu": f'#include "{p}"\n' for i, p in enumerate(source_paths(kernel)[1:])}
    units = {"call.cu": _wrapper(kernel), **others}
    written = units | {"macros.h": macros(kernel.description, kernel.files)}
    size = HEADLINE.rounded_up(kernel.multiples)

    with tempfile.TemporaryDirectory() as folder:
        for name, text in written.items():
            Path(folder, name).write_text(text, encoding="utf-8")

        def library_and_log() -> bytes:
            objects = [name.replace(".cu", ".o") for name in units]
            log = _compile(folder, [*options, "-c", *units], bool(others))
            log += _link(folder, code, *objects) + _dry_run(folder, [code, *objects], size)
            return b"\0".join([Path(folder, "call.so").read_bytes(), log.encode()])

        rules = "".join(_in_either_standard(folder, *options, "-M", unit) for unit in units)
        read = {str(p): hashlib.sha256(p.read_bytes()).hexdigest() for p in prerequisites(rules)}
        switches = {name: value for name, value in os.environ.items() if name.startswith("NVCC_")}
        texts = list(kernel.files.values())  # also those that only another standard would read
        inputs = [written, read, texts, options, switches, size, nvcc_version()]
        kept = cached(inputs, library_and_log)
    library, _, said = kept.content.rpartition(b"\0")
    found = re.findall(r"^launch (\S+) (\d+) (\d+)$", log := said.decode(), re.MULTILINE)
    launches = {name: Launch((int(threads),), int(shared)) for name, threads, shared in found}
    libraries = set(re.findall(r"^loads (cublasLt|cublas|curand)", log, re.MULTILINE))
    return Built(kept.path, log, BUILD_FOLDERS_DIGEST.sub(b"", library), launches, libraries)


def demangled(text: str) -> str:
    """With C++ names as they are in the source, less their arguments."""
    with suppress(OSError, subprocess.CalledProcessError):
        command = ["c++filt", "--no-params", "--no-recurse-limit"]
        text = subprocess.check_output(command, input=text, text=True)
    return text if len(text) <= LONGEST_NAME else f"{text[:LONGEST_NAME]}..."


@cache
def nvcc_version() -> str:
    return "".join(re.findall(r"\bV(\d[\d.]*)", run_nvcc(".", "--version")[1]))


def _wrapper(kernel: Kernel) -> str:
    element, header = C_TYPES[kernel.precision.dtype]
    arguments, parameters = call_arguments(kernel), kernel.description.parameters.items()
    return WRAPPER.format(
        header=header,
        source=kernel.source_path,
        undefine=re.sub(r"\S+ (\w+)(, |$)", r"#undef \1\n", arguments),
        arguments=arguments,
        parameters="\n".join(PARAMETER.format(*pair) for pair in parameters),
        call=kernel.description.call,
        entry=ENTRY,
        type=element,
    )


def _compile(folder: str, words: list[str], has_others: bool) -> str:
    """Relocatable device code can be slower, so it is only for files that need each other's."""
    try:
        log = _in_either_standard(folder, *words)
        if not (NEEDS_DEVICE_LINK.search(log) and has_others):
            return log
    except CompileError as error:
        if not (NEEDS_DEVICE_LINK.search(str(error)) and has_others):
            _refuse_missing(UNDEFINED.findall(str(error)))
            raise
    return _in_either_standard(folder, "-rdc=true", *words)


def _link(folder: str, *words: str) -> str:
    linked, log = run_nvcc(folder, DROP_UNUSED, *LINK_OPTIONS, *words, "-o", "call.so")
    names = UNDEFINED.findall(log.replace("Undefined", "undefined"))
    _refuse_missing([name for name in names if not NVIDIAS.match(name)])
    if not linked:
        raise CompileError(log)
    return "".join(f"loads {name}\n" for name in dict.fromkeys(names))


def _refuse_missing(symbols: list[str]) -> None:
    if names := ", ".join(dict.fromkeys(demangled(name).partition("(")[0] for name in symbols)):
        remedy = "Add the file that has it with --source, or under `sources` in the description"
        raise CompileError(f"link error: undefined symbol {names}. {remedy}")


def _dry_run(folder: str, words: list[str], size: tuple[int, ...]) -> str:
    """A line for each launch. Empty if the call's host code cannot run without a card."""
    wrapped = [f"-Xlinker=--wrap={f}" for f in re.findall(r"__wrap_(\w+)", read_text(DRY_RUN))]
    link = (DROP_UNUSED, "-Xlinker=--unresolved-symbols=ignore-all", *wrapped)
    run_nvcc(folder, *link, *words, str(DRY_RUN), "-o", "dry_run")
    with suppress(OSError, subprocess.TimeoutExpired):
        printed = subprocess.run(
            ["./dry_run", *map(str, size)],
            cwd=folder,
            env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=DRY_RUN_SECONDS,
        ).stdout.decode(errors="replace")
        return "".join(dict.fromkeys(re.findall(r"^launch .*\n", printed, re.MULTILINE)))
    return ""


def _in_either_standard(folder: str, *words: str) -> str:
    """Each refuses some files that the other takes. The one with fewer errors is the file's own."""
    errors = []
    for standard in ("-std=c++17", "-std=c++20"):
        succeeded, said = run_nvcc(folder, standard, *words)
        if succeeded:
            return said
        errors.append(said)
    raise CompileError(min(errors, key=lambda said: said.count("error")))
