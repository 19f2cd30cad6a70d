"""Environment variables that would change what is measured, or keep it from being timed."""

import os
from fnmatch import fnmatchcase

SWITCHES = (
    # Arithmetic (TF32, emulation), the choice of algorithm, the workspace, and logging.
    *("NVIDIA_TF32_OVERRIDE", "CUBLAS_*", "CUBLASLT_*"),
    # CuPy's own code, which is the baseline of the basics and makes the reference.
    *("CUPY_TF32", "CUPY_ACCELERATORS", "CUPY_CUDA_COMPILE_WITH_DEBUG"),
    # PyTorch's and Triton's.
    *("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "TORCH_BLAS_PREFER_CUBLASLT", "DISABLE_ADDMM_CUDA_LT"),
    *("PYTORCH_NO_CUDA_MEMORY_CACHING", "TRITON_F32_DEFAULT", "TRITON_INTERPRET"),
    # A batch must queue up behind the timer's gate, and other streams must not.
    *("CUDA_LAUNCH_BLOCKING", "CUDA_SCALE_LAUNCH_QUEUES", "CUDA_DEVICE_MAX_CONNECTIONS"),
    # Our kernels are loaded as machine code, and one that faults must say so.
    *("CUDA_FORCE_JIT", "CUDA_FORCE_PTX_JIT", "CUDA_DEVICE_WAITS_ON_EXCEPTION"),
)


def switches_set() -> list[str]:
    return sorted(name for name in os.environ if any(fnmatchcase(name, s) for s in SWITCHES))


def drop_switches() -> None:
    """For a process that measures, before it starts CUDA: each library reads them only once."""
    for name in switches_set():
        del os.environ[name]
