"""The CPU in the card's place for gemm_ladder.torch."""

from functools import cache

from fake_dispatcher import H100, NumpyKernel
from fake_driver import FakeDriver


class FakeCard(NumpyKernel):
    def put_in(self, monkeypatch):
        import torch

        from gemm_ladder.torch import cuda

        torch.set_num_threads(1)  # idle ones spin, and the other worker needs that core
        forget_products()
        self.driver = FakeDriver(monkeypatch)
        dispatcher = cache(lambda dtype, device: self.dispatcher(str(dtype).removeprefix("torch.")))
        for name, value in {
            "DISPATCH_KEY": "CPU",
            "current_stream": lambda device: 1,
            "is_capturing": lambda: self.driver.capturing,
            "describe": lambda device: H100,
            "dispatcher": dispatcher,
        }.items():
            monkeypatch.setattr(cuda, name, value)
        return self


def forget_products():
    from gemm_ladder.torch import shortcut, takeover, tally

    shortcut.forget_refusals()
    tally.products.clear()
    takeover.say_once.cache_clear()
