"""Python runs this at start-up in every job of a workflow test: it swaps the card at its seam."""

import sys

# The other jobs never reach the seam, and start faster without it.
if any(word in " ".join(sys.orig_argv) for word in ("snakemake", '"seat"')):
    import stand_in_gpu

    from gemm_ladder import gpu

    vars(gpu).update(stand_in_gpu.SEAM)
