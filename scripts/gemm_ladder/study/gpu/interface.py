"""What the measuring code needs of a card."""

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from gemm_ladder.study.gpu.device import Device as Device
else:
    Device = Any  # its module imports CuPy, which takes a second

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
