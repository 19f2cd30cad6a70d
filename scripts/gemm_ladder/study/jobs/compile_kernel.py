"""Compiles one kernel for one card, which need not be there."""

from pathlib import Path
from typing import Any

from gemm_ladder.core.compile.nvrtc import nvrtc_version
from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.folders import find_study
from gemm_ladder.study.gpu.resources import compile_resources
from gemm_ladder.study.jobs import Job
from gemm_ladder.study.results.rows import MACHINE_FAULTS, Status
from gemm_ladder.study.results.staged import StagedRows
from gemm_ladder.study.results.winners import load_tuned


class CompileJob(Job):
    def __init__(self, plan: Any, gpu: str, kernel: str) -> None:
        """Importing the plan's type would bring in NumPy, and slow each of these jobs."""
        self.gpu, self.kernel, self.target = gpu, kernel, plan.targets[gpu]
        self.code_hash, self.nvrtc = plan.kernel_on(gpu, kernel).code_hash, nvrtc_version()

    def main(self, output: str, log: str) -> None:
        kernel, sm = load_tuned(find_study(), self.gpu)[self.kernel], self.target.sm
        rows, compiler_log = compile_resources(kernel, self.target)
        write_atomically(Path(log), compiler_log + "\n")
        notices = [
            f"{self.kernel} cannot run: {row.detail} (see {log})"
            for row in rows
            if row.status != Status.OK and kernel.types_on(sm)[0].runs_on(sm)
        ]
        is_spoiled = any(row.status in MACHINE_FAULTS for row in rows)
        StagedRows(rows=rows, notices=notices, is_spoiled=is_spoiled).write(Path(output))
