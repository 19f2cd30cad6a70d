"""Makes this card run an older one's code: its PTX, its launchers' plans, its shared memory."""

import math
from functools import cache

from cuda.bindings import driver, nvrtc

from gemm_ladder.core.compile.nvrtc import Compiled
from gemm_ladder.core.describe.backends import NVRTC
from gemm_ladder.core.describe.cards import Card
from gemm_ladder.core.describe.occupancy import resident_blocks
from gemm_ladder.core.gpu import program

ATTRIBUTES = driver.CUfunction_attribute


def fits(sheet, launch, static_bytes=0):
    return resident_blocks(sheet, math.prod(launch.block), 1, launch.shared_bytes + static_bytes)[0]


def pose_as(sheet, device, monkeypatch):
    """Returns the list to which each entry is added as it is loaded."""
    describe, loaded = program.Program._described, []

    def as_ptx(kernel, sm):
        return Compiled(_ptx(tuple(kernel.sources.items()), sm), "", "")

    def within_limits(self, name, function):
        launch = describe(self, name, function)
        built_for, static_bytes = (
            driver.cuFuncGetAttribute(attribute, driver.CUfunction(function))[1]
            for attribute in (
                ATTRIBUTES.CU_FUNC_ATTRIBUTE_PTX_VERSION,
                ATTRIBUTES.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
            )
        )
        assert built_for == sheet.sm
        assert fits(sheet, launch, static_bytes), f"{name} would not launch on the {sheet.title}"
        loaded.append(name)
        return launch

    told = sheet.limits.model_dump() | {
        "name": sheet.driver_names[0],
        "sm_count": min(sheet.sm_count, device.facts.sm_count),
        "l2_bytes": int(sheet.l2_mib * 2**20),
    }
    monkeypatch.setattr(device, "_card", Card(device.facts.model_copy(update=told), sheet))
    monkeypatch.setattr(program, "compile_kernel", as_ptx)
    monkeypatch.setattr(program.Program, "_described", within_limits)
    return loaded


@cache
def _ptx(sources, sm):
    (name, *header_names), (source, *headers) = (
        [text.encode() for text in column] for column in zip(*sources, strict=True)
    )
    _, built = nvrtc.nvrtcCreateProgram(source, name, len(headers), headers, header_names)
    options = [option.encode() for option in (*NVRTC.options, f"-arch=compute_{sm}")]
    assert nvrtc.nvrtcCompileProgram(built, len(options), options) == (0,)
    ptx = bytearray(nvrtc.nvrtcGetPTXSize(built)[1])
    nvrtc.nvrtcGetPTX(built, ptx)
    return bytes(ptx)
