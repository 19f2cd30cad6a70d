"""Builds a kernel's real source for the CPU, and calls it as the GPU's would be called."""

import ctypes
import re
import subprocess
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from fake_gpu import multiply_into

from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.gpu.choice import run_launcher
from gemm_ladder.core.gpu.launches import Launch
from gemm_ladder.study.describe.launch_shapes import block_count

HOST = Path(__file__).parent / "host"
DYNAMIC_SHARED = r"extern __shared__ __align__\(16\) float (\w+)\[\];"
NUMBERS = {"float32": "float", "float64": "double", "int32": "int"}
NUMBERS |= dict.fromkeys(("bfloat16", "float16"), "short")
FLAGS = (
    *("-std=c++17", "-O1", "-g1", "-w", "-fno-strict-aliasing"),
    *("-fsanitize=address,alignment,bounds,signed-integer-overflow", "-fno-sanitize-recover=all"),
)


class SanitizerError(Exception):
    pass


def compile_for_host(kernel, folder, edit, main):
    for name, text in kernel.sources.items():
        text = (HOST / name).read_text() if (HOST / name).exists() else edit(text)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(re.sub(DYNAMIC_SHARED, r"float* \1 = dynamic_shared;", text))
    names = (
        f'-DKERNEL_SOURCE="{kernel.name}.cu"',
        f"-DKERNEL_ENTRIES={','.join(kernel.typed_entries)}",
        f"-DNUMBER={NUMBERS[kernel.precision.dtype]}",
        f"-D{kernel.operation.upper()}",
    )
    program = folder / "program"
    subprocess.run(["c++", *FLAGS, *names, f"-I{folder}", HOST / main, "-o", program], check=True)
    return program


def run_into(c, command, data):
    options = {"ASAN_OPTIONS": "detect_leaks=0:detect_stack_use_after_return=0"}
    done = subprocess.run(command, input=data, capture_output=True, env=options)
    if done.returncode:
        raise SanitizerError(done.stderr.decode())
    c[...] = np.frombuffer(done.stdout, c.dtype).reshape(c.shape)


def build_for_host(kernel, folder, edit=lambda text: text):
    program = compile_for_host(kernel, folder, edit, "main.cpp")
    (entry,) = kernel.typed_entries

    def multiply(a, b, c, alpha, beta):
        shape = Shape(*c.shape, a.shape[1])
        sizes = [(*s, 1, 1)[:3] for s in (kernel.grid(entry, shape), kernel.launch(entry).block)]
        words = (*shape, alpha, beta, c.ctypes.data % 16 // c.itemsize, *sizes[0], *sizes[1])
        run_into(c, [program, *map(str, words)], a.tobytes() + b.tobytes() + c.tobytes())

    return partial(multiply_into, np, multiply)


def build_vectors_for_host(kernel, folder, edit=lambda text: text, skipped_blocks=0):
    program = compile_for_host(kernel, folder, edit, "vectors.cpp")

    def compute(*arrays):
        length = arrays[0].size + skipped_blocks * kernel.description.parameters["threads_x"]
        words = [length, block_count(kernel, length), skipped_blocks]
        words += [array.ctypes.data % 16 // 4 for array in arrays]
        run_into(arrays[-1], [program, *map(str, words)], b"".join(a.tobytes() for a in arrays))

    return compute


class HostProgram:
    """A fake of a strided kernel's Program, so that its real launcher plans the launches."""

    def __init__(self, kernel, card, folder, edit=lambda text: text):
        self.kernel, self.card, self.parameters = kernel, card, kernel.description.parameters
        self.started = []  # every sequence, as its entries

        @cache
        def specialised(**changes):
            built = kernel.with_parameters(changes)
            program = compile_for_host(built, folder / built.code_hash, edit, "chain.cpp")
            return SimpleNamespace(launch=partial(self._launch, program))

        self.specialised = specialised

    def multiply(self, a, b, c, alpha, beta):
        def plain(a, b, c, alpha, beta):
            addresses = [each.ctypes.data for each in (a, b, c, c)]
            gemm = StridedGemm.without_gaps(Shape(*c.shape, a.shape[1]))
            aligned = not any(address % 16 for address in addresses)
            self.start(gemm._replace(aligned=aligned), *addresses, alpha, beta)

        multiply_into(np, plain, a, b, c, alpha, beta)

    def start(self, gemm, a, b, c, c0, alpha, beta):
        def floats_at(address, strides, rows, cols):
            last = np.dot(strides, (gemm.batch - 1, rows - 1, cols - 1)) if rows * cols else -1
            return np.frombuffer((ctypes.c_float * (last + 1)).from_address(address), np.float32)

        plan = run_launcher(self.kernel.launcher_path)["plan"](self, gemm)
        m, n, k = gemm.shape
        self._buffers = [
            *(floats_at(a, gemm.a, m, k), floats_at(b, gemm.b, k, n)),
            *(floats_at(c, gemm.c, m, n), floats_at(c0, gemm.c0, m, n)),
            np.full(plan.workspace_bytes // 4, np.nan, np.float32),
        ]
        self._run(plan.start.launches, plan.start.argument(a, b, c, c0, 0, alpha, beta))

    def _launch(self, program, name, blocks):
        """Its function is the program that has the entry."""
        return Launch(name, program, (blocks,), *self.kernel.launch(name), False, None)

    def _run(self, launches, problem):
        data = [problem]
        for buffer in self._buffers:
            data += [numbers(buffer.ctypes.data % 16, buffer.nbytes), buffer.tobytes()]
        data.append(numbers(len(launches)))
        for launch in launches:
            place = list(self.kernel.description.entries).index(launch.entry)
            data.append(numbers(place, *launch.grid, *launch.block, launch.shared_bytes))
        self.started.append(tuple(launch.entry for launch in launches))
        run_into(self._buffers[2], [launches[0].function], b"".join(data))


def numbers(*values):
    return np.array(values, np.int64).tobytes()
