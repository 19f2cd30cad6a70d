"""Each command's help, arguments and function. That returns the exit status, or None for 0."""

from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from typing import Any

INIT = """Lay out a study in a folder: a Snakefile, the config, and our results to compare with.

No file is ever overwritten. If one is in the way, nothing is written."""
INFO = """Describe this machine's cards, and say whether each tool that the study needs is usable.

It tries the driver, NVRTC, cuBLAS, ncu and the C++ compiler, each in a process of its own, and
gives the remedy for each that fails. That takes a few seconds, and changes nothing."""
TRY = """Check and time one kernel beside cuBLAS and the CPU. Leaves results/ alone.

    gemm-ladder try fast.py:matmul 4096
    gemm-ladder try sgemm.cu 4096 --call 'run_sgemm(m, n, k, alpha, a, b, beta, c, stream)'
    gemm-ladder try a.cu 1024,4096 --source b.cu -D TILE=32 --call 'run(m, n, k, a, b, c)'
    gemm-ladder try tiled16 100x30x70 --fill sincos --save out
    gemm-ladder try add 1000000 --one-each --threads 256 --blocks 3907

Without a card it only compiles, and shows the registers and the occupancy. The exit status is 1 if
the result is wrong or there is none. See docs/own_kernel.md."""
NEW = """Add a kernel of your own to the study: a working start, or code that you have.

    gemm-ladder new mine --from fast.py:matmul
    gemm-ladder new mine --from sgemm.cu --call 'run_sgemm(m, n, k, alpha, a, b, beta, c, stream)'

The next run checks, times and reports it. See docs/own_kernel.md."""
EJECT = """Copy a kernel, template or card of ours into the study, to be edited.

A kernel comes with its launcher and its own headers. The copy takes the place of ours until you
delete it. No file is overwritten."""
IMPORT = """Add old logs, tables and ncu exports to the report, marked as imported.

It reads logs in the format of siboehm/SGEMM_CUDA and its forks, tables of kernel, size and
GFLOP/s, and the CSV files of Triton, nvbench and ncu. If one cannot be read, nothing is stored.
See docs/importing.md."""
DIAGNOSE = """Say what holds back each launch in an ncu export. Needs no GPU.

It reads the CSV of the details page, the raw page, a summary or the GUI. For the fullest answer:
    ncu --set full --csv --page raw PROGRAM > profile.csv"""
COMPARE = """Show what changed between two folders of results, beyond the noise.

Each is a study, its results folder or one card's folder. The exit status is 1 if a kernel got
slower or stopped working, 2 if the folders cannot be compared, and 0 otherwise."""
EXPORT = "Write one card's results as one small file to send, and show what it holds."
MERGE = """Add a file made by `export` to this study, or settle a table's git conflict.

No stored row is replaced: results that would replace one get a labelled folder of their own.
A table with git's conflict marks gets the rows of both sides."""
UPGRADE = """Bring a study that an earlier version laid out up to this one.

After a backup it deletes the unedited copies of our files, keeps the edited ones in place of ours,
and carries the results over. It names each file that needs your attention. See docs/install.md."""

SIZES = "1024, 4096x2048x1024 (M x N x K), or several as in 1024,4096; for a vector, 1000 or 2^28"
FILLS = "normal (the default); integers from -8 to 8, or of all int32; or sin(i) in A, cos(i) in B"
ONE_EACH = "one element a thread, so the blocks must cover the data; else a vector's threads stride"
CALL = "a launch, or a call of your host function, with m, n, k, alpha, beta, a, b, c and stream"
DECIMAL: dict[str, Any] = {"choices": ("point", "comma"), "help": "if a file leaves the mark open"}


def declare(command: Callable[[str, str, str], ArgumentParser]) -> None:
    add = command("init", "study.cli.copying:init", INIT).add_argument
    add("folder", metavar="DIR", type=Path, help="made if it does not exist")

    command("info", "study.cli.info:main", INFO)

    parser = _with_own_code(command("try", "study.cli.try_:main", TRY))
    add = parser.add_argument
    add("kernel", metavar="KERNEL", help="a CUDA file, FILE.py:FUNCTION, a kernel's name, or auto")
    add("size", metavar="SIZE", nargs="?", help=SIZES)
    add("--decimal", **DECIMAL)
    add("--save", metavar="FOLDER", type=Path, help="write the inputs, gpu.txt and cpu.txt there")
    add("--cpu-seconds", metavar="S", help="the longest CPU call (default: as in the config)")
    add("--profile", action="store_true", help="add a diagnosis, by ncu")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--fill", type=str.lower, choices=("normal", "integers", "sincos"), help=FILLS)
    add("--inputs", metavar="FILE", nargs="+", type=Path, help="your own: .npy, or delimited text")
    add = parser.add_argument_group("launch shape, for basic, add, subtract, minimum").add_argument
    add("--threads", metavar="N", help="of a block: 256, or for basic 32x8")
    add("--blocks", metavar="N", help="default: as many as cover the data")
    add("--one-each", action="store_true", help=ONE_EACH)

    add = _with_own_code(command("new", "study.cli.new:main", NEW)).add_argument
    add("name", metavar="NAME", help="such as my_tiles")
    add("--from", dest="file", help="a CUDA file or FILE.py:FUNCTION, copied with what it includes")

    add = command("eject", "study.cli.copying:eject", EJECT).add_argument
    add("name", metavar="NAME", help="such as warptile, rtx3090 or sections/15_primer.md.j2")

    add = command("import", "study.cli.import_:main", IMPORT).add_argument
    add("files", metavar="FILE", nargs="+", type=Path)
    add("--gpu", metavar="NAME", required=True, help="the card that they ran on")
    add("--name", metavar="OLD=NEW", action="append", default=[], help="as in 2=tiled,6=vectorized")
    add("--size", help="for rates without a whole one: 4096, or MxNxK")
    add("--rate", metavar="COLUMN", default="", help="a table's rates or times")
    add("--unit", type=str.lower, default="", help="for columns that name none: TFLOP/s, or ms")
    add("--decimal", **DECIMAL)

    add = command("diagnose", "study.cli.diagnose:main", DIAGNOSE).add_argument
    add("file", metavar="FILE", type=Path)
    add("--all", action="store_true", help="every launch, however many there are")
    add("--json", action="store_true", help="print a list of launches, as JSON")
    add("--decimal", **DECIMAL)

    add = command("compare", "study.cli.compare:main", COMPARE).add_argument
    add("before", metavar="A", type=Path, help="the results before")
    add("after", metavar="B", type=Path, help="the results after")

    add = command("export", "study.cli.exchange:export", EXPORT).add_argument
    add("card", metavar="CARD", help="its folder in results/, such as rtx3090")
    add("file", metavar="FILE", type=Path, help="such as rtx3090.json.gz")

    add = command("merge", "study.cli.exchange:merge_file", MERGE).add_argument
    add("file", metavar="FILE", type=Path, help="the export, or the table")

    add = command("upgrade", "study.migrate.upgrade:main", UPGRADE).add_argument
    add("folder", metavar="DIR", nargs="?", type=Path, help="default: this one")


def _with_own_code(parser: ArgumentParser) -> ArgumentParser:
    parser.add_argument("--type", type=str.lower, help="default: the kernel's first, or float32")
    add = parser.add_argument_group("your own code (see docs/own_kernel.md)").add_argument
    add("--call", metavar="C++", help=CALL)
    add("--source", metavar="FILE", type=Path, action="append", help="another file to link")
    add("--include", metavar="DIR", type=Path, action="append", help="a folder of headers")
    add("-D", metavar="NAME=VALUE", action="append", default=[], help="a parameter, or a macro")
    add("--multiple-of", metavar="M,N,K", help="the sizes that it needs")
    add("--column-major", action="store_true", help="A, B and C all are")
    add("--inexact", action="store_true", help="it rounds to TF32, or sums in half precision")
    add("--gpu", metavar="CARD", help="the card to compile for, if it is not in this machine")
    return parser
