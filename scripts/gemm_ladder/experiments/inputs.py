"""Speed and error on input that is not standard-normal."""

from gemm_ladder.check.families import FAMILIES, family_product
from gemm_ladder.describe.problems import Gemm
from gemm_ladder.experiments.experiment import TWO_CUBES, Experiment
from gemm_ladder.measure.benchmark import Benchmark, Columns
from gemm_ladder.results.rows import Figure, Name, Timing


class FamilyTiming(Timing):
    table = "input_families"
    key_columns = (*Timing.key_columns, "family")

    family: Name
    baseline_rel_error: Figure | None = None


def on_family(benchmark: Benchmark, problem: Gemm, family: str) -> Columns:
    operands = benchmark.allocate(problem)
    operands.load(benchmark.device, family_product(family, problem.shape)[:2])
    errors = [checker.check_loaded(operands, family) for checker in benchmark.contenders]
    columns = benchmark.bursts(operands, errors[0])
    return columns | {"baseline_rel_error": errors[-1]}


INPUT_FAMILIES = Experiment(
    FamilyTiming,
    on_family,
    lambda *_: [(Gemm(shape), {"family": name}) for shape in TWO_CUBES for name in FAMILIES],
)
