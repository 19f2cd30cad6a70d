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


class Batch(NamedTuple):
    seconds: float
    clocks: Clocks | None
