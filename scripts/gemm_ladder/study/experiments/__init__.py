"""The ways in which a kernel is timed.

Each subclass of `Experiment` in any module here has its table, and its rows in the templates.
"""

import importlib
import pkgutil

from gemm_ladder.study.experiments import attention, training
from gemm_ladder.study.experiments.experiment import Experiment
from gemm_ladder.study.experiments.sizes import ColdTiming, VariantTiming
from gemm_ladder.study.results.rows import Ceiling, Counter, Finalist, Resources, Row, Trial

_OF_THE_MAIN_JOB: list[type[Experiment]] = [Experiment, ColdTiming, VariantTiming]
_FOUND = [
    value
    for module in pkgutil.iter_modules(__path__)
    for value in vars(importlib.import_module(f"{__name__}.{module.name}")).values()
    if isinstance(value, type) and issubclass(value, Experiment)
]
EXPERIMENTS = {each.stem(): each for each in _OF_THE_MAIN_JOB + _FOUND}
# A kernel joins these by its `experiments`.
OPTIONAL = sorted(name for name, each in EXPERIMENTS.items() if each not in _OF_THE_MAIN_JOB)
# One with a table in builtin/ is asked for by a setting alone, so as to take no rule's name.
TARGETS = [name for name in OPTIONAL if EXPERIMENTS[name].table == name]
IN_PYTORCH = {attention.ATTENTION: attention.PARTS} | training.PARTS  # these time no one kernel

TIMING_TABLES = tuple(each.row() for each in EXPERIMENTS.values())
_OF_PYTORCH = dict.fromkeys(table for parts in IN_PYTORCH.values() for table, _ in parts.values())
_OTHER_TABLES: list[type[Row]] = [Trial, Finalist, Counter, Ceiling, Resources]
CARD_TABLES = (*TIMING_TABLES, *_OTHER_TABLES, *_OF_PYTORCH)
