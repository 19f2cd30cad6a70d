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

from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.cli import own_code


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "kernel",
        metavar="KERNEL",
        help="a CUDA file, FILE.py:FUNCTION, a name from kernels/, or auto",
    )
    parser.add_argument(
        "size",
        metavar="SIZE",
        nargs="?",
        help="1024, 4096x2048x1024 (M x N x K), or several as in 1024,4096; "
        "for a vector, 1000000 or 2^28",
    )
    parser.add_argument(
        "--type", type=str.lower, help="such as float64; default: the first that the kernel has"
    )
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--fill",
        type=str.lower,
        choices=("normal", "integers", "sincos"),
        help="normal values (the default); integers, from -8 to 8 or over all of int32; "
        "or sin(i) in A and cos(i) in B",
    )
    source.add_argument(
        "--inputs",
        metavar="FILE",
        nargs="+",
        type=Path,
        help="your own A and B, or vectors, as .npy or delimited text; they give the size",
    )
    parser.add_argument(
        "--decimal", choices=("point", "comma"), help="the decimal mark, if a file leaves it open"
    )
    parser.add_argument(
        "--save",
        metavar="FOLDER",
        type=Path,
        help="write the inputs, gpu.txt and cpu.txt there, as text",
    )
    parser.add_argument(
        "--cpu-seconds",
        metavar="S",
        help="the longest call to wait for on the CPU (default: cpu_seconds in the config)",
    )
    parser.add_argument("--profile", action="store_true", help="add a diagnosis, by ncu")
    own_code.add_arguments(parser)
    launch = parser.add_argument_group("launch shape, for basic, add, subtract and minimum")
    launch.add_argument("--threads", metavar="N", help="of a block: 256, or for basic 32x8")
    launch.add_argument("--blocks", metavar="N", help="default: as many as cover the data")
    launch.add_argument(
        "--one-each",
        action="store_true",
        help="one element a thread, so the blocks must cover the data; "
        "without it a vector's threads stride, and any number will do",
    )


def main(arguments: argparse.Namespace) -> int:
    from gemm_ladder.core.describe.cards import card_id, load_datasheets
    from gemm_ladder.core.gpu.interface import NoCardError
    from gemm_ladder.study.cli import try_compile, try_output, try_profile, try_run
    from gemm_ladder.study.cli.try_request import read_requests
    from gemm_ladder.study.measure.isolate import NoTimeError
    from gemm_ladder.study.results.rows import Status

    request, *_ = requests = read_requests(arguments)
    wanted = arguments.gpu and try_compile.card_named(arguments.gpu, request.study)[0]
    try:
        card = try_run.find_card()
        if wanted and wanted != card_id(card.name, load_datasheets(request.study)):
            raise NoCardError(f"this machine has the {card.name}")
    except NoCardError as reason:
        _, sheet = try_compile.card_named(arguments.gpu, request.study)
        print(try_compile.as_text(request.kernel, sheet))
        if not (arguments.gpu or request.kernel.description.as_written):
            raise StudyError(
                f"{request.name} has no result: {reason}. `gemm-ladder info` says more."
            ) from None
        print(f"\nIt was not run: {reason}.{'' if wanted else ' --gpu names another card.'}")
        return 0

    tuned = try_run.on_this_card(request, card)
    if tuned.described.description.as_written:
        try_compile.compiled(tuned.described, card)
    outcome, *_ = outcomes = try_run.run(requests, tuned)
    if len(requests) > 1:
        print(try_output.as_table(requests, outcomes))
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
        print(f"\n{try_profile.diagnosis(arguments, request, card)}")
    return 1 if outcome.fault else 0
