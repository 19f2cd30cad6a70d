"""A card made of NumPy, with invented times. A kernel's source picks a fault by a name."""

import fcntl
import os
import re
import signal
import time
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path

import numpy as np

from gemm_ladder.core.compile import nvcc
from gemm_ladder.core.compile.nvrtc import compile_kernel
from gemm_ladder.core.describe.architectures import ARCHITECTURES
from gemm_ladder.core.describe.cards import Card, DriverFacts, Multiprocessor
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.core.errors import NoCardError
from gemm_ladder.core.gpu.choice import choose
from gemm_ladder.core.gpu.function import function_on
from gemm_ladder.core.gpu.interface import Probe
from gemm_ladder.study.check.accuracy import HostArrays
from gemm_ladder.study.gpu.interface import Batch, Clocks
from gemm_ladder.study.results.runs import Setup

BASELINE_GFLOPS = 20_000
AS_WRITTEN_GFLOPS = 5_000
UNLUCKY_M = 96  # the size at which the faults "..._at_96" strike
LAPTOP = {
    **{"compute_capability": "8.9", "sm_count": 20, "blocks_per_sm": 24, "boost_mhz": 2370},
    **{"memory_bytes": 6 * 2**30, "memory_mhz": 8001, "memory_bus_bits": 96},
}


def facts(name):
    return DriverFacts(
        name=name,
        compute_capability="8.6",
        sm_count=82,
        threads_per_sm=1536,
        blocks_per_sm=16,
        shared_kib_per_sm=100,
        boost_mhz=1695,
        memory_bytes=24 * 2**30,
        memory_mhz=9751,
        memory_bus_bits=384,
        l2_bytes=2**20,
        cuda_driver="13.0",
    ).model_copy(update=LAPTOP if "Laptop" in name else {})


def limits_of(sm):
    """To compile for a card that has neither a file nor a run."""
    known = ARCHITECTURES[sm]._asdict() | {"compute_capability": f"{sm // 10}.{sm % 10}"}
    return Multiprocessor(**{key: known[key] for key in Multiprocessor.model_fields})


def visible_names():
    """FAKE_CARD lists the machine's cards. A Slurm job has the one that is its partition's."""
    partition = os.environ.get("SLURM_JOB_PARTITION", "").upper()
    machine = os.environ.get(f"FAKE_CARD_{partition}") or os.environ.get("FAKE_CARD")
    if not machine:
        raise NoCardError("no NVIDIA driver is installed")
    names = machine.split(",")
    if len(names) > 1 and (listed := os.environ.get("CUDA_VISIBLE_DEVICES")):
        return [names[int(entry.removeprefix("GPU-"))] for entry in listed.split(",")]
    return names


def count_cards():
    return len(visible_names())


def find_card(ordinal=0):
    return facts(visible_names()[ordinal])


def card_in_use():
    return bool(os.environ.get("FAKE_IN_USE"))


def right(a, b, c, alpha, beta):
    if a.dtype == np.int32:
        c[...] = np.int32(alpha) * (a @ b) + np.int32(beta) * c
        return
    if a.dtype.kind == "c":
        right_in_parts(a, b, c, alpha, beta)
        return
    with np.errstate(all="ignore"):
        product = alpha * (a.astype(float) @ b.astype(float))
        c[...] = product + beta * c.astype(float) if beta else product


def right_in_parts(a, b, c, alpha, beta):
    """In real arithmetic, where a part of alpha or beta that is 0 multiplies nothing."""
    with np.errstate(all="ignore"):
        a, b, old = (each.astype(complex) for each in (a, b, c))
        product = a.real @ b.real - a.imag @ b.imag, a.real @ b.imag + a.imag @ b.real
        total = np.zeros((2, *c.shape))
        for scalar, (real, imag) in ((alpha, product), (beta, (old.real, old.imag))):
            total += scalar.real * np.stack([real, imag]) if scalar.real else 0
            total += scalar.imag * np.stack([-imag, real]) if scalar.imag else 0
        c.real, c.imag = total


def multiply_into(xp, multiply, a, b, out, alpha, beta):
    """As `matmul` calls a kernel that takes one row-major product, but on NumPy's arrays."""
    if not (alpha and a.size):
        a, b, alpha = a[..., :0], b[..., :0, :], 0.0
    stack, c = out.shape[:-2], xp.ascontiguousarray(out)
    a, b = (xp.ascontiguousarray(each) for each in (a, b))
    a, b = (xp.broadcast_to(each, (*stack, *each.shape[-2:])) if stack else each for each in (a, b))
    for index in np.ndindex(stack) if out.size else ():
        multiply(a[index], b[index], c[index] if stack else c, alpha, beta)
    if c is not out:
        out[...] = c


RIGHT_ON_VECTORS = {
    "add": lambda x, y, z: np.copyto(z, x + y),
    "subtract": lambda x, y, z: np.copyto(z, x - y),
    "minimum": lambda x, result: np.copyto(result, x.min()),
}


def to_tf32(matrix):
    return (matrix.view(np.int32) & ~0x1FFF).view(np.float32)


def is_unwritten(result):
    """A timed call is only worked out where its result is going to be checked."""
    return not 0 < abs(complex(result.flat[0])) < 2**31


def hang():
    Path("hung.pid").write_text(str(os.getpid()))
    time.sleep(600)


def out_of_memory():
    raise MemoryError


def illegal_access():
    raise RuntimeError("cudaErrorIllegalAddress: an illegal memory access was encountered")


STRIKES = {
    "crash": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "illegal_access": illegal_access,
    "hang": hang,
    "out_of_memory": out_of_memory,
}
FAULTS = ("", "wrong", "crash", "wrong_with_beta")


def skip_the_checks():
    """With FAKE_UNCHECKED nothing is worked out, so that sizes such as 4096 take no time."""
    from gemm_ladder.study.check.checker import Checker
    from gemm_ladder.study.check.vectors import VectorChecker
    from gemm_ladder.study.measure import benchmark

    for kind in (Checker, VectorChecker):
        kind.check_contract, kind.check_shape = lambda *_: [], lambda *_: 1e-7
    benchmark.audit = lambda *_: None


class HostDevice(HostArrays):
    """Enough of a device for the checker."""

    def wait(self):
        pass

    def rest(self, seconds):
        pass

    def release_memory(self):
        pass

    held = profiled = staticmethod(nullcontext)


def use_small_sizes():
    """Invented times scale, and NumPy's do not. Only the jobs that open the card import these."""
    import ml_dtypes  # noqa: F401 (as the real load_libraries does)

    from gemm_ladder.study.check import identities
    from gemm_ladder.study.jobs import time_kernel
    from gemm_ladder.study.measure import benchmark

    time_kernel.rehearse = lambda *_: None
    benchmark.PILOT, benchmark.VECTOR_PILOT = Shape(128, 128, 128), 4096
    identities.SHAPES = identities.SHAPES[:1]


class FakeDevice(HostDevice):
    def __init__(self):
        super().__init__()
        use_small_sizes()
        if os.environ.get("FAKE_UNCHECKED"):
            skip_the_checks()
        find_card()
        if os.environ.get("FAKE_BROKEN"):
            raise ImportError("libcublas.so.13: cannot open shared object file")
        if os.environ.get("FAKE_BUSY"):
            raise RuntimeError("cudaErrorDevicesUnavailable: the device is busy or unavailable")
        self.facts = facts(os.environ.get("FAKE_OPENS") or find_card().name)
        self.setup = Setup(versions={"driver": "580.1"}, power_limit_watts=350)
        self.elapsed, self.timing, self.share = 0.0, False, 1
        self.lock = Path("card.lock").open("w")  # noqa: SIM115 (held for the process's life)
        try:
            fcntl.flock(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            Path("overlapped").touch()

    def multiplier(self, kernel):
        card, built = Card(self.facts, None), cache(self._build)
        if not (kernel.configurations or kernel.offered):
            return built(kernel)

        def multiply(a, b, c, *scalars):
            gemm = StridedGemm.without_gaps(Shape(*c.shape[-2:], a.shape[-1]))
            built(choose(kernel, card, gemm))(a, b, c, *scalars)

        return multiply

    def as_written(self, kernel):
        """A function really runs, on NumPy's arrays. A call is only built."""
        if kernel.description.call:
            nvcc.build(kernel, self.facts.sm)
            return self._build(kernel)
        function = function_on(np, kernel)

        def call(a, b, c, alpha, beta):
            self.elapsed += 2 * c.size * a.shape[1] / AS_WRITTEN_GFLOPS / 1e9
            if not self.timing or not c.any():
                return function(a, b, c, alpha, beta)
            return None

        return call

    def library(self, operation):
        return self._compute(operation, BASELINE_GFLOPS, "")

    def _build(self, kernel):
        # A sweep would compile dozens, and nothing here reads what they compile to.
        if kernel.sources and "threads_x" not in kernel.description.parameters:
            compile_kernel(kernel, self.facts.sm)
        marks = re.findall(r"int fault_(\w+);", "".join(kernel.sources.values()))
        fault = marks[0] if marks else os.environ.get(f"FAKE_{kernel.name.upper()}", "")
        rung = kernel.description.rung
        gflops = 1000 * rung if rung else BASELINE_GFLOPS
        parameters = kernel.description.parameters  # some of them steer the tuning tests
        gflops *= 1 + parameters.get("permille_faster", 0) / 1000
        gflops *= 1 + parameters.get("card_likes", 0) * float(os.environ.get("FAKE_LIKES", 0))
        fault = FAULTS[parameters["fault"]] if "fault" in parameters else fault
        gflops *= 1 + parameters.get("faults_are_fast", 0) * bool(fault)
        gflops /= 1 + abs(parameters.get("threads_x", 64) - 64) / 64
        return self._compute(kernel.operation, gflops, fault)

    def _compute(self, operation, gflops, fault):
        def on_vectors(x, *others):
            self.elapsed += x.size / gflops / 1e9 * 100
            if not self.timing or is_unwritten(others[-1]):
                RIGHT_ON_VECTORS[operation](x, *others)
                others[-1].reshape(-1)[-1:] += fault == "wrong"

        def multiply(a, b, c, alpha, beta):
            self.elapsed += 2 * c.size * a.shape[-1] / gflops / 1e9 / self.share
            if os.environ.get("FAKE_UNCHECKED") or (self.timing and not is_unwritten(c)):
                return
            strike = fault.removesuffix("_at_96") if len(c) == UNLUCKY_M else fault
            STRIKES.get(strike, lambda: None)()
            if strike == "tf32":
                a, b = to_tf32(a), to_tf32(b)
            multiply_into(np, right, a, b, c, alpha, beta)
            if strike in ("wrong", f"wrong_in_{c.dtype}") or (strike == "wrong_with_beta" and beta):
                c[-1, -1] += 1

        return on_vectors if operation != "matmul" else multiply

    def under_load(self, call, count, seconds):
        """The card throttles to half its speed after a second."""
        for tenth in range(2, int(10 * seconds) + 1, 2):
            slowed = tenth > 10
            clocks = Clocks(1695 // (1 + slowed), frozenset(["power_cap"] * slowed))
            batch = Batch(self.time_batch(call, count).seconds * (1 + slowed), clocks)
            reading = {"joules": 5000 + 30.0 * tenth, "watts": 300.0, "celsius": 40 + tenth}
            yield batch, reading | {"elapsed_seconds": tenth / 10}

    @contextmanager
    def confined(self, share):
        self.share = share
        yield round(share * self.facts.sm_count)
        self.share = 1

    def host_seconds(self, name, a, b):
        return 20e-6, 30e-6

    def probes(self, ceilings):
        def call():
            self.elapsed += 0.001

        if ceilings.name == "mma":
            yield Probe("mma", "GFLOP/s", 70.0, call, lambda: True)
            return
        yield Probe("ffma", "GFLOP/s", 35.0, call, lambda: True)
        yield Probe("dram", "GB/s", 0.85, call, lambda: True)

    def time_batch(self, call, count):
        with self._timing():
            call()
        return Batch(self.elapsed * count, Clocks(1695, frozenset()))

    @contextmanager
    def _timing(self):
        self.elapsed, self.timing = 0.0, True
        yield
        self.timing = False


SEAM = {
    "count_cards": count_cards,
    "find_card": find_card,
    "card_in_use": card_in_use,
    "cublas_version": lambda: "13.1",
    "load_libraries": use_small_sizes,
    "open_device": FakeDevice,
}
