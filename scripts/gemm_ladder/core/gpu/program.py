"""A kernel compiled for the current card and loaded, ready to launch."""

import pkgutil
import re
import struct
from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache, partial
from typing import Any

from cuda.bindings import driver

from gemm_ladder.core.compile.nvrtc import Compiled, compile_kernel
from gemm_ladder.core.describe.cards import DriverFacts
from gemm_ladder.core.describe.kernels import Kernel, unsupported_reason
from gemm_ladder.core.describe.strided import Plan, StridedGemm
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.gpu.choice import run_launcher
from gemm_ladder.core.gpu.driver import call, needing_cupy
from gemm_ladder.core.gpu.interface import Compute
from gemm_ladder.core.gpu.launches import Field, Given, Launch, Launches, Slot

# start(grid, *arguments). CuPy checks no argument, so scalars must be NumPy's of the right type.
Start = Callable[..., None]
# start(the bytes of the one struct that every launch of the chain takes)
Chain = Callable[[bytes], None]

SCALAR_CODES = {"float32": "f", "float64": "d", "int32": "i"}  # as `struct` names them
# In PTX: an entry whose only parameter is a struct, with its alignment and size.
ONE_STRUCT = r"\.entry {}\(\s*\.param \.align (\d+) \.b8 \w+\[(\d+)\]\s*\)"


@cache  # or CuPy would unload it
def _for_cupy(handle: int) -> Any:
    module = needing_cupy("cupy").cuda.function.Module()
    module.ptr = handle
    return module


def load(kernel: Kernel, card: DriverFacts) -> Any:
    """A Compute; or `plan(gemm)`, for a GEMM with a strided launcher or with none."""
    if not kernel.runs_on(card.sm):
        raise StudyError(f"{kernel.name} {unsupported_reason(kernel)}.")
    return pkgutil.resolve_name(kernel.backend.program)(kernel, card).prepare()


class Program:
    """What a launcher is handed: a kernel's entries, if it has any, compiled when first used."""

    def __init__(self, kernel: Kernel, card: DriverFacts) -> None:
        self.kernel, self.card, self.parameters = kernel, card, kernel.description.parameters
        # specialised(name=value) is the same with other parameters.
        self.specialised = cache(
            lambda **changes: type(self)(kernel.with_parameters(changes), card)
        )
        self._entry = cache(self._load_entry)  # every new shape's plan asks again

    def workspace(self, size: int) -> Any:
        """Bytes of the card's memory, at `.ptr`. A launcher may free them while they are in use.

        CuPy's pool hands a freed block only to the same stream, and a graph keeps its own.
        """
        return needing_cupy("cupy").cuda.alloc(size)

    def launch(self, name: str, blocks: int | tuple[int, ...], early: bool = True) -> Launch:
        """With `early`, a card that can sets it up before the launch ahead of it has ended.

        The entry must then call `follow_previous_launch()`.
        """
        grid = blocks if isinstance(blocks, tuple) else (blocks,)
        _, function, _, block, shared_bytes, can_be_early, sizes = self._entry(name)
        return Launch(name, function, grid, block, shared_bytes, early and can_be_early, sizes)

    def sequence(
        self, launches: Sequence[tuple[str, int]], early: bool = True
    ) -> Callable[[int, bytes], None]:
        """Entries with their numbers of blocks, which `start(stream, struct)` launches in order."""
        steps = [self.launch(*each, early or i > 0) for i, each in enumerate(launches)]
        steps = [each._replace(struct_sizes=None) for each in steps]  # it may be given more bytes
        planned = lru_cache(maxsize=64)(lambda argument: Launches(steps, [argument]))
        return lambda stream, argument: planned(argument)(stream, *[0] * 7)

    def chain(self, launches: Sequence[tuple[str, int]]) -> Chain:
        """A sequence on CuPy's current stream, whose first launch is an ordinary one."""
        start, cuda = self.sequence(launches, early=False), needing_cupy("cupy").cuda
        return lambda argument: start(cuda.get_current_stream().ptr, argument)

    def entry(self, name: str) -> Start:
        """Launched by CuPy, which knows how to pass its arrays."""
        function = _for_cupy(int(self._module)).get_function(name)
        launch = self._described(name, function.ptr)
        return lambda grid, *arguments: function(grid, launch.block, arguments, launch.shared_bytes)

    def prepare(self) -> Any:
        if not self.kernel.launcher_path:
            return self._on_vectors() if self.kernel.on_vectors else self._plan_one_launch
        names, is_strided = run_launcher(self.kernel.launcher_path), self.kernel.description.strided
        return partial(names["plan"], self) if is_strided else names["prepare"](self)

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
        return Launch(name, function, (), block, shared_bytes, self.card.sm >= 90, sizes)

    def _plan_one_launch(self, gemm: StridedGemm) -> Plan:
        (name,), code = self.kernel.typed_entries, SCALAR_CODES[self.kernel.precision.sum_dtype]
        grid = tuple(max(size, 1) for size in self.kernel.grid(name, gemm.shape))
        sizes = (struct.pack("q", size) for size in gemm.shape)
        alpha, beta = (Slot(slot.source, code) for slot in (Given.ALPHA, Given.BETA))
        fields: list[Field] = [*sizes, alpha, Given.A, Given.B, beta, Given.C]
        return Plan(0, Launches([self.launch(name, grid, early=False)], fields))

    def _on_vectors(self) -> Compute:
        """CuPy passes Python's int as 64 bits."""
        (name,) = self.kernel.typed_entries
        start, grid = self.entry(name), lru_cache(maxsize=1024)(partial(self.kernel.grid, name))
        return lambda x, *others: start(grid(x.size), x.size, x, *others)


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
