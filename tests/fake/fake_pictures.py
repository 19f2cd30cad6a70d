"""Stands in for the two slow jobs that draw, in tests of something else.

Each file holds a digest of what the real one is made from, so it changes when that one could.
"""

import hashlib
import os
from pathlib import Path

FIGURES, WEB_PAGE = ".report:plot_figures", ".report:render_web_page"
PICTURES = frozenset({FIGURES, WEB_PAGE})


def take_over(jobs, module="", *words):
    """Does the job and ends the process, if the job is among `jobs`."""
    if module not in jobs:
        return
    from gemm_ladder.core.files import write_atomically
    from gemm_ladder.core.folders import find_study
    from gemm_ladder.study.report.contents import figures
    from gemm_ladder.study.results.fingerprint import FINGERPRINT

    (target,), names = map(Path, words), figures(find_study())
    outputs = [target / f"{name}.svg" for name in names] if module == FIGURES else [target]
    sources = FINGERPRINT.read_bytes()
    for path in outputs:
        write_atomically(path, hashlib.sha256(sources).hexdigest())
    os._exit(0)
