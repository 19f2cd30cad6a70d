"""Two measurements of a first course: over launch shapes, and against the CPU."""

from typing import NamedTuple

from gemm_ladder.describe.launch_shapes import swept_shapes
from gemm_ladder.describe.shapes import Shape
from gemm_ladder.measure import cpu
from gemm_ladder.measure.benchmark import Benchmark, Columns
from gemm_ladder.measure.buffers import Operands
from gemm_ladder.measure.comparison import WrongResultError
from gemm_ladder.measure.isolate import NoTimeError
from gemm_ladder.results.rows import Status


class HostSide(NamedTuple):
    with_copies_seconds: float
    loop: cpu.CpuRun | None
    numpy: cpu.CpuRun


def over_launch_shapes(benchmark: Benchmark, shape: Shape) -> list[Columns]:
    """All take turns, so that they can be compared among themselves."""
    launches = swept_shapes(benchmark.kernel)
    rivals = [benchmark.checker(launch.given_to(benchmark.kernel)) for launch in launches]
    pairs = zip(launches, benchmark.race(shape, rivals), strict=True)
    return [launch._asdict() | columns for launch, columns in pairs]


def against_the_cpu(benchmark: Benchmark, shape: Shape) -> Columns:
    operands, rel_error = benchmark.checked(shape)
    columns = benchmark.bursts(shape, [operands.arrays], rel_error)
    host = time_host_side(benchmark, operands)
    return columns | {
        "with_copies_seconds": host.with_copies_seconds,
        # An estimate is no measurement.
        "loop_seconds": host.loop.seconds if host.loop and host.loop.finished else None,
        "numpy_seconds": host.numpy.seconds if host.numpy.finished else None,
        "processor": cpu.processor(),
        "blas": cpu.blas(),
    }


def time_host_side(benchmark: Benchmark, operands: Operands) -> HostSide:
    """On the values that the operands hold. The CPU's results are checked as the kernel's is."""
    device, ours = benchmark.device, benchmark.contenders[0]
    inputs = [device.to_host(each.array) for each in operands.inputs]
    result = device.to_host(operands.result.array)  # used again and again, as the CPU's is

    def there_and_back() -> None:
        ours.queue(*map(device.xp.asarray, inputs), operands.result.array)
        device.to_host(operands.result.array, result)

    there_and_back()  # grows the pools
    with_copies_seconds, budget = cpu.median_seconds(there_and_back), benchmark.method.cpu_seconds
    loop = cpu.time_loop(operands.task, inputs, budget)
    benchmark.log()
    numpy = cpu.time_numpy(operands.task, inputs, budget)
    for run in (loop, numpy):
        if run and run.finished:
            operands.load(device, [*[None] * len(inputs), run.result])
            try:
                ours.compare(operands).require_right()
            except WrongResultError as error:
                raise NoTimeError(Status.NO_BASELINE, f"on the CPU, {error}") from None
    return HostSide(with_copies_seconds, loop, numpy)
