"""`gemm-ladder import` on logs and tables, and what it stores."""

import io
import re
from contextlib import redirect_stdout
from pathlib import Path

import pytest
from exports import HEALTHY, gemm_ladder, raw_page
from rows import RUN, timing
from studies import contents

from gemm_ladder import load_results
from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.importing.store import stored_imports
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.staged import StagedRows

LINE = "Average elapsed time: (0.010737) s, performance: (  200.0) GFLOPS. size: (1024).\n"
LOG = f"Running kernel 2 on device 0.\nMax size: 4096\ndimensions(m=n=k) 1024, alpha: 0.5\n{LINE}"
HEAD = "kernel,size,gflops\n"


@pytest.fixture
def bring(study, capsys):
    def bring(text, *options, gpu="P100", name="old.txt"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
        assert gemm_ladder("import", name, "--gpu", gpu, *options) == 0
        return capsys.readouterr().out

    return bring


def rates(study):
    imports = stored_imports(study.results)
    return sorted((r.kernel, str(r.shape), r.gflops) for one in imports for r in one.rates)


@pytest.mark.parametrize(
    ("log", "kernel"),
    [
        (LOG, "coalesced"),
        ("Each kernel and size in GFLOPS\n" + LOG, "coalesced"),
        (LOG.upper().replace("\n", "\r\n\r\n"), "coalesced"),
        (LOG.replace("0.010737", "0,010737").replace("200.0", "200,0"), "coalesced"),
        ("Theoretical peak: 9.3 TFLOP/s in 1 s\n" + LOG.replace(" size: (1024).", ""), "coalesced"),
        (LOG.replace("kernel 2", "kernel 9"), "kernel_9"),
        ("Running kernel 20 on device 0.\n" + LOG, "kernel_2"),
        (
            "Select kernel 2.\n" + LINE.replace("elapsed", "elasped").replace(" s,", " second,"),
            "kernel_2",
        ),
        ("kernel: Mine\nM=1024 N=1024 K=1024: 10.737 ms, \x1b[32m0.2 TFLOP/s\x1b[0m\n", "mine"),
        ("time (us): 10,737.4  GFLOPS: 200  size: (1024X1024X1024)\n", "old"),
        ("size=1024, time=10.737 ms, GFLOPS=200.0\n", "old"),
    ],
)
def test_a_log_is_read_however_it_is_spelt_and_only_siboehms_numbers_are_rungs(
    study, bring, log, kernel
):
    assert "Warning" not in bring(log)
    assert rates(study) == [(kernel, "1024", 200)]


@pytest.mark.parametrize(
    "table",
    [
        f"Kernel size GFLOPS\n{HEAD}my_own,2048,1234.5\n",
        "My GFLOP/s\n\nGFLOP/s;Note;Matrix Size;Kernel;;\n;;;\n1.234,5;hot;2.048;My_Own;;\n",
        'Kernel,M,N,K,Time (ms),Performance (TFLOPS)\nmy_own,"2,048",2048,2048,13.9,1.2345\n',
        "| Kernel | N | GFLOPs/s |\n|:--|--:|--:|\n| `my_own` | 2048 | **1234.5** |\n",
        "kernel   size   gflops\nmy_own   2048x2048x2048   1234.5\n",
    ],
)
def test_a_table_is_read_however_it_is_typed(study, bring, table):
    assert "Warning" not in bring(table)
    assert rates(study) == [("my_own", "2048", 1234.5)]


def test_a_size_can_be_given_for_a_table_without_one(study, bring):
    bring("kernel,gflops\nnaive,12.125\n", "--size", "64x32x16")
    assert rates(study) == [("naive", "64x32x16", 12.125)]


@pytest.mark.parametrize(("name", "kernel"), [("caf\udce9.txt", "caf"), (" .txt", "unnamed")])
def test_a_kernel_that_is_called_after_its_file_gets_a_name_that_can_be_stored(study, name, kernel):
    Path(name).write_text(LINE)
    with redirect_stdout(io.StringIO()):  # pytest's own takes no such name
        gemm_ladder("import", name, "--gpu", "t4")
    assert rates(study) == [(kernel, "1024", 200)]


def test_importing_again_renames_and_another_file_of_that_name_replaces_nothing(study, bring):
    bring(LOG)
    bring(LOG, "--name", "2=tiled", name="copy.txt")
    assert rates(study) == [("tiled", "1024", 200)]
    bring(LOG.replace("200.0", "201.0"), "--name", "other", name="later/old.txt")
    assert rates(study) == [("other", "1024", 201), ("tiled", "1024", 200)]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (LOG.replace("200.0", "400.0"), "coalesced at 1024.* 400 .* 200"),
        (LOG + LINE, " 2 .*1024"),
        ("Name: Tesla P1000\n" + LOG, "Tesla P1000"),
        (HEAD + "a,4096,309.0\nb,4096,1986.5\nc,4096,2980.3\n", " 3 .*published"),
    ],
)
def test_doubtful_data_is_stored_with_a_warning(study, bring, text, says):
    assert re.search(f"Warning.*{says}", bring(text))
    assert rates(study)


def test_a_time_that_was_only_rounded_gets_no_warning(bring):
    line = "Average elapsed time: (0.000002) s, performance: (1700.0) GFLOPS. size: (128)."
    assert "Warning" not in bring(f"Name: Tesla P100-SXM2-16GB\n{line}")


def test_a_series_is_a_copy_only_of_another_cards(study, bring):
    rows = [timing(size=size, gflops=size + 0.26) for size in (128, 256, 512)]
    publish(study.results / "rtx3090", [StagedRows(runs=[RUN], rows=rows)])
    table = HEAD + "".join(f"x,{row.m},{row.gflops:.1f}\n" for row in rows)
    assert "Warning" not in bring(table, gpu="RTX 3090")
    said = bring(table, gpu="t4")
    assert re.search("Warning.*rtx3090", said) and re.search("Warning.*RTX 3090", said)


@pytest.mark.parametrize(
    ("text", "options", "says"),
    [
        ("A = \n1.0 2.0\n", (), "bad.txt.*GFLOP/s"),
        (LOG[:-6], (), "bad.txt, line 4:.*bracket"),
        (LOG[:-50], (), "bad.txt, line 4:.*GFLOP/s"),
        (LOG.replace("200.0", "inf"), (), "line 4:.*'inf'"),
        ("1 ms, 5 GFLOPS", (), "line 1:.*--size"),
        (HEAD + "a,128,0\n", (), "line 2:.* 0"),
        (HEAD + "a,128,1e-300\n", (), "line 2:.*1e-300"),
        (HEAD + "a,12.5,3\n", (), "line 2:.*'12.5'"),
        (HEAD + "a,128,3,5\n", (), "line 2:.* 4 .* 3"),
        (HEAD + "a,128\n", (), "line 2:.*rate"),
        ("kernel;size;gflops\na;128;1.234\n", (), "line 2:.*1234.*--decimal"),
        ("kernel,gflops\na,3\n", (), "line 2:.*--size"),
        ("gpu," + HEAD + "t4,a,1,1\nl4,a,1,2\n", (), "line 3:.*card"),
        pytest.param(HEAD + "a,1,1\n" * 10_001, (), "10,000", id="too many"),
        (LOG, ("--name", "7=x"), "--name.*'7'"),
        (HEAD + "a,1,1\nb,1,2\n", ("--name", "a=b"), "a and b.*--name"),
        (LOG, ("--gpu", "../h100"), "../h100"),
        (LOG, ("--gpu", "t4\udce9"), "t4.*card"),
    ],
)
def test_one_bad_file_is_named_and_nothing_changes(study, text, options, says):
    Path("good.txt").write_text(LOG)
    Path("bad.txt").write_text(text)
    before = contents(study.results)
    with pytest.raises(StudyError, match=says):
        gemm_ladder("import", "good.txt", "bad.txt", "--gpu", "t4", *options)
    assert contents(study.results) == before


def test_imports_stay_out_of_the_measurements_and_name_no_person_or_place(study, bring):
    export = raw_page(("run<(lambda at /home/alice/x.cu:3)>()", HEALTHY))
    bring(f"==PROF== Connected (/home/alice/a.out)\n{export}", gpu="3090", name="alice/ncu.csv")
    bring(LOG, gpu="3090", name="alice/log.txt")
    assert [one.gpu for one in stored_imports(study.results)] == ["rtx3090"] * 2
    assert load_results().empty
    assert "alice" not in repr(contents(study.results))


def test_a_name_is_never_stored_as_a_formula(study, bring):
    bring(HEAD + "=1+1,128,5\n'@x,128,6\n")
    (path,) = study.results.glob("published/imported/*/*/rates.csv")
    assert ",'=1+1," in path.read_text()
    assert [kernel for kernel, *_ in rates(study)] == ["'@x", "=1+1"]


def test_outside_a_study_nothing_is_imported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(StudyError, match="gemm-ladder init"):
        gemm_ladder("import", "old.txt", "--gpu", "t4")
