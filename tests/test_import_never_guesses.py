"""Files in which a row failed, or has a setting, a type or a unit that we do not know."""

from pathlib import Path

import pytest
from exports import gemm_ladder

from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.importing.store import stored_imports

FILES = Path(__file__).with_name("imports")  # all of their figures are invented


@pytest.fixture
def bring(study, capsys):
    """Takes a file's name or a text, and gives the stored rows. `said` is what it printed."""

    def bring(given, *options, columns=("kernel", "gflops")):
        if "\n" in given:
            Path("old.txt").write_text(given)
        path = "old.txt" if "\n" in given else FILES / given
        gemm_ladder("import", str(path), "--gpu", "RTX 3090", *options)
        bring.said = capsys.readouterr().out
        (one,) = stored_imports(study.results)
        return sorted(tuple(getattr(row, name) for name in columns) for row in one.rates)

    return bring


def test_a_type_that_we_do_not_know_keeps_its_name(bring):
    rows = bring("unknown_types.csv", columns=("kernel", "dtype"))
    assert rows == [("a", "3xtf32"), ("b", "4-bit"), ("c", "16"), ("d", "16-bit")]


@pytest.mark.parametrize(
    ("text", "dtype"),
    [
        ("size,dtype,gflops\n8,complex float,1", "complex float"),
        ("size,dtype,gflops\n8,32-bit,1", "32-bit"),
        ("size,dtype,gflops\n8,cutlass::half_t,1", "float16"),
        ("size,precision,gflops\n8,Single precision,1", "float32"),
        ("size,A,gflops\n8,e4m3:row,1", "e4m3"),
        ("size,T,gflops\n8,I8,1", "i8"),
        ("size,type,gflops\n8,TF32,1", "tf32"),
        ("size,tf32_tflops\n8,1", "tf32"),
        ("precision: int4\nsize: 8, 1 GFLOPS", "int4"),
        ("dtype=3xTF32\nsize: 8, 1 GFLOPS", "3xtf32"),
        ("precision: 16\nsize: 8, 1 GFLOPS", "16"),
        ("precision: 1e-5\nsize: 8, 1 GFLOPS", "float32"),
        ("size: 8\nTF32: 1 ms, 1 GFLOPS", "tf32"),
        ("size: 8\nfloat4: 1 ms, 1 GFLOPS", "float32"),
    ],
)
def test_a_stated_type_is_never_taken_for_float32(bring, text, dtype):
    assert bring(text, columns=["dtype"]) == [(dtype,)]


@pytest.mark.parametrize(
    "given",
    [
        "cutlass_incorrect.csv",
        "size,correct,gflops\n8,True,60000\n8,False,70000",
        "size,status,gflops\n8,OK,60000\n8,timeout,",
        "size,outcome,gflops\n8,fine,60000\n8,FAILED,70000",
        "size: 8\n1 ms, 60000 GFLOPS, 0 mismatches\n1 ms, 70000 GFLOPS (WRONG)",
        "size: 8\n1 ms, 60000 GFLOPS, correct: true\n1 ms, 70000 GFLOPS, correct: false",
    ],
)
def test_a_run_that_failed_is_left_out_and_named(bring, given):
    assert bring(given, columns=["gflops"]) == [(60000,)]
    assert "line 3" in next(line for line in bring.said.splitlines() if "left out" in line)


def test_rows_that_differ_in_a_setting_are_kept_apart(bring):
    assert bring("cutlass_split_k.csv") == [
        ("cutlass mine_128x128 split_k_slices=1", 60000),
        ("cutlass mine_128x128 split_k_slices=8", 40000),
    ]


def test_a_setting_names_all_of_a_kernels_sizes_and_no_other_kernels(bring):
    rows = bring("kernel,size,library,gflops\na,8,x,1\na,8,y,2\na,16,x,3\nb,8,x,4\nb,16,y,5")
    assert rows == [("a library=x", 1), ("a library=x", 3), ("a library=y", 2), ("b", 4), ("b", 5)]


@pytest.mark.parametrize(
    "text",
    [
        ",run,size,GB/s,max error,gflops\n0,1,8,3.5,1e-6,1\n1,2,8,3.7,2e-6,2",
        "Warming up\nsize: 8\nrun 1: perf 1 GFLOPS\nPASSED\nrun 2: perf 2 GFLOPS\nPASSED",
        "[10:00:01] sgemm N=8 1 GFLOPS 95 GB/s\n[10:00:02] sgemm N=8 2 GFLOPS 96 GB/s",
    ],
)
def test_repeats_stay_one_kernel(bring, text):
    assert bring(text) == [("old", 1), ("old", 2)]


def test_a_log_with_three_times_on_a_line_keeps_its_kernels_apart(bring):
    assert bring("names_and_three_times.log") == [("plain", 300), ("tiled", 8000)]
    assert "Warning" not in bring.said


@pytest.mark.parametrize(
    ("given", "options", "says"),
    [
        ("batch_size_for_m.csv", (), "batch_size"),
        ("batch_size_for_m.csv", ("--size", "128x1024x4096"), "batch_size"),
        ("triton_perf_report.csv", (), "cuBLAS and Triton.*--unit"),
        ("triton_perf_report.csv", ("--rate", "Triton"), "for Triton.*--unit"),
        ("triton_perf_report.csv", ("--unit", "GB/s"), "no rate or time"),
        ("size,copy_ms,kernel_ms\n8,1,2", (), "--rate"),
        ("kernel,size,time (ms)\na,8,1", (), "say --rate 'time .ms.'"),
        ("Batch,M,N,K,GPU Time (sec)\n4,8,8,8,1", (), "batch"),
        ("size,gflops\n#DIV/0!,1\n8,2", (), "line 2:.*#DIV/0!"),
        ("size,status,gflops\n8,0,1\n8,1,2", (), "no run that passed"),
        ("size,correct,gflops\n8,no,1", (), "no run that passed: line 2"),
        ("size: 8, 1 GFLOPS\nResult = FAIL", (), "line 2: says fail"),
        ("== plain ==\nN=8 1 GFLOPS\n== tiled ==\nN=8 2 GFLOPS", (), "line 4:.*tiled.*plain"),
        ("tile=16 N=8 1 GFLOPS\ntile=32 N=8 2 GFLOPS", (), "line 2:.*tile=32.*tile=16"),
    ],
)
def test_what_would_take_a_guess_is_refused_with_the_cause(bring, study, given, options, says):
    with pytest.raises(StudyError, match=says):
        bring(given, *options)
    assert not stored_imports(study.results)


@pytest.mark.parametrize(
    ("options", "expected"),
    [((), [("cublas", 21125), ("triton", 19750)]), (("--rate", "Triton"), [("triton", 19750)])],
)
def test_tritons_table_is_read_once_its_unit_is_given(bring, options, expected):
    columns = "m", "kernel", "gflops"
    rows = bring("triton_perf_report.csv", "--unit", "TFLOP/s", *options, columns=columns)
    assert [row[1:] for row in rows if row[0] == 4096] == expected


def test_nvbenchs_times_give_the_rate(bring):
    rows = bring("nvbench_times_only.csv", columns=("kernel", "dtype", "n", "gflops", "seconds"))
    assert rows == [("tiled", "float32", 2048, 8000, pytest.approx(0.002147484))]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("N (pow2),N,Skipped,GPU Time (sec),Batch GPU (sec),Batch\n2^10,1024,No,0.001,0.1,50", ()),
        ("size_m,size_n,size_k,time (ms)\n1024,1024,1024,1", ("--rate", "time (ms)")),
        ("size,copy_ms,kernel_ms\n1024,7,1", ("--rate", "kernel_ms")),
        ("size,Triton-min,Triton,Triton-max\n1024.000000,0.5,1.0,2.0", ("--unit", "ms")),
    ],
)
def test_a_column_of_times_gives_the_rate(bring, text, options):
    assert bring(text, *options, columns=["gflops"]) == [(2147.48,)]


def test_a_name_is_one_kernel_however_its_accents_are_composed(bring):
    rows = bring("kernel,size,gflops\ncaf\u00e9,8,1\ncafe\u0301,16,2")
    assert rows == [("caf\u00e9", 1), ("caf\u00e9", 2)]
