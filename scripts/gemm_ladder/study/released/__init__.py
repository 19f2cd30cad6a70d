"""What keeps the studies, kernels and results of earlier releases working."""
