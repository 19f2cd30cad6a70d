"""What ncu is asked on each chip, and what is said when it fails."""

import os
import sys

import pytest

from gemm_ladder.study.diagnose import metrics as m
from gemm_ladder.study.profile.ncu import METRICS, NoProfileError, profile

# Refuses a name that its chip lacks, as ncu does, and gives 7 for each of the others.
NCU = """
import re, sys
names = sys.argv[sys.argv.index("--metrics") + 1].split(",")
with open(sys.argv[sys.argv.index("--log-file") + 1], "w") as log:
    print("==WARNING== Note: Running with unmodified GPU clocks.", file=log)
    if lacking := [name for name in names if re.match(sys.argv[-1], name)]:
        sys.exit(print("==ERROR== Failed to find metric", *lacking, file=log))
    print("ID,Kernel Name,Metric Name,Metric Unit,Metric Value", file=log)
    for name in names:
        print(f"0,mine,{name},ns,7", f"1,end_of_call,{name},ns,7", sep="\\n", file=log)
"""


@pytest.fixture
def counters(tmp_path, monkeypatch):
    (tmp_path / "ncu.py").write_text(NCU)
    (tmp_path / "ncu").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$0.py" "$@"')
    (tmp_path / "ncu").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    def counters(sm, lacking):
        ((launch,),) = profile([lacking], sm, 60)
        return launch.counters

    return counters


@pytest.mark.parametrize(
    ("sm", "lacking"),
    [
        *((sm, "dram__bytes_op|.*_v2") for sm in (75, 80, 86, 90, 100)),
        (89, f"dram__bytes_op|{m.TENSOR}"),
        (120, "dram__bytes_read|.*_v2"),
    ],
)
def test_each_chip_is_asked_by_its_own_names_and_stored_under_the_usual(counters, sm, lacking):
    assert counters(sm, lacking) == dict.fromkeys(METRICS, 7)


def test_a_chip_without_dram_counters_is_asked_for_the_rest(counters):
    assert set(counters(121, "dram__")) == {name for name in METRICS if "dram__" not in name}


def test_the_warning_about_clocks_does_not_hide_the_error(counters):
    with pytest.raises(NoProfileError, match="lts__t_bytes") as caught:
        counters(90, "lts__t_bytes")
    assert "clocks" not in str(caught.value)
