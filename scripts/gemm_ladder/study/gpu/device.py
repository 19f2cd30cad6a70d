"""The card, as the measuring code uses it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import cupy
import numpy as np

import gemm_ladder
from gemm_ladder.core import api, vectors
from gemm_ladder.core.compile.nvrtc import compile_sources, nvrtc_version
from gemm_ladder.core.describe.kernels import Kernel
from gemm_ladder.core.describe.learned import card_in
from gemm_ladder.core.describe.problems import Operation
from gemm_ladder.core.errors import UnsupportedError
from gemm_ladder.core.files import read_text
from gemm_ladder.core.folders import find_study
from gemm_ladder.core.gpu.cublas import cublas_version
from gemm_ladder.core.gpu.dispatch import Dispatcher
from gemm_ladder.core.gpu.driver import describe_card
from gemm_ladder.core.gpu.interface import Array, Compute, Probe
from gemm_ladder.core.gpu.program import load
from gemm_ladder.study.gpu.interface import END_OF_CALL, WATCHDOG_SECONDS, Batch
from gemm_ladder.study.gpu.sensors import first_cards_sensors
from gemm_ladder.study.gpu.streams import EveryStream, Partition

GATE_PATIENCE_SECONDS = 5.0  # for the host to queue a batch
HOST_ROUNDS, HOST_CALLS = 31, 50
JOIN_SECONDS = 20e-6  # more than it takes to hear from other streams that have no work
WAITED = (
    "a call waits for the GPU on the host, as a synchronisation, cudaMalloc, cudaFree, cudaMemcpy "
    "or reading a value does. To be timed, it must only queue work"
)

# CuPy's `astype` would flush subnormals to zero.
_widen = cupy.ElementwiseKernel(
    "float32 x", "float64 y", 'asm("cvt.f64.f32 %0, %1;" : "=d"(y) : "f"(x))', "widen"
)
_narrow = cupy.ElementwiseKernel(
    "float64 x", "float32 y", 'asm("cvt.rn.f32.f64 %0, %1;" : "=f"(y) : "d"(x))', "narrow"
)


class Device:
    xp, wide = cupy, np.float64

    def __init__(self) -> None:
        self.facts = describe_card(0)
        self._card = card_in(find_study(), self.facts)
        self._partition = cache(Partition)
        self._prepared: list[Dispatcher] = []
        # Not the default stream, so that work put on that one by mistake is out of order.
        # Entered for good: after `use()`, a launcher's own `with` would end on the default stream.
        self._stream = cupy.cuda.Stream(non_blocking=True).__enter__()
        self._every_stream = EveryStream()
        self._sensors = first_cards_sensors()
        self.setup = self._sensors.setup(
            {"nvrtc": nvrtc_version(), "cublas": cublas_version(), "cupy": cupy.__version__}
        )
        source = {"gate.cu": read_text(Path(__file__).with_name("gate.cu"))}
        module = cupy.cuda.function.Module()
        module.load(compile_sources(source, self.facts.sm).cubin)
        self._gate, self._end_of_call = map(module.get_function, ("gate", END_OF_CALL))
        self._flags = np.frombuffer(cupy.cuda.alloc_pinned_memory(16), np.int64, 2)
        self._flags[:] = 0

    def multiplier(self, kernel: Kernel) -> Compute:
        """The path that a user's call takes to the kernel. A shape's first call may compile."""
        prepared = Dispatcher(kernel, self._card)
        # For good: unloading code waits for the card, and the collector might do so behind a gate.
        self._prepared.append(prepared)

        def multiply(a: Array, b: Array, c: Array, alpha: float, beta: float) -> None:
            api.matmul(a, b, prepared, c, alpha, beta)

        def on_vectors(*arrays: Array) -> None:
            vectors.on_vectors(kernel.operation, arrays[:-1], prepared, arrays[-1])

        return on_vectors if kernel.on_vectors else multiply

    def as_written(self, kernel: Kernel) -> Compute:
        """A kernel's call or function with nothing around it. A function returns a new C."""
        bare: Compute = resolve_name(kernel.backend.program)(kernel, self.facts).bare()
        return bare

    def library(self, operation: Operation) -> Compute:
        """CuPy's own code. Its minimum returns the result, since storing it would cost a launch."""
        if operation == "minimum":
            return lambda x, result: cupy.min(x)
        function = getattr(cupy, operation)

        def compute(a: Array, b: Array, c: Array, *scalars: float) -> None:
            function(a, b, out=c)

        return compute

    def host_seconds(self, name: str, a: Array, b: Array) -> tuple[float, float]:
        """What a call of `gemm_ladder.matmul` costs the host, and one of `cupy.matmul`."""
        calls = (partial(gemm_ladder.matmul, a, b, name), partial(cupy.matmul, a, b))
        for call in calls:
            call()
        self.wait()
        rounds = [[self._host_batch(call) for call in calls] for _ in range(HOST_ROUNDS)]
        ours, cupys = np.median(rounds, axis=0)
        return float(ours), float(cupys)

    def _host_batch(self, call: Callable[[], object]) -> float:
        with self.held():
            start = time.perf_counter()
            for _ in range(HOST_CALLS):
                call()
            seconds = time.perf_counter() - start
        self.wait()
        return seconds / HOST_CALLS

    def probes(self, ceilings: Kernel) -> list[Probe]:
        return list(load(ceilings, self.facts))

    def widen(self, array: Array) -> Array:
        if array.dtype.name in ("float32", "bfloat16"):
            return _widen(array.astype(np.float32, copy=False))
        return array.astype(np.float64)

    def narrow(self, array: Array) -> Array:
        return _narrow(array)

    def to_host(self, array: Array, out: Array | None = None) -> Array:
        return cupy.asnumpy(array, out=out)

    def wait(self) -> None:
        """Returns once the work on every stream is done."""
        self._stream.synchronize()
        cupy.cuda.runtime.deviceSynchronize()
        if self._flags[1]:
            self._flags[1] = 0
            raise UnsupportedError(WAITED)

    def rest(self, seconds: float) -> None:
        time.sleep(seconds)

    @contextmanager
    def held(self) -> Iterator[None]:
        """What is queued inside this block starts only when the block ends."""
        ticket = self._flags[0] + 1
        patience = WATCHDOG_SECONDS / 2 if self.facts.has_watchdog else GATE_PATIENCE_SECONDS
        arguments = np.uint64(self._flags.ctypes.data), ticket, np.int64(patience * 1e9)
        self._gate((1,), (1,), arguments)
        try:
            yield
        finally:
            self._flags[0] = ticket

    def time_batch(self, call: Callable[[], Any], count: int) -> Batch:
        """The GPU's time for `count` calls back to back, on any stream, with none of the host's."""
        start, stop, joined = (cupy.cuda.Event() for _ in range(3))
        with self.held():
            self._every_stream.wait_for(self._stream)
            start.record()
            for _ in range(count):
                call()
            stop.record()
            self._every_stream.join(self._stream)
            joined.record()
        clocks = self._sensors.clocks()  # while the batch runs
        self.wait()
        here, anywhere = (cupy.cuda.get_elapsed_time(start, end) / 1000 for end in (stop, joined))
        return Batch(anywhere if anywhere - here > JOIN_SECONDS else here, clocks)

    def under_load(self, call: Callable[[], Any], count: int, seconds: float) -> Iterator[Any]:
        """Batches with no pause between them, for so many seconds. Each comes with a reading."""

        def queue(calls: int) -> cupy.cuda.Event:
            for _ in range(calls):
                call()
            self._every_stream.join(self._stream)
            end = cupy.cuda.Event()
            end.record()
            return end

        began, elapsed = time.monotonic(), 0.0
        start, stop = queue(0), queue(count)
        while elapsed < seconds:
            ahead = queue(count)  # so that the card has work while the host reads the sensors
            stop.synchronize()
            elapsed = time.monotonic() - began
            batch = Batch(cupy.cuda.get_elapsed_time(start, stop) / 1000, self._sensors.clocks())
            yield batch, self._sensors.reading() | {"elapsed_seconds": elapsed}
            start, stop = stop, ahead
        self.wait()

    @contextmanager
    def confined(self, share: float) -> Iterator[int]:
        """Inside this block the card has about that share of its SMs. It gives their number."""
        self.wait()
        part = self._partition(max(1, int(share * self.facts.sm_count)))
        whole = self._stream, self._card
        # Our launchers then plan for the SMs that they have, as they would on a smaller card.
        facts = self.facts.model_copy(update={"sm_count": part.sm_count})
        self._stream = cupy.cuda.Stream.from_external(part)
        self._card = self._card._replace(facts=facts)
        try:
            with self._stream:
                yield part.sm_count
        finally:
            self._stream, self._card = whole

    @contextmanager
    def profiled(self) -> Iterator[None]:
        """What is launched inside this block is what ncu sees, followed by END_OF_CALL."""
        self.wait()
        cupy.cuda.runtime.profilerStart()
        yield
        self._end_of_call((1,), (1,), ())
        self.wait()
        cupy.cuda.runtime.profilerStop()

    def release_memory(self) -> None:
        cupy.get_default_memory_pool().free_all_blocks()
