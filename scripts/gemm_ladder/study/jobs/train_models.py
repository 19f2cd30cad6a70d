"""The experiments in PyTorch: `attention`, `training` and `programs`."""

from functools import cache
from importlib import import_module, metadata
from itertools import zip_longest
from typing import Any

from gemm_ladder.core.describe.kernels import AUTO
from gemm_ladder.core.errors import MissingToolError
from gemm_ladder.study.experiments import IN_PYTORCH
from gemm_ladder.study.experiments.attention import ATTENTION
from gemm_ladder.study.jobs.card_job import CardJob
from gemm_ladder.study.measure.isolate import HARMLESS, NoTimeError, outcome_of
from gemm_ladder.study.plan.plan import Expected, Plan
from gemm_ladder.study.results.rows import Status
from gemm_ladder.study.results.winners import attention_hash


class PyTorchJob(CardJob):
    def __init__(self, plan: Plan, gpu: str, experiment: str) -> None:
        super().__init__(plan, gpu)
        self.experiment, ours = experiment, attention_hash(plan.study)
        self.pytorch = next((each.version for each in metadata.distributions(name="torch")), "")
        self.hashes = {"code_hash": ours}
        if experiment != ATTENTION:
            self.hashes = {"code_hash": plan.kernel_on(gpu, AUTO).code_hash, "attention_hash": ours}

    def expected(self) -> list[Expected]:
        parts = IN_PYTORCH[self.experiment].values()
        return [(table, self.hashes | key) for table, keys in parts for key in keys or [{}]]

    def measure(self, *_: str) -> None:
        if not self.pytorch:
            raise NoTimeError(Status.MISSING_TOOL, "PyTorch is not installed: pip install torch")
        with self.worker() as card:

            @cache
            def module() -> Any:  # only the card's process imports PyTorch
                name = "measure.attention" if self.experiment == ATTENTION else "training.steps"
                torch, found = import_module("torch"), import_module(f"gemm_ladder.study.{name}")
                if found.DEVICE == "cuda" and not torch.cuda.is_available():
                    raise MissingToolError(f"PyTorch {torch.__version__} cannot use the card")
                found.get_ready(card.log)
                return found

            is_ready = card.remote(lambda: bool(module()))
            measure = card.remote(
                lambda name: module().measure(name, self.method.sample_seconds, card.log),
                HARMLESS | {Status.WRONG},  # since a new process takes long to start
            )
            for name, (table, keys) in IN_PYTORCH[self.experiment].items():
                self.log(name)
                is_ready()
                self._record(name, table, keys, outcome_of(measure, name))

    def _record(self, name: str, table: Any, keys: list[dict[str, Any]], found: Any) -> None:
        has_failed, cells = isinstance(found, NoTimeError), self.hashes | {"pytorch": self.pytorch}
        pairs: Any = zip_longest(keys, [found] * len(keys) if has_failed else found, fillvalue={})
        rows = [self.add(table, columns, **cells | key) for key, columns in pairs]
        if has_failed:
            self.tell(f"No time for {name} ({found}).")
        elif keys:
            times = (f"{x.key[-1]} {x.seconds * 1e3:.3g} ms ({x.vs_baseline:.2f} x)" for x in rows)
            self.tell(f"{name}: {', '.join(times)}.")
