"""Compiles one kernel for one card, which need not be there."""

from pathlib import Path

from gemm_ladder.core.files import write_atomically
from gemm_ladder.core.folders import find_study
from gemm_ladder.study.gpu.resources import compile_resources
from gemm_ladder.study.plan.params import CompileParams
from gemm_ladder.study.results.rows import Status
from gemm_ladder.study.results.staged import StagedRows
from gemm_ladder.study.results.winners import load_tuned


def main(params: CompileParams, output: str, log: str) -> None:
    kernel = load_tuned(find_study(), params.gpu)[params.kernel]
    rows, compiler_log = compile_resources(kernel, params.target)
    write_atomically(Path(log), compiler_log + "\n")
    sm = params.target.sm
    notices = [
        f"{params.kernel} cannot run: {row.detail} (see {log})"
        for row in rows
        if row.status != Status.OK and kernel.types_on(sm)[0].runs_on(sm)
    ]
    StagedRows(rows=rows, notices=notices).write(Path(output))
