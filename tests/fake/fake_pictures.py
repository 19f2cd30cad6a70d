"""Stands in for the figures and the web page, which are slow to make, in tests of something else.

Each file holds a digest of what the real one is made from, so it changes when that one could.
"""

import hashlib
from contextlib import nullcontext

FIGURES, WEB_PAGE = "drawing", "web_page"
PICTURES = frozenset({FIGURES, WEB_PAGE})


def stand_ins(names, content=None):
    """For the functions of those names in jobs/report.py."""
    from gemm_ladder.study.report.contents import figures
    from gemm_ladder.study.results.fingerprint import FINGERPRINT

    def web_page(results):
        return content or hashlib.sha256(FINGERPRINT.read_bytes()).hexdigest()

    def drawing(results, processes):
        return nullcontext([(name, web_page(results)) for name in figures(results.study)])

    return {each.__name__: each for each in (drawing, web_page) if each.__name__ in names}
