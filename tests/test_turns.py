"""Jobs start up side by side, and have the card one at a time."""

import errno
import fcntl
import subprocess
import sys

import pytest
from fake_gpu import facts
from studies import REPOSITORY, RTX3090

from gemm_ladder.core.compile import nvrtc
from gemm_ladder.core.describe.cards import Card
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.core.describe.strided import StridedGemm
from gemm_ladder.study.jobs.card_job import queue_length, turn_on_the_card
from gemm_ladder.study.jobs.time_kernel import rehearse

JOB = """
import sys, pathlib
from gemm_ladder.study.jobs.card_job import turn_on_the_card
with turn_on_the_card(pathlib.Path(), sys.argv[1]):
    print("on the card", file=sys.stderr, flush=True)
    input()
"""


def job(root, call):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", JOB, call], cwd=root, **pipes)


def test_a_job_waits_for_one_that_outlived_its_call_and_goes_on_once_that_is_killed(tmp_path):
    with job(tmp_path, "earlier") as orphan:
        assert orphan.stderr.readline() == "on the card\n"
        with job(tmp_path, "later") as waiting:
            assert f"process {orphan.pid}" in waiting.stderr.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                waiting.communicate("\n", timeout=0.3)
            orphan.kill()
            assert waiting.communicate()[1] == "on the card\n"


def test_without_locks_jobs_start_one_at_a_time(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    assert queue_length(tmp_path) > 1
    monkeypatch.setattr(fcntl, "lockf", refuse)
    with turn_on_the_card(tmp_path, "now"):
        assert queue_length(tmp_path) == 1


def test_the_builds_that_a_launcher_asks_for_are_compiled_without_a_card(monkeypatch, tmp_path):
    compiled = []

    def note(sources, options):
        compiled.append("".join(sources.values()))
        return nvrtc.Compiled(b"", "", "")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(nvrtc, "_compile", note)
    layouts = ("nn", "tn", "nn")
    products = [StridedGemm.without_gaps(Shape(8, 512, 512), layout=each) for each in layouts]
    rehearse(load_kernels(REPOSITORY)["thin"], Card(facts(RTX3090), None), products, lambda: None)
    assert sorted("int a_transposed = 1;" in source for source in compiled) == [False, True]
