"""Follows docs/own_kernel.md to the letter: its commands, its edits and its messages."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from fake_gpu import HostDevice
from host_runner import build_for_host
from studies import REPOSITORY, RTX3090, contents, environment, statuses, warm_start
from test_kernels_on_host import check_contract

from gemm_ladder.core.describe.cards import load_datasheets
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.describe.problems import Gemm
from gemm_ladder.core.describe.shapes import Shape
from gemm_ladder.study.check.buffers import Operands
from gemm_ladder.study.check.checker import Checker
from gemm_ladder.study.check.comparison import WrongResultError
from gemm_ladder.study.gpu.resources import compile_resources

PAGE = (REPOSITORY.root / "docs" / "own_kernel.md").read_text()


def blocks(heading):
    """The language and the text of each code block under a heading."""
    section = PAGE.partition(f"# {heading}\n")[2].partition("\n##")[0]
    found = re.findall(r"^```(\w+)\n(.*?)^```", section, re.MULTILINE | re.DOTALL)
    assert found, heading
    return found


def type_in(study, line):
    program, *words = shlex.split(line)
    done = subprocess.run(
        [Path(sys.executable).with_name(program), *words],
        cwd=study.root,
        env=environment(card=RTX3090) | warm_start(),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def apply(study, diff):
    old, new = (
        "".join(line[1:] for line in diff.splitlines(keepends=True) if line[0] in (" ", sign))
        for sign in "-+"
    )
    (path,) = (path for path in study.kernels.glob("mine.*") if old in path.read_text())
    path.write_text(path.read_text().replace(old, new))


def follow(study, heading):
    for language, text in blocks(heading):
        if language == "diff":
            apply(study, text)
        for line in text.splitlines() if language == "sh" else ():
            type_in(study, line)


def sources(study):
    """All but what a run makes."""
    made = r"(build|\.snakemake|results/rtx3090|report/(?!templates))|card\.lock|.*__pycache__"
    return {name: text for name, text in contents(study.root).items() if not re.match(made, name)}


def test_the_kernel_reaches_the_report_with_two_files_added_and_none_edited(study, tmp_path):
    before = sources(study)
    follow(study, "Start")
    assert statuses(study) == {("mine", 256): "ok", ("mine", 300): "ok"}
    assert "\nmine," in (study.results / "rtx3090" / "counters.csv").read_text()
    assert re.search(
        r"\| `mine` \| 256 \| [\d.]+ \|", (study.root / "report/timings.md").read_text()
    )
    assert "../kernels/mine.cu" in (study.root / "report/ANALYSIS.md").read_text()

    follow(study, "Change it")
    assert statuses(study) == {("mine", 256): "ok", ("mine", 300): "unsupported"}
    after = sources(study)
    assert after.keys() - before.keys() == {"kernels/mine.cu", "kernels/mine.yaml"}
    assert before.items() <= after.items()

    # The fake for the card never runs a source, so the edited one is run here.
    device, multiply = HostDevice(), build_for_host(load_kernels(study)["mine"], tmp_path)
    Checker(device, multiply).check_shape(Operands.allocate(device, Gemm(Shape(48, 64, 96))))


def spoil(study, heading):
    """Returns the starting kernel with the page's mistake in it, and the page's message."""
    type_in(study, blocks("Start")[0][1].splitlines()[0])
    follow(study, heading)
    return load_kernels(study)["mine"], dict(blocks(heading))["text"].strip()


def test_the_compile_error_reads_as_on_the_page(study):
    kernel, message = spoil(study, "It does not compile")
    (row,), _ = compile_resources(kernel, load_datasheets(study)["rtx3090"])
    assert row.detail == message


def test_the_wrong_result_reads_as_on_the_page(study, tmp_path):
    kernel, message = spoil(study, "It is wrong")
    with pytest.raises(WrongResultError) as caught:
        check_contract(build_for_host(kernel, tmp_path))
    assert str(caught.value) == message
