"""A plan as data: its launches, and where a call's addresses and scalars go in their argument."""

import struct
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from cuda.bindings import driver

from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.gpu.tensor_maps import MAP_ALIGNMENT, MAP_BYTES, Stack, tensor_map


class Launch(NamedTuple):
    entry: str
    function: int  # the driver's handle
    grid: tuple[int, ...]
    block: tuple[int, ...]
    shared_bytes: int
    early: bool  # a programmatic dependent launch
    struct_sizes: range | None  # that its one argument can have before C++ pads it, if a struct


@dataclass(frozen=True)
class Slot:
    """A field that each call fills in. An address may be given an offset, in bytes."""

    source: int  # the place of its name in `Given`
    code: str  # its type, as the module `struct` names it
    offset: int = 0

    def __add__(self, offset: int) -> "Slot":
        return Slot(self.source, self.code, self.offset + offset)


class Given:
    """What only a call knows. In a real type, the imaginary parts are 0."""

    A, B, C, C0, WORKSPACE = (Slot(source, "P") for source in range(5))
    ALPHA, ALPHA_IMAG, BETA, BETA_IMAG = (Slot(source, "f") for source in range(5, 9))


class Map(NamedTuple):
    """A field that is `tensor_map` of these."""

    address: Slot
    stack: Stack
    box_rows: int
    box_bytes: int = 128
    swizzle_bytes: int = 128


Field = Slot | Map | bytes


class Launches:
    """The `start` of a plan whose entries all take these fields, as one struct or one by one.

    Slots and maps are aligned as C++ aligns them. Bytes follow directly on the field before.
    """

    def __init__(self, launches: Sequence[Launch], fields: Sequence[Field]) -> None:
        self.launches, self.offsets = tuple(launches), list[int]()
        self.slots: list[tuple[int, Slot]] = []  # with their offsets
        self.maps: list[tuple[int, Map]] = []
        self.template = template = bytearray()  # with zeros for all that a call fills in
        for field in fields:
            at = len(template)
            if isinstance(field, Slot):
                size = struct.calcsize(field.code)
                at += -at % size
                self.slots.append((at, field))
                field = bytes(at + size - len(template))
            elif isinstance(field, Map):
                at += -at % MAP_ALIGNMENT
                self.maps.append((at, field))
                field = bytes(at + MAP_BYTES - len(template))
            self.offsets.append(at)
            template += field
        for launch in launches:
            if launch.struct_sizes and len(template) not in launch.struct_sizes:
                raise StudyError(
                    f"{launch.entry} takes a struct of {launch.struct_sizes[-1]} bytes, "
                    f"and its launcher gives it {len(template)}."
                )

    def argument(
        self, a: int, b: int, c: int, c0: int, workspace: int, alpha: complex, beta: complex
    ) -> bytes:
        given: Any = a, b, c, c0, workspace, alpha.real, alpha.imag, beta.real, beta.imag
        argument = self.template.copy()
        for at, slot in self.slots:
            struct.pack_into(slot.code, argument, at, given[slot.source] + slot.offset)
        for at, (slot, *box) in self.maps:
            argument[at : at + MAP_BYTES] = tensor_map(given[slot.source] + slot.offset, *box)
        return bytes(argument)

    def __call__(self, *call: Any) -> None:
        steps, addresses, _held = _prepared(self, *call)
        for config, function in steps:
            (status,) = driver.cuLaunchKernelEx(config, function, addresses, 0)
            if status:
                raise RuntimeError(f"cuLaunchKernelEx: {status.name}")


@lru_cache(maxsize=4096)  # an allocator soon hands out the same addresses again
def _prepared(plan: Launches, stream: int, *given: Any) -> tuple[Any, ...]:
    """The driver is given each field's address. Of a struct, it reads only the first."""
    argument = array("B", plan.argument(*given) + bytes(MAP_ALIGNMENT))  # with a struct's padding
    first, _ = argument.buffer_info()
    addresses = array("Q", [first + offset for offset in plan.offsets])
    steps = [_configured(each, stream) for each in plan.launches]
    return steps, addresses.buffer_info()[0], (argument, addresses)


@lru_cache(maxsize=4096)
def _configured(launch: Launch, stream: int) -> tuple[Any, Any]:
    config = driver.CUlaunchConfig()
    config.gridDimX, config.gridDimY, config.gridDimZ = (*launch.grid, 1, 1)[:3]
    config.blockDimX, config.blockDimY, config.blockDimZ = (*launch.block, 1, 1)[:3]
    config.sharedMemBytes, config.hStream = launch.shared_bytes, stream
    if launch.early:
        attribute, names = driver.CUlaunchAttribute(), driver.CUlaunchAttributeID
        attribute.id = names.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
        attribute.value.programmaticStreamSerializationAllowed = 1
        config.attrs, config.numAttrs = [attribute], 1
    return config, driver.CUfunction(launch.function)
