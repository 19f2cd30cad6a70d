"""The attention experiment: each case is checked, and then timed beside PyTorch."""

from pathlib import Path

from gemm_ladder.study.experiments.attention import CASES, DIRECTIONS, AttentionTiming
from gemm_ladder.study.jobs.context import DeviceContext
from gemm_ladder.study.measure.isolate import NoTimeError, Send
from gemm_ladder.study.plan.params import TrainParams
from gemm_ladder.study.results.rows import MACHINE_FAULTS


def main(params: TrainParams, started: str, output: str, log: str) -> None:
    context = DeviceContext(params, started, log)
    found, failure = {}, None
    try:
        for key, columns in context.isolated(_measure):
            found[key] = columns | context.stamp()
    except NoTimeError as error:  # the cases share their code, so the rest are not tried
        failure = error
    rows = [
        AttentionTiming(
            **{"case": name, "direction": direction, "pytorch": params.pytorch} | case._asdict(),
            **found.get((name, direction)) or context.stamp(failure),
        )
        for name, case in CASES.items()
        for direction in DIRECTIONS
        if not (failure and failure.status in MACHINE_FAULTS)
    ]
    notices = [f"Attention failed ({failure.status}): {failure.detail}."] if failure else []
    context.staged(rows=rows, notices=notices).write(Path(output))


def _measure(_: object, send: Send) -> None:
    from gemm_ladder.study.measure import attention

    attention.measure_all(send)
