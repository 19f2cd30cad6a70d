"""The program that ncu runs for `profile_kernel`: a warm call at each size."""

from pathlib import Path

from gemm_ladder import gpu
from gemm_ladder.check.buffers import Operands
from gemm_ladder.plan.params import ProfileParams
from gemm_ladder.results.winners import load_tuned
from gemm_ladder.study import find_study


def main(params: ProfileParams, setup: str) -> None:
    device = gpu.open_device()
    params.confirm_card(device.facts.name)
    Path(setup).write_text(device.setup.model_dump_json())
    kernel = load_tuned(find_study(), params.gpu)[params.kernel]
    for problem in params.problems:
        multiply = device.multiplier(kernel.in_type(problem.dtype))
        operands = Operands.allocate(device, problem)
        operands.fill(device)
        multiply(*operands.arrays, 1.0, 0.0)
        with device.profiled():
            multiply(*operands.arrays, 1.0, 0.0)
