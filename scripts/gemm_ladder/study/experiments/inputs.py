"""Speed and error on input that is not standard-normal."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.problems import Gemm
from gemm_ladder.core.gpu.interface import Array
from gemm_ladder.study.check.families import FAMILIES, family_product
from gemm_ladder.study.describe.settings import Settings
from gemm_ladder.study.experiments.computed import Context, networks, numerical
from gemm_ladder.study.experiments.experiment import TWO_CUBES, Experiment, Point
from gemm_ladder.study.measure.benchmark import Benchmark, Columns
from gemm_ladder.study.results.rows import Figure, Name, Timing

NORMAL = "normal"
KINDS = numerical.KINDS | networks.KINDS


class FamilyTiming(Experiment):
    table = "input_families"
    key_columns = (*Timing.key_columns, "family")

    family: Name
    baseline_rel_error: Figure | None = None

    @staticmethod
    def points(settings: Settings, kernel: Kernel) -> list[Point]:
        return [(Gemm(shape), {"family": name}) for shape in TWO_CUBES for name in FAMILIES]

    @staticmethod
    def measure(benchmark: Benchmark, problem: Gemm, family: str) -> Columns:
        make = partial(family_product, family, problem.shape, arrays=benchmark.device)
        return _on_values(benchmark, problem, family, make)


class OperandsTiming(Experiment):
    table = "operands"
    key_columns = (*Timing.key_columns, "operands", "layout")

    operands: Name
    layout: Name = "nn"
    baseline_rel_error: Figure | None = None

    @staticmethod
    def points(settings: Settings, kernel: Kernel) -> list[Point]:
        """Each with normal values at its shape and layout, to compare with."""
        problems = {name: kind.problem(settings.operands_size) for name, kind in KINDS.items()}
        named = [*((NORMAL, each) for each in dict.fromkeys(problems.values())), *problems.items()]
        return [(problem, {"operands": name}) for name, problem in named]

    @staticmethod
    def measure(benchmark: Benchmark, problem: Gemm, operands: str) -> Columns:
        if operands == NORMAL:
            return FamilyTiming.measure(benchmark, problem, NORMAL)
        kind = KINDS[operands]
        context = _context(benchmark, kind.size_of(problem))
        return _on_values(benchmark, problem, operands, lambda: kind.make(context))


@lru_cache(maxsize=1)
def _context(benchmark: Benchmark, size: int) -> Context:
    """The same for every kind, so that a network is trained once."""
    return Context(benchmark.device, benchmark.contenders[-1].compute, size, benchmark.log)


def _on_values(
    benchmark: Benchmark, problem: Gemm, name: str, make: Callable[[], Sequence[Array]]
) -> Columns:
    operands = benchmark.allocate(problem)  # first, since it may refuse the size
    operands.load(benchmark.device, make()[:2])
    errors = [checker.check_loaded(operands, name) for checker in benchmark.contenders]
    return benchmark.bursts(operands, errors[0]) | {"baseline_rel_error": errors[-1]}
