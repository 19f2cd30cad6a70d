"""What the measuring code needs of a card."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from gemm_ladder.core.describe.cards import DriverFacts
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.problems import Operation
from gemm_ladder.core.gpu.interface import Array, Compute, Probe
from gemm_ladder.study.results.runs import Setup

END_OF_CALL = "end_of_call"  # an empty launch that keeps the calls of one profile apart
WATCHDOG_SECONDS = 2.0  # after which Windows resets a card that is still in one kernel


class Clocks(NamedTuple):
    sm_mhz: int
    throttle_reasons: frozenset[str]


class Reading(NamedTuple):
    """The sensors at one moment. What a card does not report is None."""

    clocks: Clocks | None
    joules: float | None  # since the driver was loaded
    watts: float | None
    celsius: int | None


class Window(NamedTuple):
    """A stretch of work with no pause before or in it."""

    seconds: float  # the GPU's
    elapsed_seconds: float  # from the start of the first, to the reading
    reading: Reading


class Batch(NamedTuple):
    seconds: float
    clocks: Clocks | None


class Arrays(Protocol):
    """Where arrays live: on the host or on a card."""

    xp: Any  # NumPy or CuPy
    wide: Any  # the type of a reference

    def widen(self, array: Array) -> Array:
        """Convert to that type, subnormals included."""

    def narrow(self, array: Array) -> Array:
        """Round float64 to float32, subnormals included."""

    def to_host(self, array: Array, out: Array | None = None) -> Array: ...


class Device(Arrays, Hashable, Protocol):
    facts: DriverFacts
    setup: Setup

    def multiplier(self, kernel: Kernel) -> Compute:
        """The path that a user's call takes to the kernel. A shape's first call may compile."""

    def as_written(self, kernel: Kernel) -> Compute:
        """A kernel's call or function with nothing around it. A function returns a new C."""

    def library(self, operation: Operation) -> Compute:
        """CuPy's own code. Its minimum returns the result, since storing it would cost a launch."""

    def host_seconds(self, name: str, a: Array, b: Array) -> tuple[float, float]:
        """What a call of `gemm_ladder.matmul` costs the host, and one of `cupy.matmul`."""

    def probes(self, ceilings: Kernel) -> list[Probe]: ...

    def wait(self) -> None:
        """Return once the work on every stream is done."""

    def rest(self, seconds: float) -> None:
        """Leave the card idle."""

    def held(self) -> AbstractContextManager[None]:
        """What is queued inside this block starts only when the block ends."""

    def time_batch(self, call: Callable[[], Any], count: int) -> Batch:
        """The GPU's time for `count` calls back to back, on any stream, with none of the host's."""

    def under_load(self, call: Callable[[], Any], count: int, seconds: float) -> Iterator[Window]:
        """Windows of `count` calls each, for so many seconds."""

    def confined(self, share: float) -> AbstractContextManager[int]:
        """Inside this block the card has about that share of its SMs. It gives their number."""

    def profiled(self) -> AbstractContextManager[None]:
        """What is launched inside this block is what ncu sees, followed by END_OF_CALL."""

    def release_memory(self) -> None: ...
