"""`python -m gemm_ladder.study.jobs .MODULE[:FUNCTION] WORDS` calls that with the words.

The function is `main` unless it is named. If it takes `params`, the first word names their file.
"""

import gc
import inspect
import sys
from importlib import import_module

from gemm_ladder.core.errors import exit_without_traceback
from gemm_ladder.study.plan.params import read_params

name, *words = sys.argv[1:]
module, _, function = name.partition(":")
job = getattr(import_module(module, __package__), function or "main")
if module == ".report":  # its jobs live for seconds, and would spend much of that seeking garbage
    gc.disable()
with exit_without_traceback():
    if "params" in inspect.signature(job).parameters:
        words[0] = read_params(words[0])
    job(*words)
gc.freeze()  # or Python looks once more as it ends
