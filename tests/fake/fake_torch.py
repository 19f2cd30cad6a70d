"""The CPU in the card's place for gemm_ladder.torch."""

import ctypes
import struct
from functools import cache

from cuda.bindings import driver
from fake_dispatcher import H100, NumpyKernel
from fake_driver import FakeDriver

from gemm_ladder.core.describe.strided import Plan
from gemm_ladder.core.gpu.launches import Given, Launch, Launches

ARGUMENT = struct.Struct("5P 4f i")
KEPT = []  # functions that C++ may still call


class FakeCard(NumpyKernel):
    def put_in(self, monkeypatch, with_shortcut=True):
        import torch

        from gemm_ladder.torch import cuda, overrides, shortcut

        torch.set_num_threads(1)  # idle ones spin, and the other worker needs that core
        forget_products()
        self.driver, self.starts = FakeDriver(monkeypatch), []
        self.driver._functions.append(("numpy", b""))
        self.driver.argument_bytes, self.driver.on_launch = [ARGUMENT.size], self._on_launch
        dispatcher = cache(lambda dtype, device: self.dispatcher(str(dtype).removeprefix("torch.")))
        for name, value in {
            "DISPATCH_KEY": "CPU",
            "is_built": lambda: True,
            "native_functions": cache(self.native_functions),
            "current_stream": lambda device: 1,
            "is_capturing": lambda: self.driver.capturing,
            "describe": lambda device: H100,
            "dispatcher": dispatcher,
        }.items():
            monkeypatch.setattr(cuda, name, value)
        if with_shortcut:
            overrides._register()
            shortcut.wait()
        return self

    def _plan(self, dtype, gemm):
        """As data, which C++ can replay. The argument ends with the number of NumPy's plan."""
        size, start = super()._plan(dtype, gemm)
        self.starts.append(start)
        fields = [Given.A, Given.B, Given.C, Given.C0, Given.WORKSPACE, Given.ALPHA]
        fields += [Given.ALPHA_IMAG, Given.BETA, Given.BETA_IMAG]
        launch = Launch("numpy", 1, (1,), (1,), 0, False, None)
        return Plan(size, Launches([launch], [*fields, struct.pack("i", len(self.starts) - 1)]))

    def _on_launch(self, launched):
        *addresses, alpha, alpha_imag, beta, beta_imag, plan = ARGUMENT.unpack(*launched.arguments)
        scalars = (complex(*x) if x[1] else x[0] for x in ((alpha, alpha_imag), (beta, beta_imag)))
        self.starts[plan](launched.stream, *addresses, *scalars)

    def native_functions(self):
        """The fake driver as C++ calls it. cuda.bindings reads the structs that it is given."""
        fake, word, number = self.driver, ctypes.c_void_p, ctypes.c_int
        words, numbers = ctypes.POINTER(ctypes.c_uint64), ctypes.POINTER(ctypes.c_uint)

        def answer(place, value):
            place[0] = int(value)
            return 0

        def encode(place, dtype, rank, address, sizes, strides, box, steps, *options):
            assert (rank, steps[:3]) == (3, [1, 1, 1])
            kinds = ("Interleave", "Swizzle", "L2promotion", "FloatOOBfill")
            named = (getattr(driver, f"CUtensorMap{k}")(x) for k, x in zip(kinds, options))  # noqa: B905
            layout = driver.CUtensorMapDataType(dtype), rank, address, sizes[:3], strides[:2]
            _, encoded = fake.cuTensorMapEncodeTiled(*layout, box[:3], steps, *named)
            ctypes.memmove(place, encoded.getPtr(), 128)
            return place % 64

        def launch(config, function, addresses, extra):
            config = driver.CUlaunchConfig(_ptr=config)
            for attribute in config.attrs:
                assert attribute.id.name.endswith("PROGRAMMATIC_STREAM_SERIALIZATION")
                assert attribute.value.programmaticStreamSerializationAllowed == 1
            return int(*fake.cuLaunchKernelEx(config, function, addresses, extra))

        callbacks = [
            ctypes.CFUNCTYPE(number, *types)(function)
            for function, *types in (
                (lambda device, stream: answer(stream, 1), number, words),
                (lambda stream, status: answer(status, fake.capturing), word, numbers),
                (lambda context: answer(context, fake.context), words),
                (lambda context: int(*fake.cuCtxSetCurrent(context or 0)), word),
                (encode, word, number, number, word, words, words, numbers, numbers, *[number] * 4),
                (launch, word, word, word, word),
            )
        ]
        KEPT.append(callbacks)
        return (word * 6)(*(ctypes.cast(each, word) for each in callbacks))


def forget_products():
    from gemm_ladder.torch import shortcut, takeover, tally

    if shortcut._state.library:
        shortcut._state.library.forget()
    tally.reset_counts()
    takeover.failures.clear()
    takeover._is_too_small.cache_clear()
    takeover.say_once.cache_clear()
