"""What a plan hands to the driver, which is replaced by a recorder."""

import struct

import pytest
from fake_dispatcher import H100
from fake_driver import FakeDriver

from gemm_ladder.core.describe.kernels import load_kernel
from gemm_ladder.core.folders import Study
from gemm_ladder.launcher import Given, Launches, Map, Program, Stack

STREAM, A, B, C, C0, WORKSPACE = 7, 1024, 2048, 4096, 8192, 16384
SOURCE = """
#include "parameters.cuh"
struct __align__(64) TensorMap { char opaque[128]; };
struct Problem { int first; float* b; TensorMap map; float2 alpha; char* sums; int last; };
extern "C" __global__ void mine(const __grid_constant__ Problem problem) { *problem.b = value; }
"""
DESCRIPTION = """
title: Mine
idea: It takes a struct.
launcher: mine.py
strided: true
parameters: {value: 1}
entries:
  mine: {block: [32, 2], shared_bytes: 50000, carveout: 0}
"""
MAP = Map(Given.WORKSPACE + 256, Stack(2, 3, 40, 160, 48, element_bytes=4), 64)
FIELDS = [b"1234", Given.B + 8, MAP, Given.ALPHA, Given.ALPHA_IMAG, Given.WORKSPACE, b"5678"]


@pytest.fixture
def driver(monkeypatch):
    return FakeDriver(monkeypatch)


@pytest.fixture
def program(tmp_path):
    for suffix, text in {"cu": SOURCE, "yaml": DESCRIPTION, "py": ""}.items():
        (tmp_path / f"mine.{suffix}").write_text(text)
    return Program(load_kernel(tmp_path / "mine.yaml", Study(tmp_path)), H100)


def test_a_call_fills_in_the_struct_as_the_compiler_lays_it_out(driver, program):
    driver.argument_bytes = [256]
    Launches([program.launch("mine", 5)], FIELDS)(STREAM, A, B, C, C0, WORKSPACE, 2 - 3j, 0.0)
    *fields, last = struct.unpack("4s P 48x 128s 2f P 4s 44x", *driver.launched[0].arguments)
    encoded = f"UINT32 {WORKSPACE + 256} 40 3 2 192 640 32 64 1 128B".ljust(128).encode()
    assert (fields, last) == ([b"1234", B + 8, encoded, 2, -3, WORKSPACE], b"5678")


def test_the_launches_of_a_plan_may_come_from_different_builds(driver, program):
    first, second = program.launch("mine", 5, False), program.specialised(value=2).launch("mine", 6)
    Launches([first, second], FIELDS)(STREAM, A, B, C, C0, WORKSPACE, 1.0, 0.0)
    assert [each[2:-1] for each in driver.launched] == [
        ((5, 1, 1), (32, 2, 1), 50000, STREAM, False),
        ((6, 1, 1), (32, 2, 1), 50000, STREAM, True),
    ]
    assert driver.launched[0].cubin != driver.launched[1].cubin
    assert sorted(driver.attributes.values()) == [0, 50000]


@pytest.mark.parametrize("fields", [FIELDS[:3], [*FIELDS, bytes(48)]], ids=["short", "long"])
def test_a_struct_of_another_size_than_the_entrys_is_refused(driver, program, fields):
    with pytest.raises(ValueError, match="mine takes a struct of 256 bytes"):
        Launches([program.launch("mine", 1)], fields)
