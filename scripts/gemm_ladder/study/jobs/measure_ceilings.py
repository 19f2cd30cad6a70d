"""Measures what the card's arithmetic and memories can do at most."""

from pathlib import Path

from gemm_ladder.core.describe.kernels import load_probes
from gemm_ladder.study.check.comparison import WrongResultError
from gemm_ladder.study.gpu.interface import Device
from gemm_ladder.study.jobs.context import DeviceContext
from gemm_ladder.study.measure.isolate import NoTimeError, Send
from gemm_ladder.study.measure.timer import time_interleaved
from gemm_ladder.study.plan.params import CardParams
from gemm_ladder.study.results.rows import Ceiling


def main(params: CardParams, started: str, output: str, log: str) -> None:
    context = DeviceContext(params, started, log)
    kernels = load_probes(context.study)

    def work(device: Device, send: Send) -> None:
        probes = {probe.name: probe for each in kernels.values() for probe in device.probes(each)}
        for probe in probes.values():
            if not probe.did_its_work():
                raise WrongResultError(
                    f"the {probe.name} kernel did not do the work it is rated by"
                )
            seconds = params.method.sample_seconds
            (samples,) = time_interleaved(device, [probe.call], seconds, send)
            rates = " ".join(f"{probe.work / seconds:.5g}" for seconds in samples.seconds)
            send(f"{probe.name}, {probe.unit} in each batch: {rates}")
            columns = {"ceiling": probe.name, "value": probe.work / samples.median}
            send(columns | {"unit": probe.unit} | samples.clock_columns())

    rows, notices = [], []
    try:
        for columns in context.isolated(work):
            code_hash = kernels.get(columns["ceiling"], kernels["ceilings"]).code_hash
            rows.append(Ceiling(**columns, **context.stamp() | {"code_hash": code_hash}))
    except NoTimeError as failure:
        notices.append(f"Not every ceiling was measured ({failure.status}): {failure.detail}.")
    context.staged(rows=rows, notices=notices).write(Path(output))
