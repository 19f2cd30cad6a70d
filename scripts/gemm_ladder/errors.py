"""The workflow of a study from before 0.3.0 imports this first, and so stops with the remedy."""

raise SystemExit(
    "Error: This study is from an earlier version of gemm-ladder: run `gemm-ladder upgrade` in it."
)
