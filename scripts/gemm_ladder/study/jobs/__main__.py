"""`python -m gemm_ladder.study.jobs JOB WORDS` runs a job's file, or `.MODULE:FUNCTION` here."""

import gc
import sys
from pkgutil import resolve_name

from gemm_ladder.core.errors import exit_without_traceback
from gemm_ladder.study.jobs import read_job

name, *words = sys.argv[1:]
main = resolve_name(f"{__package__}{name}") if name.startswith(".") else read_job(name).main
if name.startswith((".report", ".readme")):  # they live for seconds, and need not seek garbage
    gc.disable()
with exit_without_traceback():
    main(*words)
gc.freeze()  # or Python looks once more as it ends
