"""What to try next. It follows from the trials so far alone, so a search resumes from its rows."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from gemm_ladder.core.describe.cards import Card
from gemm_ladder.core.describe.kernel import Setting
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.gpu.choice import estimate_seconds

# Parameters depend on each other, so that a good change is often two at once.
MOST_CHANGES_AT_ONCE = 2
# A configuration whose estimate is this many times the best one's is not tried.
HOPELESS = 1.5
LEAST_GAIN = 1.01  # a smaller one is not worth leaving the defaults for

Speeds = Mapping[Setting, float | None]  # over the baseline's; None if it got no time


def starting_points(kernel: Kernel, card: Card, shape: Shape) -> list[Setting]:
    if not kernel.configurations:
        return [Setting()]
    estimates = {
        name: estimate_seconds(each, card, StridedGemm.without_gaps(shape)) or 0.0
        for name, each in kernel.configurations.items()
    }
    limit = HOPELESS * min(estimates.values())
    return [Setting(name) for name in estimates if estimates[name] <= limit]


def next_batch(kernel: Kernel, starts: list[Setting], speeds: Speeds) -> list[Setting]:
    """The untried settings nearest to the best. There are none once the search is over."""
    if untried := [setting for setting in starts if setting not in speeds]:
        return untried
    if (best := fastest(speeds)) is None:
        return []
    for distance in range(1, MOST_CHANGES_AT_ONCE + 1):
        if untried := [s for s in _neighbours(kernel, best, distance) if s not in speeds]:
            return untried
    return []


def fastest(speeds: Speeds) -> Setting | None:
    timed = {setting: speed for setting, speed in speeds.items() if speed}
    return max(timed, key=timed.__getitem__, default=None)


def pick_winner(entrants: Mapping[Setting, Any]) -> Setting:
    """The defaults, unless another is clearly faster: its whole interval lies below theirs."""
    defaults = entrants[Setting()]
    best = min(entrants, key=lambda setting: entrants[setting]["seconds"])
    clear = entrants[best]["seconds_high"] < defaults["seconds_low"]
    worthwhile = entrants[best]["seconds"] * LEAST_GAIN <= defaults["seconds"]
    return best if clear and worthwhile else Setting()


def _neighbours(kernel: Kernel, centre: Setting, distance: int) -> Iterator[Setting]:
    described = kernel.with_setting(Setting(centre.configuration)).description.parameters
    current = described | dict(centre.changes)
    others = {
        name: [
            value for value in dict.fromkeys((*values, described[name])) if value != current[name]
        ]
        for name, values in kernel.description.tuning.items()
    }
    for names in itertools.combinations(others, distance):
        for values in itertools.product(*(others[name] for name in names)):
            parameters = current | dict(zip(names, values, strict=True))
            yield Setting(
                centre.configuration, tuple(sorted(parameters.items() - described.items()))
            )
