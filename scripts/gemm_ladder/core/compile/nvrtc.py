"""Compiles with NVRTC itself, because CuPy's compiler front end flushes subnormals to zero."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import metadata
from typing import Any, NamedTuple

from cuda import bindings
from cuda.bindings import nvrtc

from gemm_ladder.core.cache import cached
from gemm_ladder.core.describe.backends import NVRTC
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.errors import CompileError, MissingToolError

OWN_CACHE_SINCE = (12, 9)  # older versions of NVRTC reject the option that turns it off


class Compiled(NamedTuple):
    cubin: bytes
    log: str
    signatures: str  # of the entries, in PTX


@cache
def nvrtc_version() -> str:
    """The wheel's version where there is one, since the library does not report its patch level."""
    loaded = "{}.{}".format(*_version())
    names = ("nvidia-cuda-nvrtc", "nvidia-cuda-nvrtc-cu12")
    wheels = (wheel.version for name in names for wheel in metadata.distributions(name=name))
    return next((version for version in wheels if version.startswith(f"{loaded}.")), loaded)


def architecture(sm: int) -> str:
    return "sm_90a" if sm == 90 else f"sm_{sm}"  # the "a" unlocks Hopper's own instructions


def compile_kernel(kernel: Kernel, sm: int) -> Compiled:
    compiled = compile_sources(kernel.sources, sm, kernel.compile_options)
    if not kernel.launcher_path:  # which passes what it likes
        from gemm_ladder.core.compile.arguments import argument_mismatch

        if mismatch := argument_mismatch(kernel, compiled.signatures):
            raise CompileError(mismatch)
    return compiled


def compile_sources(sources: Mapping[str, str], sm: int, extra: Sequence[str] = ()) -> Compiled:
    """Compile the first of `sources`, which may include the rest. Results are cached on disk."""
    options = [*NVRTC.options, *extra, f"-arch={architecture(sm)}", "--ptxas-options=-v"]
    if _version() >= OWN_CACHE_SINCE:
        options.append("--no-cache")  # it would skip ptxas, and so the report of registers

    def build() -> bytes:
        cubin, log, signatures = _compile(sources, options)
        return f"{log}\0{signatures}\0".encode() + cubin

    stored = cached([sources, options, nvrtc_version(), Compiled._fields], build).content
    log, signatures, cubin = stored.split(b"\0", 2)
    return Compiled(cubin, log.decode(), signatures.decode())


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
        if status.name in ("NVRTC_ERROR_INVALID_OPTION", "NVRTC_ERROR_BUILTIN_OPERATION_FAILURE"):
            raise MissingToolError(f"NVRTC {nvrtc_version()} is too old, or incomplete: {log}")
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


def _version() -> tuple[int, ...]:
    try:
        return _checked(nvrtc.nvrtcVersion())
    except RuntimeError:
        wheel = "nvidia-cuda-nvrtc" + "-cu12" * bindings.__version__.startswith("12.")
        raise MissingToolError(f"NVRTC is missing: pip install {wheel}") from None


def _checked(result: tuple[Any, ...]) -> tuple[Any, ...]:
    if result[0] != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        raise CompileError(result[0].name)
    return result[1:]
