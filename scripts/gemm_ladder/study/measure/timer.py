"""Times calls in alternating bursts, until each one's median is known well enough."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from gemm_ladder.study.gpu.interface import Clocks, Device

BATCH_SECONDS = 0.002
MOST_CALLS_PER_BATCH = 100  # all must fit in the driver's launch queue behind the gate
WARM_UP_SECONDS = 0.1
FEWEST_SAMPLES, ENOUGH_SAMPLES, MOST_SAMPLES = 3, 15, 1000
ALONE_SAMPLES, ALONE_SECONDS = 5, 0.07  # whichever comes first
REST_SHARE, LONGEST_REST_SECONDS = 0.5, 0.015  # after a round, of the time that it took
TIGHT = 0.005  # half the interval's width, over the median
SETTLING_SECONDS, SUSTAINED_SECONDS, SUSTAINED_BATCH_SECONDS = 2.0, 1.0, 0.05


def median_interval(samples: Sequence[float]) -> tuple[float, float]:
    """A 95% interval for the median from ranks alone, whatever the distribution.

    Fewer than six samples cannot give 95%, and get their whole range.
    """
    ordered, n = sorted(samples), len(samples)
    left_out, tail = 0, 1  # of the 2^n ways to fall around the median, those that miss it low
    while 40 * (tail := tail + math.comb(n, left_out + 1)) <= 2**n:
        left_out += 1
    return ordered[left_out], ordered[-1 - left_out]


@dataclass
class Samples:
    """Seconds per call of one contender, a batch at a time."""

    calls_per_batch: int = 1
    seconds: list[float] = field(default_factory=list)
    clocks: list[Clocks] = field(default_factory=list)
    last_batch_seconds: float = 0.0

    def __str__(self) -> str:
        times = " ".join(f"{seconds * 1e6:.5g}" for seconds in self.seconds)
        return f"us a call in batches of {self.calls_per_batch}: {times}"

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def take(self, device: Device, call: Callable[[], None], aim: float, warming: bool) -> float:
        """Run a batch, and return its length. One that warms up only sets the next one's size."""
        batch = device.time_batch(call, self.calls_per_batch)
        per_call, self.last_batch_seconds = batch.seconds / self.calls_per_batch, batch.seconds
        if warming:
            self.calls_per_batch = min(math.ceil(aim / per_call), MOST_CALLS_PER_BATCH)
        else:
            self.seconds.append(per_call)
            self.clocks += [batch.clocks] if batch.clocks else []
        return max(batch.seconds, BATCH_SECONDS)  # a shorter one still takes the host this long

    def is_tight(self) -> bool:
        low, high = median_interval(self.seconds)
        return len(self.seconds) >= ENOUGH_SAMPLES and high - low <= 2 * TIGHT * self.median

    def columns(self) -> dict[str, Any]:
        low, high = median_interval(self.seconds)
        times = {"seconds": self.median, "seconds_low": low, "seconds_high": high}
        counts = {"samples": len(self.seconds), "calls_per_sample": self.calls_per_batch}
        return times | counts | self.clock_columns()

    def clock_columns(self) -> dict[str, Any]:
        """Throttled samples are counted and kept: on a laptop there may be no others."""
        if not self.clocks:
            return {}
        reasons = [clocks.throttle_reasons for clocks in self.clocks]
        return {
            "sm_mhz": statistics.median_low(clocks.sm_mhz for clocks in self.clocks),
            "throttled_share": sum(map(bool, reasons)) / len(reasons),
            "throttle_reasons": " ".join(sorted(frozenset().union(*reasons))),
        }


def time_interleaved(
    device: Device,
    calls: Sequence[Callable[[], None]],
    sample_seconds: float,
    alive: Callable[[], None],
    warm_up_seconds: float = WARM_UP_SECONDS,
    rest_share: float = 0.0,
) -> list[Samples]:
    """Taking turns makes a drifting clock the same for all. Each call must have run once before."""
    contenders = [Samples() for _ in calls]

    def one_round(warming: bool) -> float:
        pairs = zip(calls, contenders, strict=True)
        spent = sum(samples.take(device, call, BATCH_SECONDS, warming) for call, samples in pairs)
        alive()
        busy = sum(samples.last_batch_seconds for samples in contenders)
        device.rest(rest := min(rest_share * busy, LONGEST_REST_SECONDS))
        return spent + rest

    spent = one_round(warming=True)
    while spent < warm_up_seconds:
        spent += one_round(warming=True)
    spent = 0.0
    for taken in range(1, MOST_SAMPLES + 1):
        spent += one_round(warming=False)
        out_of_time = spent >= sample_seconds and taken >= FEWEST_SAMPLES
        if out_of_time or all(samples.is_tight() for samples in contenders):
            break
    return contenders


def time_against_baseline(
    device: Device,
    calls: Sequence[Callable[[], None]],
    sample_seconds: float,
    alive: Callable[[], None],
    warm_up_seconds: float = WARM_UP_SECONDS,
) -> list[Samples]:
    """The last call is the baseline. Of its times alone and in turns, the shorter stands.

    Once the card has met its power limit, its clock stays low for tenths of a second. A rest after
    each round keeps it below that limit.
    """
    alone = _time_alone(device, calls[-1]) if calls[1:] and warm_up_seconds else None
    *others, in_turns = time_interleaved(
        device, calls, sample_seconds, alive, warm_up_seconds, REST_SHARE
    )
    return [*others, alone if alone and alone.median < in_turns.median else in_turns]


def _time_alone(device: Device, call: Callable[[], None]) -> Samples:
    samples = Samples()
    spent = samples.take(device, call, BATCH_SECONDS, warming=True)
    while not samples.seconds or (len(samples.seconds) < ALONE_SAMPLES and spent < ALONE_SECONDS):
        spent += samples.take(device, call, BATCH_SECONDS, warming=False)
    return samples


def time_sustained(device: Device, call: Callable[[], None], alive: Callable[[], None]) -> Samples:
    """Runs one call on and on, and samples only once the card has settled under that load."""
    samples, spent = Samples(), 0.0
    while spent < SETTLING_SECONDS + SUSTAINED_SECONDS or len(samples.seconds) < FEWEST_SAMPLES:
        spent += samples.take(device, call, SUSTAINED_BATCH_SECONDS, spent < SETTLING_SECONDS)
        alive()
    return samples
