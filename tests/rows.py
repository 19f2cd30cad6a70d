"""Invented rows, for tests of storing and reporting."""

from datetime import UTC, datetime, timedelta

from fake_gpu import facts

from gemm_ladder.study.results.rows import Timing
from gemm_ladder.study.results.runs import Run

START = datetime(2026, 1, 1, tzinfo=UTC)
RUN = Run(started=START, commit=None, card=facts("NVIDIA GeForce RTX 3090"))


def timing(kernel="naive", size=128, minute=0, status="ok", gflops=1000.0, **columns):
    figures = {"seconds": 2 * size**3 / gflops / 1e9, "gflops": gflops, "vs_baseline": gflops / 2e4}
    defaults = {"run_id": RUN.run_id, "code_hash": "abc"} | (figures if status == "ok" else {})
    when = START + timedelta(minutes=minute)
    shape = {"m": size, "n": size, "k": size}
    return Timing(kernel=kernel, **shape, status=status, measured_at=when, **(defaults | columns))
