"""Every form of ncu's CSV gives the same launches, however it was saved."""

import csv
import json

import pytest
from exports import HEALTHY, as_csv, gemm_ladder, raw_page

from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.diagnose import metrics as m
from gemm_ladder.study.importing import sources

NAME = "tile<4, 2>(float *, int)"
EXPECTED = {m.DURATION: 1_234_500, m.CYCLES: 2_469_000, m.MEMORY_HEADLINE: 61.5, m.DRAM_RATE: 2.5e9}
LABELLED = [
    ["Duration", "ms", "1.2345"],
    ["Elapsed Cycles", "cycle", "2,469,000"],
    ["Memory Throughput", "%", "61.50"],
    ["Memory Throughput", "Gbyte/s", "2.50"],
    ["Achieved Occupancy", "%", "n/a"],
]
NAMED = [
    [m.DURATION, "usecond", "1,234.50"],
    [m.CYCLES, "cycle", "24,69,000 {20}"],
    [m.MEMORY_HEADLINE, "%", "61.50"],
    [m.DRAM_RATE, "byte/nsecond", "2.50"],
]
DETAILS = ["ID", "Process ID", "Kernel Name", "Metric Name", "Metric Unit", "Metric Value"]
FORMS = {
    "details": [
        [*DETAILS, "Rule Description"],
        *(["0", "77", NAME, *row] for row in LABELLED),
        ["GPU ID", "GPU Name"],  # a table within the table
        ["0", "NVIDIA T4"],
    ],
    "summary": [
        ["Process ID", "Kernel Name", "Metric Name", "Metric Unit", "Minimum", "Average"],
        *(["77", NAME, title, unit, "1", value] for title, unit, value in LABELLED),
    ],
    "raw": [
        ["ID", "Kernel Name", "Kernel Time", "Block Size", *(row[0] for row in NAMED)],
        ["", "", "", "", *(row[1] for row in NAMED)],
        ["0", NAME, "2025-Jan-02 03:04:05", "(32, 8, 1)", *(row[2] for row in NAMED)],
    ],
    "gui": [
        ["ID", "0"],
        ["Function Name", NAME],
        ["Grid Size", "  64,  64,   1"],
        *([f"{title} [{unit}]", value] for title, unit, value in NAMED),
    ],
}
FORMS["gui by rows"] = list(zip(*FORMS["gui"], strict=True))


def european(rows):
    marks = str.maketrans(",.", ".,")
    return [[c.translate(marks) if c[:1].isdigit() else c for c in row] for row in rows]


def padded(rows):
    width = max(map(len, rows)) + 1
    return [[*row, *[""] * (width - len(row))] for row in [["My profile"], [], *rows, []]]


SAVED = {
    "by ncu": lambda rows: f'It said "hi\n{as_csv(rows)}==PROF== Disconnected\n'.encode(),
    "by PowerShell": lambda rows: as_csv(rows).replace("\n", "\r\n").encode("utf-16"),
    "by Excel": lambda rows: as_csv(padded(rows), ",", csv.QUOTE_MINIMAL).encode("utf-8-sig"),
    "in Germany": lambda rows: ("Größe\n" + as_csv(european(rows), ";")).encode("cp1252"),
    "with tabs": lambda rows: as_csv(rows, "\t", csv.QUOTE_MINIMAL).encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(content, mark=None):
        path = tmp_path / "profile.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return sources.read_export(path, mark)

    return read


def details(*rows):
    return as_csv([[*DETAILS, "Rule Description"], *(["0", "77", "k", *row] for row in rows)])


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same_however_it_was_saved(read, form, save):
    (launch,) = read(save(FORMS[form]))
    assert (launch.name, launch.counters) == (NAME, EXPECTED)


@pytest.mark.parametrize(
    ("rows", "mark", "nanoseconds"),
    [
        ([["Duration", "ns", "117.344"]], None, 117_344),
        ([["Duration", "ns", "117,344"]], None, 117_344),
        ([["Duration", "us", "117.344"], ["Waves Per SM", "", "0,50"]], None, 117_344_000),
        ([["Duration", "us", "117.344"], ["sm__other.avg", "", "0.50"]], None, 117_344),
        ([["Duration", "us", "117,344"]], "comma", 117_344),
    ],
)
def test_the_whole_file_decides_its_decimal_mark(read, rows, mark, nanoseconds):
    assert read(details(*rows), mark)[0].counters[m.DURATION] == nanoseconds


def test_figures_are_taken_from_remarks_but_not_from_sample_counts(read):
    (launch,) = read(
        details(
            ["", "", "", "a total of 600 excessive sectors (75% of the total 800 sectors)."],
            ["", "", "", "It spends 35.2 cycles being stalled waiting for warps at a CTA barrier."],
            ["Stall Selected", "warp", "520"],
            ["Stall MIO Throttle", "inst", "8.25"],
        )
    )
    stalls = {m.STALLS["barrier"]: 35.2, m.STALLS["mio_throttle"]: 8.25}
    assert launch.counters == {m.GLOBAL_SECTORS.actual: 800, m.GLOBAL_SECTORS.ideal: 200} | stalls


@pytest.mark.parametrize("name", ["gemm_at__tile_64", "sm__mine.sum", "duration", "kernel_name"])
@pytest.mark.parametrize("form", FORMS)
def test_a_kernel_may_be_named_like_a_metric_or_a_column(read, form, name):
    (launch,) = read(as_csv(FORMS[form]).replace(NAME, name))
    assert (launch.name, launch.counters) == (name, EXPECTED)


@pytest.mark.parametrize(
    ("cycles", "clock", "seconds"),
    [
        ("sm__cycles_elapsed.avg", ["cycle/second", "1,400,000,000"], 0.002),
        ("sm__cycles_elapsed.avg", ["cycle/nsecond", "1.40"], 0.002),
        ("sm__cycles_elapsed.max", ["Ghz", "1.40"], 0.002),
        ("sm__cycles_elapsed.avg", ["", "1.40"], None),
        ("sm__cycles_elapsed.avg", ["Ghz", "0"], None),
    ],
)
def test_cycles_and_their_rate_give_a_missing_duration(read, cycles, clock, seconds):
    rows = [[cycles, "cycle", "2,800,000"], ["sm__cycles_elapsed.avg.per_second", *clock]]
    assert read(details(*rows))[0].seconds == pytest.approx(seconds)
    assert read(details(*rows, ["Duration", "ms", "3"]))[0].seconds == 0.003


def test_joined_exports_and_sorted_rows_keep_every_launch(read):
    header, units, *rows = raw_page(("a", HEALTHY), ("b", HEALTHY)).splitlines(keepends=True)
    launches = read("".join([header, units, *reversed(rows), details(LABELLED[0])]))
    assert [(launch.id, launch.name) for launch in launches] == [(0, "a"), (1, "b"), (2, "k")]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (details(["Duration", "us", "117.344"]), "line 2: 117.344.*--decimal"),
        (details(LABELLED[2], ["Duration", "ms", "1,25"]), "line 3:.*1,25.*61.50"),
        (details(["Duration", "us", "#VALUE!"]), "line 2: Duration.*'#VALUE!'"),
        (details(["Duration", "us", "-3"]), "line 2: Duration.*'-3'"),
        (details(["Duration", "", "3"]), "line 2: Duration.*unit"),
        (details(LABELLED[1])[:-5], "line 2:.*quote"),
        ('ID,Kernel Name,"Metric Name\n0,"k",x\n', "line 1:.*quote"),
        (details(["Duration", "ms"]), "line 2:.* 5 "),
        (details(["Duration", "ms", "1", "", "5"]), "line 2:.* 8 "),
        (details(), "--set full"),
        ("hello\n==ERROR== ERR_NVGPUCTRPERM\n", "line 2:.*ERR_NVGPUCTRPERM"),
        ("  Metric Name   Metric Unit   Metric Value\n", "Kernel Name"),
        (b"NVR\0\x81\x8d\x90\x00\x81", "CSV"),
        ("", "--csv --page raw"),
    ],
)
def test_what_cannot_be_read_gets_file_line_and_cause(read, content, says):
    with pytest.raises(StudyError, match=f"profile.csv.*{says}"):
        read(content)


def test_a_file_over_the_limit_is_refused(tmp_path):
    with (path := tmp_path / "huge.csv").open("wb") as file:
        file.truncate(sources.LARGEST_MIB * 2**20 + 1)
    with pytest.raises(StudyError, match=f"{sources.LARGEST_MIB} MiB"):
        sources.read_export(path)


def test_diagnose_answers_people_and_programs(tmp_path, capsys):
    path = tmp_path / "profile.csv"
    spilling = HEALTHY | {m.LOCAL_SECTORS: 40e6}
    path.write_text(raw_page(("good\x1b[2J", HEALTHY), ("bad", spilling)) + details(LABELLED[2]))
    assert gemm_ladder("diagnose", path) == 0
    good, bad, sparse, _ = capsys.readouterr().out.split("\n\n")
    assert "400 us" in good and "FAULT" not in good and "\x1b" not in good
    assert "FAULT" in bad and "local memory" in bad
    assert "0 us" not in sparse and "coalescing" in sparse

    gemm_ladder("diagnose", path, "--json")
    _, bad, sparse = json.loads(capsys.readouterr().out)
    assert (bad["name"], bad["seconds"], sparse["seconds"]) == ("bad", 0.0004, None)
    assert [(f["kind"], f["is_fault"]) for f in bad["findings"]] == [
        ("spills", True),
        ("bound", False),
    ]
    assert bad["findings"][0]["evidence"][m.LOCAL_SECTORS] == 40e6


def test_many_launches_are_grouped_by_kernel_with_the_costliest_first(tmp_path, capsys):
    def lasting(name, microseconds, **faults):
        return name, HEALTHY | {m.DURATION: 1000 * microseconds, **faults}

    launches = [lasting("once", 900), *[lasting("often", 20)] * 300]
    launches += [lasting("often", 50, **{m.LOCAL_SECTORS: 40e6})]
    launches += [lasting(f"rare{number}", 1) for number in range(200)]
    (path := tmp_path / "profile.csv").write_text(raw_page(*launches))
    gemm_ladder("diagnose", path)
    said = capsys.readouterr().out
    _, often, once, *_ = said.split("\n\n")
    assert all(fact in often for fact in ("often", "301 ", "6.05 ms", "50 us", "FAULT"))
    assert "once" in once and "900 us" in once
    assert said.count("\n") < 300 and "--all" in said

    gemm_ladder("diagnose", path, "--all")
    assert capsys.readouterr().out.count("rare") == 200
