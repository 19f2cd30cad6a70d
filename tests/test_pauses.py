"""Ctrl-Z, and `fg` after longer than any time limit."""

import os
import signal
import subprocess
import sys
import time

import pytest

from gemm_ladder.core.patience import output_of

LIMIT_SECONDS = 1.5
WORKER = f"""
import sys, time
from gemm_ladder.study.measure.isolate import isolated

def work(send):
    send("started")
    for _ in range(4):
        start = time.monotonic()
        time.sleep(0.2)
        send(time.monotonic() - start)

for message in isolated(work, 60, {LIMIT_SECONDS}):
    print(message, flush=True)
"""
TOOL = f"""
import subprocess
from gemm_ladder.core.patience import output_of

tool = subprocess.Popen("sleep 0.2; sleep 0.2; echo done", shell=True, stdout=-1, text=True)
print("started", flush=True)
print(output_of(tool, {LIMIT_SECONDS}))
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


def test_a_tool_that_takes_too_long_is_ended():
    with subprocess.Popen(["sleep", "60"]) as tool, pytest.raises(subprocess.TimeoutExpired):
        output_of(tool, 0.2)
    assert tool.returncode == -signal.SIGKILL
