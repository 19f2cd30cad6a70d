"""Storing rows, and reading them back."""

import os
import signal
import subprocess
import sys
from datetime import timedelta

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rows import RUN, START, timing
from studies import REPOSITORY, contents

from gemm_ladder import load_results
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.results.own_tables import OwnTable
from gemm_ladder.study.results.publish import merge, publish
from gemm_ladder.study.results.rows import Resources, Timing
from gemm_ladder.study.results.runs import card_folders, read_runs
from gemm_ladder.study.results.staged import StagedRows
from gemm_ladder.study.results.tables import read_table

STORED = [timing("naive", 128), timing("naive", 256, status="wrong", detail='C[0, 1]; "x"')]


@pytest.fixture
def card(study):
    folder = study.results / "rtx3090"
    publish(folder, [StagedRows(runs=[RUN], rows=STORED, logs={"naive.log": "passed"})])
    return folder


def test_a_narrow_run_replaces_its_rows_and_keeps_the_rest(card):
    fresh = [timing("naive", 256, minute=1), timing("other", 128, minute=1)]
    publish(card, [StagedRows(rows=fresh)])
    assert read_table(card, Timing) == [STORED[0], *fresh]


@pytest.mark.parametrize(
    ("stored", "fresh", "replaced"),
    [
        ({}, {"minute": -1}, False),
        ({}, {"minute": 1}, True),
        ({}, {"minute": 1, "status": "wrong"}, True),
        ({}, {"minute": 1, "status": "out_of_memory"}, False),
        ({}, {"minute": 1, "status": "over_budget"}, False),
        ({}, {"minute": 1, "status": "card_busy", "code_hash": "new"}, False),
        ({"status": "wrong"}, {"minute": 1, "status": "card_busy"}, False),
        ({"status": "wrong"}, {"minute": 1, "status": "card_busy", "code_hash": "new"}, True),
        ({}, {"minute": 1, "status": "missing_tool"}, False),
        ({}, {"minute": 1, "status": "over_budget", "code_hash": "new"}, True),
        ({"status": "missing_tool"}, {"minute": -1}, True),
        ({"status": "card_busy"}, {"minute": 1, "status": "over_budget"}, True),
    ],
)
def test_only_a_newer_row_replaces_one_and_a_passing_trouble_no_timing(stored, fresh, replaced):
    old, new = timing(**stored), timing(**fresh)
    assert merge([old], [new]) == [new if replaced else old]


def test_a_row_from_a_clock_that_is_ahead_gives_way_to_a_new_measurement_only(card):
    def measure(minute, began, **columns):
        run = RUN.model_copy(update={"started": START + timedelta(minutes=minute)})
        row = timing(minute=minute, run_id=run.run_id, **columns)
        publish(card, [StagedRows(runs=[run], rows=[row])], began=START + timedelta(minutes=began))
        return read_table(card, Timing)[0] == row

    assert measure(1, began=1)
    assert measure(9, began=9)  # on the machine whose clock is ahead
    assert not measure(1, began=2)  # offered again from build/
    assert not measure(3, began=2, status="card_busy")
    assert measure(4, began=2)


def test_a_row_of_the_next_century_is_replaced():
    assert merge([timing(minute=60_000_000)], [timing()]) == [timing()]


@given(st.permutations(range(6)))
def test_the_order_of_publishing_does_not_matter(minutes):
    rows = []
    for minute in minutes:
        rows = merge(rows, [timing(size=1 + minute % 2, minute=minute)])
    assert rows == [timing(size=1, minute=4), timing(size=2, minute=5)]


def test_a_removed_kernel_loses_its_compiler_rows_and_keeps_its_timings(card):
    def compiled(kernel):
        return Resources(kernel=kernel, status="ok", nvrtc="13", code_hash="abc")

    publish(card, [StagedRows(rows=[compiled("naive")])])
    publish(card, [StagedRows(rows=[compiled("new"), timing("new")])], kernels=["new"])
    assert read_table(card, Resources) == [compiled("new")]
    assert read_table(card, Timing)[:2] == STORED


KILLED_WRITER = """
import os, signal, sys
from pathlib import Path
from gemm_ladder.study.results.staged import StagedRows
from gemm_ladder.study.results.publish import publish
left = int(sys.argv[2])
def fsync(descriptor):
    global left
    if (left := left - 1) < 0:
        os.ftruncate(descriptor, 10)
        os.kill(os.getpid(), signal.SIGKILL)
os.fsync = fsync
publish(Path(sys.argv[1]), [StagedRows.model_validate_json(sys.stdin.read())])
"""


@pytest.mark.parametrize("files_written", [0, 1, 2])
def test_kill_9_in_the_middle_of_any_write_loses_nothing(card, files_written):
    run = RUN.model_copy(update={"commit": "new"})
    staged = StagedRows(runs=[run], logs={"a.log": "a"}, rows=[timing(minute=1, run_id=run.run_id)])
    command = [sys.executable, "-c", KILLED_WRITER, card, str(files_written)]
    killed = subprocess.run(command, input=staged.model_dump_json(), text=True)
    assert killed.returncode == -signal.SIGKILL
    assert read_table(card, Timing) == STORED
    publish(card, [staged])
    assert list(load_results(card)["run_id"]) == [run.run_id, RUN.run_id]
    assert (card / "runs" / run.run_id / "a.log").read_text() == "a"


RESAVED = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "semicolons": lambda text: text.replace(",", ";").replace("0; 1", "0, 1"),
    "tabs": lambda text: text.replace(",", "\t").replace("0\t 1", "0, 1"),
    "title and empty rows": lambda text: "My timings\n\n" + text.replace("\n", "\n,,,\n\n"),
    "capitals": lambda text: text.replace("kernel,", "Kernel,").replace(",ok,", ",OK,"),
    "trailing separators": lambda text: text.replace("\n", ",,\n"),
}


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
def test_a_table_saved_again_by_a_spreadsheet_reads_the_same(card, resave):
    path = card / "timings.csv"
    path.write_bytes(resave(path.read_text()).encode())
    assert read_table(card, Timing) == STORED


def test_a_column_that_a_user_added_survives(card):
    path = card / "timings.csv"
    header, *lines = path.read_text().splitlines()
    path.write_text("\n".join([f"{header},My note,todo", *(f"{line},hot day," for line in lines)]))
    publish(card, [StagedRows(rows=[timing(minute=1, gflops=7), timing(size=512)])])
    stored = pd.read_csv(path, dtype=str, na_filter=False)
    expected = [["7.0", "hot day", ""], ["", "hot day", ""], ["1000.0", "", ""]]
    assert stored[["gflops", "My note", "todo"]].to_numpy().tolist() == expected
    assert load_results(card)["My note"][0] == "hot day"


def test_a_title_and_a_column_with_no_heading_survive(card):
    path = card / "timings.csv"
    header, *lines = path.read_text().splitlines()
    title = "My timings; of a hot day\n\n"
    path.write_text(title + "\n".join([f",{header},", *(f"left,{line},right" for line in lines)]))
    publish(card, [StagedRows(rows=[timing(minute=1, gflops=7)])])
    assert path.read_text().startswith(title + header)
    stored = load_results(card)[["status", "column 1", "column 26"]]
    assert stored.to_numpy().tolist() == [["ok", "left", "right"], ["wrong", "left", "right"]]


@pytest.mark.parametrize(
    ("columns", "replaces"),
    [
        ({}, False),
        ({"status": "hung"}, False),
        ({"status": "wrong"}, True),
        ({"code_hash": "b"}, True),
    ],
)
def test_a_card_in_use_replaces_no_time_of_the_same_code(card, columns, replaces):
    shared = RUN.model_copy(update={"card_in_use": True})
    row = timing(minute=1, run_id=shared.run_id, **columns)
    publish(card, [StagedRows(runs=[shared], rows=[row])])
    assert load_results(card)["run_id"][0] == (shared if replaces else RUN).run_id


def test_a_table_in_the_builtin_folder_leaves_a_users_of_that_name_alone(card):
    class Programs(Timing):
        table = "builtin/programs"

    (card / "programs.csv").write_text("mine\n1\n")
    publish(card, [StagedRows(rows=[row := Programs(**timing().model_dump())])])
    assert read_table(card, Programs) == [row] and (card / "builtin/programs.csv").exists()
    assert (card / "programs.csv").read_text() == "mine\n1\n"


def test_a_note_follows_its_row_among_those_that_are_replaced_together(card):
    def entry(name, **note):
        return Resources(kernel="k", entry=name, status="ok", nvrtc="13", code_hash="a", **note)

    publish(card, [StagedRows(rows=[entry("b", note="spills"), entry("c")])])
    publish(card, [StagedRows(rows=[entry("a"), entry("b"), entry("c")])])
    assert read_table(card, Resources) == [entry("a"), entry("b", note="spills"), entry("c")]


def test_in_a_rules_table_a_note_stays_and_the_rules_old_cell_does_not(card):
    def measure(minute, **columns):
        table = OwnTable(name="mine", key=("size",))
        table.add({"size": 1, **columns}, RUN.run_id, START + timedelta(minutes=minute), "")
        publish(card, [StagedRows(runs=[RUN], own_tables=[table])])
        return pd.read_csv(card / "mine.csv", dtype=str, na_filter=False)

    measure(1, trouble="too hot").assign(note="fan").to_csv(card / "mine.csv", index=False)
    assert measure(2, speed=5)[["trouble", "note", "speed"]].to_numpy().tolist() == [
        ["", "fan", "5"]
    ]


@pytest.mark.parametrize(
    ("file", "damage", "says"),
    [
        ("timings.csv", lambda t: t.replace("1000.0", '"1000,0"'), "line 2: gflops is '1000,0'"),
        ("timings.csv", lambda t: t.replace("1000.0", ""), "line 2: seconds, gflops and"),
        (
            "timings.csv",
            lambda t: t.replace("1000.0", "1.000"),
            "line 2: gflops is 1, but the size",
        ),
        ("timings.csv", lambda t: t + "<<<<<<< HEAD\n", "line 4:.*conflict"),
        ("timings.csv", lambda t: t + t.splitlines()[1], "line 4: repeats line 2"),
        (
            "timings.csv",
            lambda t: "\n".join(t.splitlines()[::-1]),
            "rows above its header in line 3",
        ),
        ("timings.csv", lambda t: "", "no header"),
        (
            "runs/*/run.json",
            lambda t: t.replace('version": 1', 'version": 2'),
            "update gemm-ladder",
        ),
        ("runs/*/run.json", lambda t: "{}", "no format_version"),
        ("runs/*/run.json", lambda t: t[:40], "not valid JSON"),
    ],
)
def test_a_damaged_file_is_named_and_never_overwritten(card, file, damage, says):
    (path,) = card.glob(file)
    path.write_text(damage(path.read_text()))
    before = contents(card)
    for action in (load_results, lambda: publish(card, [StagedRows(rows=[timing(size=9)])])):
        with pytest.raises(StudyError, match=says):
            action()
    assert contents(card) == before


def test_load_results_takes_a_study_its_results_a_card_or_the_study_one_is_in(study, card):
    os.chdir(study.kernels)
    for path in (study.root, str(study.results), card, None):
        frame = load_results(path)
        assert frame[["gpu", "kernel", "m", "status"]].to_numpy().tolist() == [
            ["rtx3090", "naive", 128, "ok"],
            ["rtx3090", "naive", 256, "wrong"],
        ]
        assert frame["gflops"].isna().tolist() == [False, True]


def test_no_results_are_an_empty_frame_with_the_same_columns(study, card, tmp_path):
    (tmp_path / "results").mkdir()
    empty = load_results(tmp_path / "results")
    assert empty.empty
    assert empty.dtypes.equals(load_results().dtypes)
    for wrong in ("absent", "kernels"):
        with pytest.raises(ValueError, match="is not a study"):
            load_results(wrong)


def test_every_stored_run_still_has_the_id_of_its_folder():
    runs = [run for card in card_folders(REPOSITORY.results) for run in read_runs(card).items()]
    assert runs
    assert [run_id for run_id, _ in runs] == [run.run_id for _, run in runs]
