"""What a call costs with its copies, and what the same work costs on the CPU."""

from dataclasses import replace
from typing import NamedTuple

from gemm_ladder.study.check.buffers import Operands
from gemm_ladder.study.check.comparison import WrongResultError
from gemm_ladder.study.measure import cpu
from gemm_ladder.study.measure.benchmark import Benchmark
from gemm_ladder.study.measure.isolate import NoTimeError
from gemm_ladder.study.results.rows import Status


class HostSide(NamedTuple):
    with_copies_seconds: float
    loop: cpu.CpuRun | None
    numpy: cpu.CpuRun


def time_host_side(benchmark: Benchmark, operands: Operands) -> HostSide:
    """On the values that the operands hold. The CPU's results are checked as the kernel's is."""
    device, ours = benchmark.device, benchmark.contenders[0]
    inputs = [device.to_host(each.array) for each in operands.inputs]
    result = device.to_host(operands.result.array)  # used again and again, as the CPU's is

    def keep_order() -> None:
        if benchmark.failed_cases or benchmark.kernel.description.as_written:
            device.wait()  # it may work on another stream than the copies

    def there_and_back() -> None:
        on_the_card = list(map(device.xp.asarray, inputs))
        keep_order()
        returned = ours.queue(*on_the_card, operands.result.array)
        keep_order()
        device.to_host(operands.result.array if returned is None else returned, result)

    there_and_back()  # grows the pools
    with_copies_seconds, budget = cpu.median_seconds(there_and_back), benchmark.method.cpu_seconds
    # A CPU multiplies halves as floats.
    problem = replace(operands.problem, dtype=operands.problem.precision.sum_dtype)
    widened = [each.astype(problem.dtype, copy=False) for each in inputs]
    loop = cpu.time_loop(problem, widened, budget)
    benchmark.log()
    numpy = cpu.time_numpy(problem, widened, budget)
    for run in (loop, numpy):
        if run and run.finished:
            operands.load(device, [*[None] * len(inputs), run.result])
            try:
                ours.compare(operands).require_right()
            except WrongResultError as error:
                raise NoTimeError(Status.NO_BASELINE, f"on the CPU, {error}") from None
    return HostSide(with_copies_seconds, loop, numpy)
