"""Our kernels in PyTorch: as an operator, or in place of its own FP32 products.

The names in `__all__` are the public interface. docs/pytorch.md says when to expect a gain.
"""

from importlib.util import find_spec

if not find_spec("torch"):
    raise ModuleNotFoundError(
        "gemm_ladder.torch needs PyTorch: pip install 'torch>=2.11'", name="torch"
    )

from gemm_ladder.torch.custom_op import matmul
from gemm_ladder.torch.overrides import disable, enable, enabled
from gemm_ladder.torch.sdpa import attention
from gemm_ladder.torch.tally import summary

__all__ = ["attention", "disable", "enable", "enabled", "matmul", "summary"]
