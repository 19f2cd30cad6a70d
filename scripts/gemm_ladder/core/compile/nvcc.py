"""Builds a CUDA file as its author wrote it, with the kernel's `call`, into a shared library."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from gemm_ladder.core.cache import cache_folder
from gemm_ladder.core.compile.nvrtc import CompileError, architecture
from gemm_ladder.core.describe.backends import NVCC
from gemm_ladder.core.describe.kernels import Kernel, Launch
from gemm_ladder.core.describe.shapes import HEADLINE
from gemm_ladder.core.files import read_text, write_atomically
from gemm_ladder.core.patience import output_of

ENTRY = "gemm_ladder_call"
DRY_RUN = Path(__file__).with_name("dry_run.cpp")
DRY_RUN_SECONDS = 10
COMPILE_SECONDS = 1200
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
# The file's own main, and whatever only that needs, is dropped.
HOST_OPTIONS = "-Xcompiler=-fPIC,-fvisibility=hidden,-ffunction-sections,-fdata-sections"
DROP_UNUSED = "-Xlinker=--gc-sections"


class Built(NamedTuple):
    library: Path
    log: str

    @property
    def object_file(self) -> Path:
        return self.library.with_suffix(".o")


def call_arguments(kernel: Kernel) -> str:
    """What a `call` may name."""
    element, scalar = (C_TYPES[t][0] for t in (kernel.precision.dtype, kernel.precision.sum_dtype))
    return (
        f"int m, int n, int k, {scalar} alpha, {element}* a, {element}* b, {scalar} beta, "
        f"{element}* c, cudaStream_t stream"
    )


def build(kernel: Kernel, sm: int) -> Built:
    """Results are cached on disk."""
    target = architecture(sm)
    code = f"-gencode=arch={target.replace('sm', 'compute')},code={target}"
    options = [*NVCC.options, code, HOST_OPTIONS, "--resource-usage"]
    options += [f"-I{folder}" for folder in kernel.include_folders]
    # A toolkit may come without cuBLAS, whose header many kernels include.
    options += [f"-isystem={path.parent}" for path in _in_wheels("nvidia-cublas", "cublas_v2.h")]
    wrapper = _wrapper(kernel)
    switches = {name: value for name, value in os.environ.items() if name.startswith("NVCC_")}
    inputs = [wrapper, list(kernel.files.values()), options, switches, nvcc_version()]
    key = hashlib.sha256(json.dumps(inputs).encode()).hexdigest()
    library = cache_folder() / f"{key}.so"
    log = library.with_suffix(".log")  # written last
    if not (log.is_file() and library.is_file()):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "call.cu").write_text(wrapper, encoding="utf-8")
            said = _in_either_standard(folder, *options, "-c", "call.cu", "-o", "call.o")
            link = (DROP_UNUSED, "-Xlinker=--exclude-libs=ALL", "-shared")
            _nvcc(folder, code, *link, "call.o", "-o", "call.so")
            for suffix in (".o", ".so"):
                write_atomically(
                    library.with_suffix(suffix), Path(folder, f"call{suffix}").read_bytes()
                )
        write_atomically(log, said)
    return Built(library, read_text(log))


def launches(kernel: Kernel, built: Built) -> dict[str, Launch]:
    """What the call launches at 4096, as far as its host code gets without a card."""
    wrapped = [
        f"-Xlinker=--wrap={name}" for name in re.findall(r"__wrap_(\w+)", read_text(DRY_RUN))
    ]
    link = (DROP_UNUSED, "-Xlinker=--unresolved-symbols=ignore-all", *wrapped)
    with tempfile.TemporaryDirectory() as folder:
        try:
            _nvcc(folder, *link, str(built.object_file), str(DRY_RUN), "-o", "dry_run")
            printed = subprocess.run(
                ["./dry_run", *map(str, HEADLINE.rounded_up(kernel.multiples))],
                cwd=folder,
                env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=DRY_RUN_SECONDS,
            ).stdout.decode(errors="replace")
        except (CompileError, OSError, subprocess.TimeoutExpired):
            return {}
    found = re.findall(r"^launch (\S+) (\d+) (\d+)$", printed, re.MULTILINE)
    return {name: Launch((int(threads),), int(shared)) for name, threads, shared in found}


def demangled(text: str) -> str:
    """With C++ names as they are in the source, less their arguments."""
    with suppress(OSError, subprocess.CalledProcessError):
        command = ["c++filt", "--no-params", "--no-recurse-limit"]
        text = subprocess.check_output(command, input=text, text=True)
    return text if len(text) <= LONGEST_NAME else f"{text[:LONGEST_NAME]}..."


def find_nvcc() -> str:
    if found := shutil.which("nvcc") or next(iter(_in_wheels("nvidia-cuda-nvcc", "nvcc")), None):
        return str(found)
    raise CompileError("error: there is no nvcc on the PATH, and nvidia-cuda-nvcc is not installed")


@cache
def nvcc_version() -> str:
    return "".join(re.findall(r"\bV(\d[\d.]*)", _nvcc(".", "--version")))


def _wrapper(kernel: Kernel) -> str:
    element, header = C_TYPES[kernel.precision.dtype]
    described, names = kernel.description, ("m", "n", "k", "alpha", "a", "b", "beta", "c", "stream")
    return WRAPPER.format(
        header=header,
        source=kernel.source_path,
        undefine="\n".join(f"#undef {name}" for name in names),
        arguments=call_arguments(kernel),
        parameters="\n".join(
            f"#undef {name}\n[[maybe_unused]] constexpr int {name} = {value};"
            for name, value in described.parameters.items()
        ),
        call=described.call,
        entry=ENTRY,
        type=element,
    )


def _in_either_standard(folder: str, *words: str) -> str:
    """Each refuses some files that the other takes. The one with fewer errors is the file's own."""
    errors = []
    for standard in ("-std=c++17", "-std=c++20"):
        try:
            return _nvcc(folder, standard, *words)
        except CompileError as error:
            errors.append(error)
    raise min(errors, key=lambda error: str(error).count("error"))


def _nvcc(folder: str, *words: str) -> str:
    nvcc = find_nvcc()
    runtime = Path(nvcc).parents[1] / "lib"  # in the wheels, where nvcc itself does not look
    try:
        with subprocess.Popen(
            [nvcc, f"-L{runtime}", *words],
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as done:
            printed = output_of(done, COMPILE_SECONDS)
    except subprocess.TimeoutExpired:
        raise CompileError(f"error: nvcc took over {COMPILE_SECONDS} s") from None
    if done.returncode and not shutil.which("g++"):
        raise CompileError("error: nvcc needs g++, which is not on the PATH")
    if done.returncode:
        raise CompileError(printed.strip() or f"nvcc ended with code {done.returncode}")
    return printed


@cache
def _in_wheels(package: str, name: str) -> Sequence[Path]:
    wheels = (w for each in (package, f"{package}-cu12") for w in metadata.distributions(name=each))
    return [Path(f.locate()) for wheel in wheels for f in wheel.files or () if f.name == name][:1]
