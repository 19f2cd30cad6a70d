"""Ctrl-Z, and `fg` after longer than any time limit."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from gemm_ladder.core.patience import run_tool

LIMIT_SECONDS = 1.5
WORKER = f"""
import sys, time
from gemm_ladder.study.measure.isolate import Worker

def work():
    worker.log("started")
    for _ in range(4):
        start = time.monotonic()
        time.sleep(0.2)
        worker.log(time.monotonic() - start)

worker = Worker({LIMIT_SECONDS}, hear=lambda message: print(message, flush=True))
worker.remote(work)()
worker.close()
"""
TOOL = f"""
from gemm_ladder.core.patience import run_tool

tool = ["sh", "-c", "sleep {LIMIT_SECONDS + 0.7}; echo done"]
print(run_tool(tool, {LIMIT_SECONDS}, lambda: print("started", flush=True))[1])
"""


def paused(program, how):
    command = [sys.executable, "-c", program]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, process_group=0) as job:
        assert job.stdout.readline() == "started\n"
        time.sleep(0.05)
        os.killpg(job.pid, how)
        time.sleep(LIMIT_SECONDS + 0.5)
        os.killpg(job.pid, signal.SIGCONT)
        printed = job.stdout.read()
    assert job.returncode == 0
    return printed.split()


def test_ctrl_z_is_no_hang_and_falls_between_batches():
    batches = list(map(float, paused(WORKER, signal.SIGTSTP)))
    assert len(batches) == 4 and max(batches) < LIMIT_SECONDS


def test_a_job_that_the_scheduler_suspends_is_no_hang():
    assert len(paused(WORKER, signal.SIGSTOP)) == 4


def test_a_tools_time_limit_does_not_count_a_pause():
    assert paused(TOOL, signal.SIGTSTP) == ["done"]


def test_a_tool_that_takes_too_long_is_ended_with_what_it_started(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ExitStack() as stack:
        opened = []
        tool = ["sh", "-c", f"(sleep 60; echo alive) > {pipe} & wait"]
        with pytest.raises(subprocess.TimeoutExpired):
            run_tool(tool, 0.2, lambda: opened.append(stack.enter_context(pipe.open())))
        assert opened[0].read() == ""
