"""GPT-2 from `transformers`, eager and compiled, timed as the training experiment's models are."""

from functools import partial

import torch
import transformers
from torch.nn import functional

from gemm_ladder.study.experiments.training import OURS, PYTORCH
from gemm_ladder.study.training import models, steps

# The smallest GPT-2. Dropout is off, so that gradients can be held against float64's.
CONFIG = transformers.GPT2Config(resid_pdrop=0, embd_pdrop=0, attn_pdrop=0, use_cache=False)
SENTENCES = 8
SECONDS = 2


class Gpt2(torch.nn.Module):
    def __init__(self, compiled):
        super().__init__()
        self.model = transformers.GPT2LMHeadModel(CONFIG)
        if compiled:
            self.model.compile()

    def forward(self, tokens, targets):
        # Its own loss would round the float64 reference to FP32.
        return functional.cross_entropy(self.model(tokens).logits.flatten(0, 1), targets.flatten())


def rows():
    versions = {"pytorch": torch.__version__, "transformers": transformers.__version__}
    batch = partial(models.sentences, SENTENCES, CONFIG.n_positions, CONFIG.vocab_size)
    for name, compiled in (("eager", False), ("compiled", True)):
        found = steps.compare(models.Workload(partial(Gpt2, compiled), batch), SECONDS, print)
        assert found[OURS]["gradient_error"] <= 2 * found[PYTORCH]["gradient_error"], found
        for mode, columns in found.items():
            yield {"model": name, "mode": mode} | columns | versions
