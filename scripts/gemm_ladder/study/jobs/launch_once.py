"""The program that ncu runs for `profile_kernel`: a warm call at each size."""

from pathlib import Path

from gemm_ladder.core.folders import find_study
from gemm_ladder.study import gpu
from gemm_ladder.study.measure.benchmark import profile_once
from gemm_ladder.study.measure.turns import wait_at_gate
from gemm_ladder.study.plan.params import ProfileParams
from gemm_ladder.study.results.winners import load_tuned


def main(params: ProfileParams, gate: str, setup: str) -> None:
    kernel = load_tuned(find_study(), params.gpu)[params.kernel]
    gpu.load_libraries()
    wait_at_gate(Path(gate))
    device = gpu.open_device()
    params.confirm_card(device.facts.name)
    Path(setup).write_text(device.setup.model_dump_json())
    for problem in params.problems:
        profile_once(device, kernel.in_type(problem.dtype), problem)
