"""The command ends quietly in front of `| head`, and outlives every other pipe that breaks."""

import os
import subprocess
import sys

import pytest
from studies import environment

AS_INFO = """
import sys, time
from gemm_ladder.__main__ import main
from gemm_ladder.core.patience import run_tool
from gemm_ladder.study.cli import info

info.main, sys.argv[1:] = lambda arguments: print({}), ["info"]
main()
"""


def command_that_prints(expression, stdout=subprocess.PIPE):
    return subprocess.run(
        [sys.executable, "-c", AS_INFO.format(expression)],
        env=environment() | {"PYTHONUNBUFFERED": ""},
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
    )


def test_a_tool_may_end_before_it_is_given_its_line():
    done = command_that_prints('run_tool(["true"], 5, meanwhile=lambda: time.sleep(0.3))')
    assert (done.returncode, done.stdout, done.stderr) == (0, "(0, '')\n", "")


@pytest.mark.parametrize("length", [1, 10**6], ids=["buffered to the end", "written at once"])
def test_nothing_is_said_when_the_reader_has_gone(length):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        done = command_that_prints(f"'x' * {length}", pipe)
    assert (bool(done.returncode), done.stderr) == (True, "")
