"""The program that ncu runs for `profile_kernel`: a warm call at each size."""

from pathlib import Path

from gemm_ladder import gpu
from gemm_ladder.jobs import run_job
from gemm_ladder.jobs.orders import ProfileOrder
from gemm_ladder.measure.buffers import Operands
from gemm_ladder.results.winners import load_tuned
from gemm_ladder.study import find_study


def main(order: ProfileOrder, setup: str) -> None:
    device = gpu.open_device()
    order.confirm_card(device.facts.name)
    Path(setup).write_text(device.setup.model_dump_json())
    multiply = device.multiplier(load_tuned(find_study(), order.gpu)[order.kernel])
    for shape in order.shapes:
        operands = Operands.allocate(device, shape)
        operands.fill(device)
        multiply(*operands.arrays, 1.0, 0.0)
        with device.profiled():
            multiply(*operands.arrays, 1.0, 0.0)


if __name__ == "__main__":
    run_job(main, ProfileOrder)
