"""Launch shapes that a user or the sweep gives a kernel, through parameters of these names."""

import itertools
import math
from typing import NamedTuple

from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.occupancy import MOST_THREADS_PER_BLOCK
from gemm_ladder.core.describe.shapes import Size
from gemm_ladder.core.errors import StudyError

MOST_BLOCKS = 2**31 - 1  # of a grid

COVERING = 0  # as a number of blocks: as many as the kernel's description gives the data
FAR_TOO_MANY = 2  # times the blocks that have any work


class LaunchShape(NamedTuple):
    threads_x: int
    threads_y: int = 1
    blocks: int = COVERING
    one_each: bool = False  # one element a thread, where the kernel would stride over int4s

    @classmethod
    def of(cls, kernel: Kernel) -> "LaunchShape":
        parameters = kernel.description.parameters
        if not kernel.description.takes_launch_shape:
            raise StudyError(f"The tiles of {kernel.name} fix its launch shape. Try basic or add.")
        threads = parameters["threads_x"], parameters.get("threads_y", 1)
        return cls(*threads, parameters["blocks"], bool(parameters.get("one_each", True)))

    @property
    def threads(self) -> int:
        return self.threads_x * self.threads_y

    def given_to(self, kernel: Kernel) -> Kernel:
        parameters = kernel.description.parameters
        changes = {name: int(value) for name, value in self._asdict().items() if name in parameters}
        return kernel.with_parameters(changes)


def block_count(kernel: Kernel, size: Size) -> int:
    """Of the launch that does the work: any other has no grid in the description."""
    entries = kernel.description.entries
    name = next(name for name in kernel.typed_entries if entries[name].grid)
    return math.prod(kernel.grid(name, size))


def check_launch(kernel: Kernel, launch: LaunchShape, size: Size) -> str:
    """Raises if the launch cannot do the work. Returns a warning, or nothing."""
    if launch.threads_y > 1 and "threads_y" not in kernel.description.parameters:
        raise StudyError(f"The blocks of {kernel.name} have one dimension: give one number.")
    needed = block_count(launch._replace(blocks=COVERING).given_to(kernel), size)
    blocks = launch.blocks or needed
    for count, what, most, per in (
        (launch.threads, "threads", MOST_THREADS_PER_BLOCK, "block"),
        (blocks, "blocks", MOST_BLOCKS, "grid"),
    ):
        if count > most:
            raise StudyError(f"{count:,} {what} are past the limit of {most:,} {what} per {per}.")
    if launch.one_each and blocks < needed:
        raise StudyError(f"With one element a thread, {needed:,} blocks are needed for the data.")
    # A striding kernel has work for any thread that could be given an element.
    useful = block_count(launch._replace(blocks=COVERING, one_each=True).given_to(kernel), size)
    if blocks > FAR_TOO_MANY * useful:
        return f"{blocks:,} blocks are far too many: {needed:,} would cover the data."
    return ""


def swept_shapes(kernel: Kernel) -> list[LaunchShape]:
    """Blocks of every proportion for a matrix, and every size with every count for a vector."""
    own = LaunchShape.of(kernel)
    if kernel.on_vectors:
        grids = [(blocks, False) for blocks in (64, 256, 1024, 4096, 16384, COVERING)]
        shapes = [
            LaunchShape(threads, 1, *grid)
            for threads in (32, 64, 128, 256, 384, 512, 1024)
            for grid in [*grids, (COVERING, True)]
        ]
    else:
        sides = itertools.product([2**power for power in range(8)], repeat=2)
        shapes = [own._replace(threads_x=x, threads_y=y) for x, y in sides if 32 <= x * y <= 1024]
    # Without those that this kernel has no parameter for.
    return [s for s in dict.fromkeys([*shapes, own]) if LaunchShape.of(s.given_to(kernel)) == s]
