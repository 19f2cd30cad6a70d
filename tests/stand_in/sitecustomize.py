"""Python runs this at start-up in every job of a workflow test: it swaps the card at its seam."""

import atexit
import gc
import os
import sys
from types import SimpleNamespace

# These processes live for seconds, and would spend a third of them looking for garbage.
gc.disable()
atexit.register(gc.freeze)

# Snakemake loads the Slurm plugin in every call, and that loads pandas for a report that we never
# ask for.
UNUSED = "snakemake_executor_plugin_slurm.efficiency_report"
sys.modules[UNUSED] = SimpleNamespace(create_efficiency_report=None)

# The other jobs never reach the seam, and start faster without it.
if any(word in " ".join(sys.orig_argv) for word in ("snakemake", '"seat"')):
    import stand_in_gpu

    from gemm_ladder import gpu

    vars(gpu).update(stand_in_gpu.SEAM)

if os.environ.get("STAND_IN_PICTURES"):
    import stand_in_pictures

    stand_in_pictures.take_over(*sys.orig_argv[2:])
