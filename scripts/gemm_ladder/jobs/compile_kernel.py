"""Compiles one kernel for one card, which need not be there."""

from pathlib import Path

from gemm_ladder.compile.resources import compile_resources
from gemm_ladder.files import write_atomically
from gemm_ladder.jobs import run_job
from gemm_ladder.jobs.orders import CompileOrder
from gemm_ladder.results.publish import Parcel
from gemm_ladder.results.rows import Status
from gemm_ladder.results.winners import load_tuned
from gemm_ladder.study import find_study


def main(order: CompileOrder, output: str, log: str) -> None:
    kernel = load_tuned(find_study(), order.gpu)[order.kernel]
    rows, compiler_log = compile_resources(kernel, order.target)
    write_atomically(Path(log), compiler_log + "\n")
    notices = [
        f"{order.kernel} cannot run: {row.detail} (see {log})"
        for row in rows
        if row.status != Status.OK and kernel.runs_on(order.target.sm)
    ]
    Parcel(resources=rows, notices=notices).write(Path(output))


if __name__ == "__main__":
    run_job(main, CompileOrder)
