"""Builds a kernel's real source for the CPU, and calls it as the GPU's would be called."""

import re
import subprocess
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from gemm_ladder.describe.launch_shapes import block_count
from gemm_ladder.describe.shapes import Shape
from gemm_ladder.gpu.choice import run_launcher
from gemm_ladder.gpu.operands import multiply_into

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
        (folder / name).parent.mkdir(exist_ok=True)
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
        words = [length, block_count(kernel, Shape(length, 1, 1)), skipped_blocks]
        words += [array.ctypes.data % 16 // 4 for array in arrays]
        run_into(arrays[-1], [program, *map(str, words)], b"".join(a.tobytes() for a in arrays))

    return compute


class HostProgram:
    """A fake of the Program of `pipelined`, so that its real launcher plans the launches."""

    def __init__(self, kernel, card, folder, edit=lambda text: text):
        self.kernel, self.card, self.parameters = kernel, card, kernel.description.parameters
        self.program = compile_for_host(kernel, folder, edit, "chain.cpp")
        self.started = []  # every chain, as its entries
        self._multiply = run_launcher(kernel.launcher_path)["prepare"](self)

    def workspace(self, size):
        self._workspace = np.full(size // 4, np.nan, np.float32)
        return SimpleNamespace(ptr=0)

    def chain(self, launches):
        def start(problem):
            data = [problem]
            for buffer in (*self._matrices, self._workspace):
                data += [numbers(buffer.ctypes.data % 16, buffer.nbytes), buffer.tobytes()]
            data.append(numbers(len(launches)))
            for name, blocks in launches:
                (threads,), shared_bytes = self.kernel.launch(name)
                place = list(self.kernel.description.entries).index(name)
                data.append(numbers(place, blocks, threads, shared_bytes))
            self.started.append(tuple(name for name, _ in launches))
            run_into(self._matrices[2], [self.program], b"".join(data))

        return start

    def multiply(self, a, b, c, alpha, beta):
        def as_cupy(*matrices):
            self._matrices, self._workspace = matrices, np.empty(0)
            for each in matrices:
                yield SimpleNamespace(shape=each.shape, data=SimpleNamespace(ptr=each.ctypes.data))

        def plain(a, b, c, alpha, beta):
            self._multiply(*as_cupy(a, b, c), alpha, beta)

        multiply_into(np, plain, a, b, c, alpha, beta)


def numbers(*values):
    return np.array(values, np.int64).tobytes()
