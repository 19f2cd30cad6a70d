"""Shapes, types, cards and kernels, read and validated."""
