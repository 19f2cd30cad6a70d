"""The times that `gemm-ladder try` prints, beside those of a stand-alone nvcc program."""

import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from as_written import FOLDER, OPTIONS

SIZE = 4096
FUNCTIONS = {"in_triton.py:matmul": ["--inexact"], "torch:matmul": []}
UNITS = {"s": 1, "ms": 1e-3, "us": 1e-6}


def build(folder, name):
    options, program = OPTIONS[name], Path(folder, name).with_suffix("")
    defined = {
        "SOURCE": f'"{FOLDER / name}"',
        "ELEMENT": "__half" if "float16" in options else "float",
        "CALL": options[options.index("--call") + 1],
        "SIZE": SIZE,
    }
    header = program.with_suffix(".h")  # on its command line, nvcc would split a value at commas
    header.write_text("".join(f"#define {key} {value}\n" for key, value in defined.items()))
    flags = ["-O3", "-std=c++17", "-arch=native", "--expt-relaxed-constexpr", "-include", header]
    flags += ["-Xcompiler=-ffunction-sections", "-Xlinker=--gc-sections"]  # drops their main
    subprocess.run(["nvcc", *flags, FOLDER / "stand_alone.cu", "-o", program], check=True)
    return program


def tried(name, options):
    words = ["try", name, str(SIZE), "--cpu-seconds", "0.1", *options]
    said = subprocess.check_output([sys.executable, "-m", "gemm_ladder", *words], cwd=FOLDER)

    def seconds(line):
        number, unit = re.search(rf"GPU, {line}\s+([\d.]+) (\w+)", said.decode()).groups()
        return float(f"{float(number) * UNITS[unit]:.4g}")

    return {"try_seconds": seconds("kernel alone"), "cublas_seconds": seconds("cuBLAS")}


def rows():
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        programs = dict(zip(OPTIONS, pool.map(partial(build, folder), OPTIONS), strict=True))
        for name, options in (OPTIONS | FUNCTIONS).items():
            row = {"code": name, "size": SIZE} | tried(name, options)
            if name in programs:
                row["stand_alone_seconds"] = float(subprocess.check_output([programs[name]]))
            yield row
