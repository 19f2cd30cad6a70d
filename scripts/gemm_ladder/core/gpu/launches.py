"""A plan as data: its launches, and where a call's addresses and scalars go in their argument."""

import struct
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace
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
        return replace(self, offset=self.offset + offset)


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
        self.launches, self.fields = tuple(launches), tuple(fields)
        layout, self.offsets = "", []
        for field in fields:
            if isinstance(field, Map):
                layout += f"{-struct.calcsize(layout) % MAP_ALIGNMENT}x"
            size = len(field) if isinstance(field, bytes) else MAP_BYTES
            layout += (code := field.code if isinstance(field, Slot) else f"{size}s")
            self.offsets.append(struct.calcsize(layout) - struct.calcsize(code))
        self._struct = struct.Struct(layout)
        for launch in launches:
            if launch.struct_sizes and self._struct.size not in launch.struct_sizes:
                raise StudyError(
                    f"{launch.entry} takes a struct of {launch.struct_sizes[-1]} bytes, "
                    f"and its launcher gives it {self._struct.size}."
                )
        self._slots = [(i, f.source, f.offset) for i, f in enumerate(fields) if isinstance(f, Slot)]
        self._maps = [(i, f[0], f[1:]) for i, f in enumerate(fields) if isinstance(f, Map)]

    @property
    def template(self) -> bytes:
        """The argument with zeros for all that a call fills in, in whole words."""
        values = (0 if type(f) is Slot else b"" if type(f) is Map else f for f in self.fields)
        return self._struct.pack(*values) + bytes(-self._struct.size % 8)

    def argument(
        self, a: int, b: int, c: int, c0: int, workspace: int, alpha: complex, beta: complex
    ) -> bytes:
        given: Any = a, b, c, c0, workspace, alpha.real, alpha.imag, beta.real, beta.imag
        values: list[Any] = list(self.fields)
        for place, source, offset in self._slots:
            values[place] = given[source] + offset
        for place, at, box in self._maps:
            values[place] = tensor_map(given[at.source] + at.offset, *box)
        return self._struct.pack(*values)

    def __call__(self, *call: Any) -> None:
        steps, addresses, _held = _prepared(self, *call)
        queue(steps, addresses)


def queue(steps: list[tuple[Any, Any]], addresses: int) -> None:
    """The driver finds each argument's address at `addresses`."""
    for config, function in steps:
        (status,) = driver.cuLaunchKernelEx(config, function, addresses, 0)
        if status:
            raise RuntimeError(f"cuLaunchKernelEx: {status.name}")


@lru_cache(maxsize=4096)
def configured(launches: tuple[Launch, ...], stream: int) -> list[tuple[Any, Any]]:
    return [(_configure(each, stream), driver.CUfunction(each.function)) for each in launches]


@lru_cache(maxsize=4096)  # an allocator soon hands out the same addresses again
def _prepared(plan: Launches, stream: int, *given: Any) -> tuple[Any, ...]:
    """Each field has its address. Of a struct, the driver reads only the first."""
    argument = array("B", plan.argument(*given) + bytes(MAP_ALIGNMENT))  # with a struct's padding
    first, _ = argument.buffer_info()
    addresses = array("Q", [first + offset for offset in plan.offsets])
    return configured(plan.launches, stream), addresses.buffer_info()[0], (argument, addresses)


def _configure(launch: Launch, stream: int) -> Any:
    config = driver.CUlaunchConfig()
    config.gridDimX, config.gridDimY, config.gridDimZ = (*launch.grid, 1, 1)[:3]
    config.blockDimX, config.blockDimY, config.blockDimZ = (*launch.block, 1, 1)[:3]
    config.sharedMemBytes, config.hStream = launch.shared_bytes, stream
    if launch.early:
        attribute, names = driver.CUlaunchAttribute(), driver.CUlaunchAttributeID
        attribute.id = names.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
        attribute.value.programmaticStreamSerializationAllowed = 1
        config.attrs, config.numAttrs = [attribute], 1
    return config
