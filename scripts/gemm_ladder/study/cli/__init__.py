"""The `gemm-ladder` command."""
