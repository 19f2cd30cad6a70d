"""Measures what the card's arithmetic and memories can do at most."""

from functools import cache

from gemm_ladder.core.describe.kernels import load_probes
from gemm_ladder.core.errors import WrongResultError
from gemm_ladder.core.gpu.interface import Probe
from gemm_ladder.study.jobs.card_job import CardJob
from gemm_ladder.study.measure.benchmark import Columns
from gemm_ladder.study.measure.isolate import Worker
from gemm_ladder.study.measure.timer import time_interleaved
from gemm_ladder.study.plan.plan import Expected, Plan
from gemm_ladder.study.results.rows import Ceiling


class CeilingsJob(CardJob):
    def __init__(self, plan: Plan, gpu: str) -> None:
        super().__init__(plan, gpu)
        self.hashes = {name: kernel.code_hash for name, kernel in load_probes(plan.study).items()}

    def expected(self) -> list[Expected]:
        return [(Ceiling, {"code_hash": code_hash}) for code_hash in self.hashes.values()]

    def measure(self, *_: str) -> None:
        kernels = load_probes(self.study).values()
        with self.worker() as card:
            probes = cache(lambda: {x.name: x for k in kernels for x in card.device.probes(k)})
            rate = card.remote(lambda name: self._rate(card, probes()[name]))
            for name in card.remote(lambda: list(probes()))():
                code_hash = self.hashes.get(name, self.hashes["ceilings"])
                self.add(Ceiling, rate(name), ceiling=name, code_hash=code_hash)

    def _rate(self, card: Worker, probe: Probe) -> Columns:
        if not probe.did_its_work():
            raise WrongResultError(f"the {probe.name} kernel did not do the work it is rated by")
        budget = self.method.sample_seconds
        (samples,) = time_interleaved(card.device, [probe.call], budget, card.log)
        rates = " ".join(f"{probe.work / seconds:.5g}" for seconds in samples.seconds)
        card.log(f"{probe.name}, {probe.unit} in each batch: {rates}")
        return {"value": probe.work / samples.median, "unit": probe.unit} | samples.clock_columns()
