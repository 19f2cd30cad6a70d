"""Translates each template to Python once a run, for every study and every job.

Jinja's own cache goes by a template's path, and each test's study has a copy at another.
"""

import hashlib

from jinja2 import Environment
from platformdirs import user_cache_path

from gemm_ladder.core.files import write_atomically

translate = Environment.compile


def compile_template(environment, source, name=None, filename=None):
    """In place of `Environment.compile`."""
    if filename is None:  # an expression of a kernel's description
        return translate(environment, source)
    cached = user_cache_path("templates") / hashlib.sha256(f"{name} {source}".encode()).hexdigest()
    if not cached.exists():
        write_atomically(cached, translate(environment, source, name, filename, raw=True))
    return compile(cached.read_bytes(), filename, "exec")
