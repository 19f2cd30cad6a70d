"""Runs a copy of kernels/attention in Triton's interpreter, and prints the faults that it has.

    python interpreted_attention.py FOLDER [HARD INPUT]...

The interpreter is chosen as Triton is imported, so this needs a process of its own.
"""

import importlib
import json
import os
import sys
import warnings
from pathlib import Path

os.environ["TRITON_INTERPRET"] = "1"

import numpy as np
from attention_calls import normal
from triton.runtime import interpreter

from gemm_ladder.study.check.attention import hard_inputs, judge
from gemm_ladder.torch import attention, cuda, sdpa


def dot(self, a, b, acc, *_):
    """Rounded once, so that a transposed product has the same bits, as it has on a card."""
    exact = a.data.astype(float) @ b.data.astype(float) + acc.data
    return interpreter.TensorHandle(exact.astype(np.float32), acc.dtype.scalar)


def patch_tensor(tensor, scope, first=interpreter._patch_lang_tensor):
    """NumPy no longer takes an array of one element for an integer."""
    first(tensor, scope)
    scope.set_attr(tensor, "__index__", lambda self: int(self.handle.data.item()))


def main(folder, *names):
    sys.path.insert(0, str(Path(folder).parent))
    sdpa.kernels, cuda.DISPATCH_KEY = lambda: importlib.import_module(Path(folder).name), "CPU"
    interpreter.InterpreterBuilder.create_dot, interpreter._patch_lang_tensor = dot, patch_tensor
    options = interpreter.InterpreterOptions(allowed_dot_input_precisions=("tf32", "bf16x6"))
    interpreter.interpreter_builder.options = options
    warnings.simplefilter("ignore")  # of NumPy, about Inf and NaN

    cases = dict(hard_inputs(normal("cpu", 1, 1, 1, 20, 40, 24, (float, (1, 1, 20, 40)), 16)))
    cases["grouped and causal"] = normal("cpu", 1, 2, 1, 40, 130, 40, "causal", 8)
    cases["a bias for each key"] = normal("cpu", 2, 2, 1, 40, 9, 8, (float, (1, 1, 1, 9)))
    cases["a boolean mask"] = normal("cpu", 2, 1, 1, 9, 40, 8, (bool, (2, 1, 9, 40)))
    spoiled = cases["a NaN that a causal mask hides"] = normal("cpu", 1, 1, 1, 40, 40, 8, "causal")
    spoiled.v[0, 0, -1, 0] = np.nan
    print(json.dumps({name: judge(attention, cases[name]).faults for name in names or cases}))


if __name__ == "__main__":
    main(*sys.argv[1:])
