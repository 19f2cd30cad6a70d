"""Check and time one kernel at one size, beside the CPU. Leaves results/ alone.

    gemm-ladder try basic 4096x2048x1024 --type float64
    gemm-ladder try tiled16 100x30x70 --fill sincos --save out
    gemm-ladder try matmul_int32 --inputs a.csv b.csv
    gemm-ladder try add 1000000 --one-each --threads 256 --blocks 3907

The exit status is 1 if the result is wrong or there is none. See docs/basics.md.
"""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kernel", metavar="KERNEL", help="a name from kernels/, or auto")
    parser.add_argument(
        "size",
        metavar="SIZE",
        nargs="?",
        help="1024 or 4096x2048x1024 (M x N x K); for a vector, 1000000 or 2^28",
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
    from gemm_ladder.cli import try_output
    from gemm_ladder.cli.try_request import read_request, run

    request = read_request(arguments)
    outcome = run(request)
    print(try_output.as_text(request, outcome))
    if request.files:
        try_output.save(request.files, outcome.arrays)
    return 1 if outcome.fault else 0
