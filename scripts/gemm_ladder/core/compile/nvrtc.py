"""Compiles with NVRTC itself, because CuPy's compiler front end flushes subnormals to zero."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib import metadata
from typing import Any, NamedTuple

from cuda.bindings import nvrtc

from gemm_ladder.core.cache import cache_folder
from gemm_ladder.core.compile.arguments import argument_mismatch
from gemm_ladder.core.describe.backends import NVRTC
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.files import write_atomically


class CompileError(StudyError):
    """The message is the compiler's own, with file and line."""


class Compiled(NamedTuple):
    cubin: bytes
    log: str
    signatures: str  # of the entries, in PTX


@cache
def nvrtc_version() -> str:
    """The wheel's version where there is one, since the library does not report its patch level."""
    loaded = "{}.{}".format(*_checked(nvrtc.nvrtcVersion()))
    names = ("nvidia-cuda-nvrtc", "nvidia-cuda-nvrtc-cu12")
    wheels = (wheel.version for name in names for wheel in metadata.distributions(name=name))
    return next((version for version in wheels if version.startswith(f"{loaded}.")), loaded)


def architecture(sm: int) -> str:
    return "sm_90a" if sm == 90 else f"sm_{sm}"  # the "a" unlocks Hopper's own instructions


def compile_kernel(kernel: Kernel, sm: int) -> Compiled:
    compiled = compile_sources(kernel.sources, sm, kernel.compile_options)
    if mismatch := argument_mismatch(kernel, compiled.signatures):
        raise CompileError(mismatch)
    return compiled


def compile_sources(sources: Mapping[str, str], sm: int, extra: Sequence[str] = ()) -> Compiled:
    """Compile the first of `sources`, which may include the rest. Results are cached on disk."""
    target = architecture(sm)
    # NVRTC's own cache would skip ptxas, and with it the report of registers and spills.
    options = [*NVRTC.options, *extra, f"-arch={target}", "--ptxas-options=-v", "--no-cache"]
    inputs = [sources, options, nvrtc_version(), Compiled._fields]
    key = hashlib.sha256(json.dumps(inputs).encode()).hexdigest()
    cached = cache_folder() / key
    with suppress(OSError):  # it is not there, or out of reach
        log, signatures, cubin = cached.read_bytes().split(b"\0", 2)
        return Compiled(cubin, log.decode(), signatures.decode())
    compiled = _compile(sources, options)
    with suppress(OSError):  # a full disk only costs time
        write_atomically(
            cached, f"{compiled.log}\0{compiled.signatures}\0".encode() + compiled.cubin
        )
    return compiled


def _compile(sources: Mapping[str, str], options: list[str]) -> Compiled:
    name, *header_names = (name.encode() for name in sources)
    source, *headers = (text.encode() for text in sources.values())
    (program,) = _checked(
        nvrtc.nvrtcCreateProgram(source, name, len(headers), headers, header_names)
    )
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
        raw_log = bytearray(*_checked(nvrtc.nvrtcGetProgramLogSize(program)))
        _checked(nvrtc.nvrtcGetProgramLog(program, raw_log))
        log = raw_log.decode(errors="replace").replace("\0", "").strip()
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            raise CompileError(log or status.name)
        cubin = bytearray(*_checked(nvrtc.nvrtcGetCUBINSize(program)))
        _checked(nvrtc.nvrtcGetCUBIN(program, cubin))
        ptx = bytearray(*_checked(nvrtc.nvrtcGetPTXSize(program)))
        _checked(nvrtc.nvrtcGetPTX(program, ptx))
        signatures = re.findall(r"\.entry \w+\(.*?\)", ptx.decode(errors="replace"), re.DOTALL)
        return Compiled(bytes(cubin), log, "\n".join(signatures))
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _checked(result: tuple[Any, ...]) -> tuple[Any, ...]:
    if result[0] != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        raise CompileError(result[0].name)
    return result[1:]
