"""The study: checks, times and reports the kernels. It stands on `core`, never the reverse."""
