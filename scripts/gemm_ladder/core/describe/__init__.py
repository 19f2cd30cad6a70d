"""What is to be measured: settings, shapes, cards and kernels, read and validated."""
