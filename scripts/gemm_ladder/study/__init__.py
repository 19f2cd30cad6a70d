"""The study: checks, times and reports the kernels. It stands on `core`, never the reverse."""

from gemm_ladder.core.folders import bundled_study

WORKFLOW = bundled_study().root / "Snakefile"  # what a study's own Snakefile includes
