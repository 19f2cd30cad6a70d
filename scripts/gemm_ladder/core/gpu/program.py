"""A kernel compiled for the current card and loaded, ready to launch."""

import ctypes
import pkgutil
from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache, partial
from typing import Any

import cupy
import numpy as np
from cuda.bindings import driver

from gemm_ladder.core.compile.nvrtc import compile_kernel, compile_sources
from gemm_ladder.core.compile.resources import unsupported_reason
from gemm_ladder.core.describe.cards import DriverFacts
from gemm_ladder.core.describe.kernels import Kernel, Launch
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.errors import StudyError
from gemm_ladder.core.gpu.choice import run_launcher
from gemm_ladder.core.gpu.interface import Array, Compute

# start(grid, *arguments). CuPy checks no argument, so scalars must be NumPy's of the right type.
Start = Callable[..., None]
# start(the bytes of the one struct that every launch of the chain takes)
Chain = Callable[[bytes], None]


def load_module(sources: dict[str, str], sm: int, options: Sequence[str] = ()) -> Any:
    return _loaded(compile_sources(sources, sm, options).cubin)


def _loaded(cubin: bytes) -> Any:
    module = cupy.cuda.function.Module()
    module.load(cubin)
    return module


def _configure(launch: Launch, grid: tuple[int, ...], early: bool, stream: int) -> Any:
    config = driver.CUlaunchConfig()
    config.gridDimX, config.gridDimY, config.gridDimZ = (*grid, 1, 1)[:3]
    config.blockDimX, config.blockDimY, config.blockDimZ = (*launch.block, 1, 1)[:3]
    config.sharedMemBytes, config.hStream = launch.shared_bytes, stream
    if early:  # a programmatic dependent launch
        attribute, names = driver.CUlaunchAttribute(), driver.CUlaunchAttributeID
        attribute.id = names.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
        attribute.value.programmaticStreamSerializationAllowed = 1
        config.attrs, config.numAttrs = [attribute], 1
    return config


def _starter(
    launches: Sequence[tuple[Any, Launch, tuple[int, ...], bool]],
) -> Callable[[int, int], None]:
    """By the driver itself: CuPy starts nothing early, and takes far longer to pass a struct."""
    launch_kernel = driver.cuLaunchKernelEx

    @lru_cache(maxsize=16)
    def on_stream(stream: int) -> list[tuple[Any, Any]]:
        return [
            (_configure(launch, grid, early, stream), driver.CUfunction(function.ptr))
            for function, launch, grid, early in launches
        ]

    def start(stream: int, argument_addresses: int) -> None:
        for config, function in on_stream(stream):
            (status,) = launch_kernel(config, function, argument_addresses, 0)
            if status:
                raise RuntimeError(f"cuLaunchKernelEx: {status.name}")

    return start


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
        self._function = cache(self._find_function)  # every new shape's plan asks again

    @cached_property
    def module(self) -> Any:
        return _loaded(compile_kernel(self.kernel, self.card.sm).cubin)

    def entry(self, name: str, early: bool = False) -> Start:
        """With `early`, it starts as a chain's later launches do, and takes NumPy arrays only."""
        function, launch = self._function(name)

        def start_early(grid: tuple[int, ...], *arguments: Array) -> None:
            addresses = np.array([argument.ctypes.data for argument in arguments], np.uint64)
            start = _starter([(function, launch, grid, True)])
            start(cupy.cuda.get_current_stream().ptr, addresses.ctypes.data)

        if early and self.card.sm >= 90:
            return start_early
        return lambda grid, *arguments: function(grid, launch.block, arguments, launch.shared_bytes)

    def sequence(
        self, launches: Sequence[tuple[str, int]], early: bool = True
    ) -> Callable[[int, bytes], None]:
        """Entries with their numbers of blocks, which `start(stream, struct)` launches in order.

        A card that can sets each up before the one ahead of it has ended, so each must call
        `follow_previous_launch()`. Unless `early`, the first need not.
        """
        start = _starter(
            [
                (*self._function(name), (blocks,), (early or place > 0) and self.card.sm >= 90)
                for place, (name, blocks) in enumerate(launches)
            ]
        )

        def start_with(stream: int, argument: bytes) -> None:
            address = ctypes.c_char_p(argument)
            start(stream, ctypes.addressof(address))

        return start_with

    def chain(self, launches: Sequence[tuple[str, int]]) -> Chain:
        """A sequence on CuPy's current stream."""
        start, current_stream = self.sequence(launches, early=False), cupy.cuda.get_current_stream
        return lambda argument: start(current_stream().ptr, argument)

    def prepare(self) -> Any:
        return super().prepare() if self.kernel.launcher_path else self._single_launch()

    def _find_function(self, name: str) -> tuple[Any, Launch]:
        function, launch = self.module.get_function(name), self.kernel.launch(name)
        if launch.shared_bytes:
            attribute = cupy.cuda.driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            cupy.cuda.driver.funcSetAttribute(function.ptr, attribute, launch.shared_bytes)
        if (carveout := self.kernel.description.entries[name].carveout) is not None:
            attribute = cupy.cuda.driver.CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT
            cupy.cuda.driver.funcSetAttribute(function.ptr, attribute, carveout)
        return function, launch

    def _single_launch(self) -> Compute:
        (name,) = self.kernel.typed_entries
        start = self.entry(name)
        grid = lru_cache(maxsize=1024)(partial(self.kernel.grid, name))
        number = np.dtype(self.kernel.precision.sum_dtype).type

        def on_vectors(x: Array, *others: Array) -> None:
            start(grid(Shape(x.size, 1, 1)), np.int64(x.size), x, *others)

        def multiply(a: Array, b: Array, c: Array, alpha: float, beta: float) -> None:
            shape = Shape(c.shape[0], c.shape[1], a.shape[1])
            start(grid(shape), *map(np.int64, shape), number(alpha), a, b, number(beta), c)

        return on_vectors if self.kernel.on_vectors else multiply
