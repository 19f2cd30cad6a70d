"""Nsight Compute: running it on a kernel, and reading its exports."""
