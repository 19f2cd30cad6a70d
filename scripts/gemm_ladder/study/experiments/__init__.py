"""The ways in which a kernel is timed.

An `Experiment` in any module here has its table, and its rows in the templates.
"""

import importlib
import pkgutil

from gemm_ladder.study.experiments.attention import AttentionTiming
from gemm_ladder.study.experiments.experiment import Experiment
from gemm_ladder.study.experiments.training import TRAINING_TABLES
from gemm_ladder.study.results.rows import TUNING_TABLES, Ceiling, Counter, Resources, Row

_FOUND = (
    value
    for module in pkgutil.iter_modules(__path__)
    for value in vars(importlib.import_module(f"{__name__}.{module.name}")).values()
    if isinstance(value, Experiment)
)
EXPERIMENTS = {each.row.stem(): each for each in sorted(_FOUND, key=lambda each: each.is_optional)}
OPTIONAL = sorted(name for name, each in EXPERIMENTS.items() if each.is_optional)
# One with a table in builtin/ is asked for by a setting alone, so as to take no rule's name.
TARGETS = [name for name in OPTIONAL if EXPERIMENTS[name].row.table == name]

TIMING_TABLES = tuple(each.row for each in EXPERIMENTS.values())
CARD_TABLES: tuple[type[Row], ...] = (
    *TIMING_TABLES,
    *TUNING_TABLES,
    *(Counter, Ceiling, Resources, AttentionTiming),
    *TRAINING_TABLES,
)
