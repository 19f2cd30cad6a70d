"""The experiments on whole steps in PyTorch, `training` and `programs`."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from gemm_ladder.study.experiments.training import MODES, PARTS, HandedBack, Step, TrainingLoss
from gemm_ladder.study.jobs.context import DeviceContext
from gemm_ladder.study.measure.isolate import NoTimeError, Send, explain, one_by_one
from gemm_ladder.study.plan.params import TrainParams

NO_PYTORCH = "No model was run, because PyTorch is not installed: pip install torch"


def main(params: TrainParams, started: str, output: str, log: str) -> None:
    context, tables = DeviceContext(params, started, log), PARTS[params.experiment]
    pending, notices = (list(tables), []) if params.pytorch else ([], [NO_PYTORCH])
    versions, rows = {"pytorch": params.pytorch, "attention_hash": params.attention_hash}, []

    def prepare(_: object, send: Send, name: str) -> Callable[[], Any]:
        from gemm_ladder.study.training import steps  # only the card's process imports PyTorch

        steps.open_card(send)
        send(name)
        return partial(_measure, name, tables[name], params.method.sample_seconds, send)

    try:
        for name, found in one_by_one(pending, context.isolated, prepare):
            table, failure = tables[name], found if isinstance(found, NoTimeError) else None
            named = {table.key_columns[0]: name} if issubclass(table, Step) else {}
            if failure:
                notices.append(f"No time for {name} ({failure.status}): {failure.detail}.")
                found = [{"mode": mode} for mode in MODES if named]
            elif named:
                notices.append(f"A step of {name}: {', '.join(map(_time, found))}.")
            print(notices[-1] if named or failure else f"Measured {name}.", file=sys.stderr)
            stamp = context.stamp(failure) | versions
            rows += [table(**named | columns | stamp) for columns in found]
    except NoTimeError as trouble:
        notices.append(f"No more models were run ({trouble.status}): {trouble.detail}.")
    context.staged(rows=rows, notices=["\n".join(notices)]).write(Path(output))


def _measure(name: str, table: Any, seconds: float, log: Send) -> Any:
    """Its rows' columns. A failure is returned, since a new process takes long to start."""
    import torch

    from gemm_ladder.study.training import models, programs, small_products, steps

    try:
        if table is TrainingLoss:
            return steps.loss_curves(models.LOSS_TASK)
        if table is HandedBack:
            return list(small_products.compare(steps.DEVICE, seconds, log))
        workload = (models.WORKLOADS | programs.WORKLOADS)[name]
        return steps.compare(workload, seconds / 2, log, table.error_column)
    except Exception as error:
        torch.cuda.synchronize()  # raises if the context is ruined
        return explain(MemoryError() if isinstance(error, torch.OutOfMemoryError) else error)


def _time(row: dict[str, Any]) -> str:
    return f"{row['mode']} {row['seconds'] * 1e3:.3g} ms ({row['vs_baseline']:.2f} x)"
