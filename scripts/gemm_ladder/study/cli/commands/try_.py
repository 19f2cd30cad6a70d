"""Check and time one kernel beside cuBLAS and the CPU. Leaves results/ alone.

    gemm-ladder try fast.py:matmul 4096
    gemm-ladder try sgemm.cu 4096 --call 'run_sgemm(m, n, k, alpha, a, b, beta, c, stream)'
    gemm-ladder try a.cu 1024,4096 --source b.cu -D TILE=32 --call 'run(m, n, k, a, b, c)'
    gemm-ladder try basic 4096x2048x1024 --type float64
    gemm-ladder try tiled16 100x30x70 --fill sincos --save out
    gemm-ladder try matmul_int32 --inputs a.csv b.csv
    gemm-ladder try add 1000000 --one-each --threads 256 --blocks 3907

Without a card it only compiles, and shows the registers and the occupancy. The exit status is 1 if
the result is wrong or there is none. See docs/own_kernel.md.
"""

import argparse
from pathlib import Path

from gemm_ladder.core.describe.cards import card_id, load_datasheets
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study import gpu
from gemm_ladder.study.cli import own_code, try_compile, try_output, try_run
from gemm_ladder.study.cli.commands import diagnose
from gemm_ladder.study.cli.try_request import Request, read_request
from gemm_ladder.study.measure.isolate import NoTimeError, answer_of
from gemm_ladder.study.profile.ncu import NoProfileError
from gemm_ladder.study.results.rows import Status

SIZES = "1024, 4096x2048x1024 (M x N x K), or several as in 1024,4096; for a vector, 1000 or 2^28"
FILLS = "normal (the default); integers from -8 to 8, or of all int32; or sin(i) in A, cos(i) in B"
ONE_EACH = "one element a thread, so the blocks must cover the data; else a vector's threads stride"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("kernel", metavar="KERNEL", help="a CUDA file, FILE.py:FUNCTION, a kernel's name, or auto")
    add("size", metavar="SIZE", nargs="?", help=SIZES)
    add("--type", type=str.lower, help="such as float64; default: the first that the kernel has")
    add("--decimal", choices=("point", "comma"), help="the decimal mark, if a file leaves it open")
    add("--save", metavar="FOLDER", type=Path, help="write the inputs, gpu.txt and cpu.txt there")
    add("--cpu-seconds", metavar="S", help="the longest CPU call (default: as in the config)")
    add("--profile", action="store_true", help="add a diagnosis, by ncu")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--fill", type=str.lower, choices=try_output.FILLS, help=FILLS)
    add("--inputs", metavar="FILE", nargs="+", type=Path, help="your own: .npy, or delimited text")
    own_code.add_arguments(parser)
    add = parser.add_argument_group("launch shape, for basic, add, subtract, minimum").add_argument
    add("--threads", metavar="N", help="of a block: 256, or for basic 32x8")
    add("--blocks", metavar="N", help="default: as many as cover the data")
    add("--one-each", action="store_true", help=ONE_EACH)


def main(arguments: argparse.Namespace) -> int:
    request = read_request(arguments)
    wanted = arguments.gpu and try_compile.card_named(arguments.gpu, request.study)[0]
    try:
        card = answer_of(gpu.find_card)
    except NoTimeError as failure:
        return _only_compile(request, arguments.gpu, failure.detail.removeprefix("NoCardError: "))
    if wanted and wanted != card_id(card.name, load_datasheets(request.study)):
        return _only_compile(request, arguments.gpu, f"this machine has the {card.name}")

    request = request.tuned(card)
    if request.kernel.description.as_written:
        try_compile.compiled(request.kernel, card)
    outcome, *_ = outcomes = list(try_run.run(request))
    if len(outcomes) > 1:
        print(try_output.as_table(request, outcomes))
        timed = [bool(each.gpu) for each in outcomes if not isinstance(each, NoTimeError)]
        statuses = {each.status for each in outcomes if isinstance(each, NoTimeError)}
        return 0 if timed and all(timed) and statuses <= {Status.UNSUPPORTED} else 1
    if isinstance(outcome, NoTimeError):
        detail = outcome.detail.rstrip(".")
        raise StudyError(f"{request.name} has no result ({outcome.status}): {detail}.")
    print(try_output.as_text(request, outcome), flush=True)
    if request.files:
        try_output.save(request.files, outcome.arrays)
    if arguments.profile and not outcome.fault:
        try:
            print(f"\n{diagnose.as_text(try_run.profiled(arguments, request, card.sm))}")
        except NoProfileError as error:
            print(f"\n{error}")
    return 1 if outcome.fault else 0


def _only_compile(request: Request, typed: str | None, reason: str) -> int:
    print(try_compile.as_text(request.kernel, try_compile.card_named(typed, request.study)[1]))
    if not (typed or request.kernel.description.as_written):
        raise StudyError(f"{request.name} has no result: {reason}. `gemm-ladder info` says more.")
    print(f"\nIt was not run: {reason}.{'' if typed else ' --gpu names another card.'}")
    return 0
