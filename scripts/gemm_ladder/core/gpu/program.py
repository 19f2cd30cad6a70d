"""A kernel compiled for the current card and loaded, ready to launch."""

import ctypes
import pkgutil
import re
import struct
from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache, partial
from typing import Any

import cupy
import numpy as np
from cuda.bindings import driver

from gemm_ladder.core.compile.nvrtc import Compiled, compile_kernel
from gemm_ladder.core.describe.cards import DriverFacts
from gemm_ladder.core.describe.kernels import Kernel, unsupported_reason
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import Plan, StridedGemm
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.gpu.choice import run_launcher
from gemm_ladder.core.gpu.driver import call
from gemm_ladder.core.gpu.interface import Array, Compute
from gemm_ladder.core.gpu.launches import Given, Launch, Launches, starter

# start(grid, *arguments). CuPy checks no argument, so scalars must be NumPy's of the right type.
Start = Callable[..., None]
# start(the bytes of the one struct that every launch of the chain takes)
Chain = Callable[[bytes], None]

# In PTX: an entry whose only parameter is a struct, with its alignment and size.
ONE_STRUCT = r"\.entry {}\(\s*\.param \.align (\d+) \.b8 \w+\[(\d+)\]\s*\)"


@cache  # or CuPy would unload it
def _for_cupy(handle: int) -> Any:
    module = cupy.cuda.function.Module()
    module.ptr = handle
    return module


def load(kernel: Kernel, card: DriverFacts) -> Any:
    """Whatever the kernel's backend makes of it: a Compute, or if strided its `plan(gemm)`."""
    if not kernel.runs_on(card.sm):
        raise StudyError(f"{kernel.name} {unsupported_reason(kernel)}.")
    return pkgutil.resolve_name(kernel.backend.program)(kernel, card).prepare()


class Launcher:
    """What a launcher's `prepare` or `plan` is handed, if the kernel has no source."""

    # Bytes of the card's memory, at `.ptr`. CuPy's pool hands a freed block only to the same
    # stream, so a launcher may let go of it before its launches have run. A graph keeps its own.
    workspace = staticmethod(cupy.cuda.alloc)

    def __init__(self, kernel: Kernel, card: DriverFacts) -> None:
        self.kernel = kernel
        self.card = card
        self.parameters = kernel.description.parameters

    def prepare(self) -> Any:
        assert self.kernel.launcher_path
        names = run_launcher(self.kernel.launcher_path)
        if self.kernel.description.strided:
            return partial(names["plan"], self)
        return names["prepare"](self)


class Program(Launcher):
    """The same with the kernel's compiled entries."""

    def __init__(self, kernel: Kernel, card: DriverFacts) -> None:
        super().__init__(kernel, card)
        # specialised(name=value) is the same with other parameters, compiled when first used.
        self.specialised = cache(
            lambda **changes: type(self)(kernel.with_parameters(changes), card)
        )
        self._entry = cache(self._load_entry)  # every new shape's plan asks again

    def launch(self, name: str, blocks: int | tuple[int, ...], early: bool = True) -> Launch:
        """With `early`, a card that can sets it up before the launch ahead of it has ended.

        The entry must then call `follow_previous_launch()`.
        """
        grid = blocks if isinstance(blocks, tuple) else (blocks,)
        return self._entry(name)._replace(grid=grid, early=early and self.card.sm >= 90)

    def sequence(
        self, launches: Sequence[tuple[str, int]], early: bool = True
    ) -> Callable[[int, bytes], None]:
        """Entries with their numbers of blocks, which `start(stream, struct)` launches in order."""
        start = starter([self.launch(*each, early or i > 0) for i, each in enumerate(launches)])

        def start_with(stream: int, argument: bytes) -> None:
            address = ctypes.c_char_p(argument)
            start(stream, ctypes.addressof(address))

        return start_with

    def chain(self, launches: Sequence[tuple[str, int]]) -> Chain:
        """A sequence on CuPy's current stream, whose first launch is an ordinary one."""
        start, current_stream = self.sequence(launches, early=False), cupy.cuda.get_current_stream
        return lambda argument: start(current_stream().ptr, argument)

    def entry(self, name: str) -> Start:
        """Launched by CuPy, which knows how to pass its arrays."""
        function = _for_cupy(int(self._module)).get_function(name)
        launch = self._described(name, function.ptr)
        return lambda grid, *arguments: function(grid, launch.block, arguments, launch.shared_bytes)

    def prepare(self) -> Any:
        return super().prepare() if self.kernel.launcher_path else self._single_launch()

    @cached_property
    def _compiled(self) -> Compiled:
        return compile_kernel(self.kernel, self.card.sm)

    @cached_property
    def _module(self) -> Any:
        """It is never unloaded: that waits for the card, and a graph may still launch it."""
        return call("cuModuleLoadData", self._compiled.cubin)

    def _load_entry(self, name: str) -> Launch:
        return self._described(name, int(call("cuModuleGetFunction", self._module, name.encode())))

    def _described(self, name: str, function: int) -> Launch:
        block, shared_bytes = self.kernel.launch(name)
        for attribute, value in {
            "MAX_DYNAMIC_SHARED_SIZE_BYTES": shared_bytes or None,
            "PREFERRED_SHARED_MEMORY_CARVEOUT": self.kernel.description.entries[name].carveout,
        }.items():
            if value is not None:
                key = getattr(driver.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{attribute}")
                call("cuFuncSetAttribute", driver.CUfunction(function), key, value)
        found = re.search(ONE_STRUCT.format(name), self._compiled.signatures)
        sizes = range(int(found[2]) - int(found[1]) + 1, int(found[2]) + 1) if found else None
        return Launch(name, function, (), block, shared_bytes, False, sizes)

    def _single_launch(self) -> Compute:
        (name,) = self.kernel.typed_entries
        start = self.entry(name)
        grid = lru_cache(maxsize=1024)(partial(self.kernel.grid, name))
        number = np.dtype(self.kernel.precision.sum_dtype).type

        def on_vectors(x: Array, *others: Array) -> None:
            start(grid(x.size), np.int64(x.size), x, *others)

        def multiply(a: Array, b: Array, c: Array, alpha: float, beta: float) -> None:
            shape = Shape(c.shape[0], c.shape[1], a.shape[1])
            start(grid(shape), *map(np.int64, shape), number(alpha), a, b, number(beta), c)

        return on_vectors if self.kernel.on_vectors else multiply


def plan_of(
    program: Program,
    gemm: StridedGemm,
    launches: Sequence[tuple[str, int]],
    workspace_bytes: int,
    own_fields: bytes,
    **parameters: int,
) -> Plan:
    """For entries that take the `Gemm` of include/strided.cuh, with `own_fields` behind it."""
    layout = {"a_transposed": int(gemm.a.is_transposed), "b_transposed": int(gemm.b.is_transposed)}
    built = program.specialised(**layout, **parameters)
    matrices = (gemm.a, gemm.b, gemm.c, gemm.c0)
    strides = (stride for each in matrices for stride in (each.batch, each.leading))
    fixed = struct.pack("12q", *gemm.shape, gemm.batch, *strides) + own_fields
    given = Given.A, Given.B, Given.C, Given.C0, Given.WORKSPACE, Given.ALPHA, Given.BETA
    steps = [built.launch(*each) for each in launches]
    return Plan(workspace_bytes, Launches(steps, [*given, fixed]))
