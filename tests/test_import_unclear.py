"""Logs and tables in which a second number could pass for the size or the rate."""

import itertools
import re
from pathlib import Path

import pytest
from exports import gemm_ladder

from gemm_ladder.core.errors import StudyError
from gemm_ladder.study.describe.sizes import parse_shape
from gemm_ladder.study.importing.sources import read_source
from gemm_ladder.study.importing.store import stored_imports

WIDE = "2048x512x1024"
RATE = "performance: 9120.4 GFLOPS"
BOTH = [("cublas", "1024", 17650.2), ("mine", "1024", 8120.5)]


@pytest.fixture
def read(tmp_path):
    def read(text, size=None, column=""):
        (path := tmp_path / "old.txt").write_text(text)
        source = read_source(path, None, size and parse_shape(size), column)
        assert not [rate.warning for rate in source.rates if rate.warning]
        return sorted((rate.kernel, str(rate.shape), rate.gflops) for rate in source.rates)

    return read


@pytest.mark.parametrize("between", [", ", " ", "\n", ","])
@pytest.mark.parametrize("axes", list(itertools.permutations(["M=2048", "N = 512", "k: 1024"])))
def test_named_axes_may_come_in_any_order_and_on_lines_of_their_own(read, axes, between):
    assert read(f"{between.join(axes)}{between}{RATE}") == [("old", WIDE, 9120.4)]


@pytest.mark.parametrize(
    ("log", "size"),
    [
        (f"M N K =   2048    512   1024, {RATE}", WIDE),
        (f"size (MxKxN): 2048x1024x512, {RATE}", WIDE),
        (f"size: 2048x1024x512 (MxKxN), {RATE}", WIDE),
        (f"(m, k, n) = (2048, 1024, 512): {RATE}", WIDE),
        (f"size: 2048,512,1024 {RATE}", WIDE),
        (f"size: (2048, 512, 1024), {RATE}", WIDE),
        (f"size 2048 512 1024 {RATE}", WIDE),
        (f"M 2048 N 512 K 1024 {RATE}", WIDE),
        (f"size_m=2048 size_n=512 size_k=1,024 {RATE}", WIDE),
        (f"Rows M = 2048\nColumns N = 512\nDepth K = 1024\n{RATE}", WIDE),
        (f"size: 2048/512/1024, {RATE}", WIDE),
        (f"M=N=2048, K=512: {RATE}", "2048x2048x512"),
        (f"Benchmarking sgemm with M=2048, N=512, K=1024\n{RATE}", WIDE),
        (f"M=2048 N=512\nK=1024: {RATE}", WIDE),
        (f"M=2048 N=512 K=1024\n{RATE}. size: (2048).", WIDE),
        (f"tile 128x128x8, 2048x512x1024: {RATE}", WIDE),
        (f"BM=128 BN=128 BK=8 split-k=4 block_k=8 N=2048 {RATE}", "2048"),
        (f"block size: 32, size: 2048, 10 iterations, {RATE}", "2048"),
        (f"sgemm<128x128x8> size: 2 048, {RATE}", "2048"),
        (f"size: 2048x2048, {RATE}", "2048"),
        (f"size: 2048\nbuffer size: 16777216\nL2 size: 6 MB\n{RATE}", "2048"),
        (f"size: 2048\n{RATE}, Size= 17179869184 Ops, WorkgroupSize= 1024 threads/block", "2048"),
        ('{"k": 1024, "m": 2048, "n": 512, "gflops": 9120.4, "peak_gflops": 35580}', WIDE),
        ("M = 2048\nN = 512\nK = 1024\nGFLOPS: 9120.4", WIDE),
    ],
)
def test_a_size_is_told_from_the_numbers_around_it(read, log, size):
    assert read(log) == [("old", size, 9120.4)]


def test_a_cube_is_not_changed_in_one_axis_by_the_next_size(read):
    log = f"m=n=k=128\n{RATE}\nN=256\n{RATE}"
    assert [size for _, size, _ in read(log)] == ["128", "256"]


def test_remarks_do_not_split_a_named_kernel(read):
    log = "kernel: mine\nsmall N=128 5 GFLOPS\nlarge N=256 6 GFLOPS"
    assert read(log) == [("mine", "128", 5), ("mine", "256", 6)]


def test_an_axis_holds_until_it_is_stated_again(read):
    log = f"M = 64\nN = 32\nK = 8\n{RATE}\nK = 16\n{RATE}\nsize: 128\n{RATE}"
    assert [size for _, size, _ in read(log)] == ["128", "64x32x16", "64x32x8"]


@pytest.mark.parametrize(
    ("words", "gflops"),
    [
        ("performance: 12 168.6 GFLOPS", 12168.6),
        ("performance: 12\N{NO-BREAK SPACE}168,6 GFLOPS", 12168.6),
        ("mine: 12\N{NARROW NO-BREAK SPACE}168.6 GFLOPS", 12168.6),
        ("12'168.6 GFLOPS", 12168.6),
        ("GFLOPS: 12 168.6", 12168.6),
        ("run 3 168.6 GFLOPS", 168.6),
        ("168.6 GFLOPS", 168.6),
        ("8120.5 \N{PLUS-MINUS SIGN} 35.1 GFLOPS", 8120.5),
        ("8120.5 GFLOPS +/- 35.1 GFLOPS", 8120.5),
        ("8120.5 GFLOPS (8.1 TFLOPS)", 8120.5),
        ("8120.5 GFLOPS (23% of peak)", 8120.5),
        ("8120.5 GFLOPS (23% of 35580 GFLOPS)", 8120.5),
        ("8120.5 GFLOPS / 35580 GFLOPS peak", 8120.5),
        ("peak: 35580 GFLOPS, achieved: 8120.5 GFLOPS", 8120.5),
        ("8120.5 GFLOPS (peak 35580)", 8120.5),
        ("8120.5 GFLOPS (compute bound)", 8120.5),
        ("8120.5 GFLOPS 95 GB/s", 8120.5),
        ("a rate of 8120.5 GFLOPS, no error", 8120.5),
        ("work: 4.2 GFLOP, 8120.5 GFLOP/s", 8120.5),
        ("23.2 GFLOPS/W, 8120.5 GFLOPS", 8120.5),
        ("min: 8000 GFLOPS, median: 8120.5 GFLOPS, max: 8200 GFLOPS", 8120.5),
        ("mine: best 8200 GFLOPS, avg 8120.5 GFLOPS, std 3 GFLOPS", 8120.5),
        ("8120.5 GFLOPS\nBest performance: 8200 GFLOPS\nAverage: 8000 GFLOPS", 8120.5),
    ],
)
def test_a_rate_is_told_from_the_numbers_around_it(read, words, gflops):
    assert read(f"size: 128\nsize: 128 {words}") == [("old", "128", gflops)]


@pytest.mark.parametrize(
    "text",
    [
        "size: 1024, mine: 8120.5 GFLOPS, cuBLAS: 17650.2 GFLOPS",
        "size: 1024, cuBLAS 17650.2 GFLOPS vs mine 8120.5 GFLOPS, speedup 0.46x",
        "N=1024 | mine: 0.26 ms, 8120.5 GFLOPS (46% of cuBLAS) | cuBLAS: 0.12 ms, 17650.2 GFLOPS",
        "N=1024: 8120.5 GFLOPS (mine), 17650.2 GFLOPS (cuBLAS)",
        "n=1024 mine_gflops=8120.5 cublas_gflops=17650.2",
        "kernel: mine\nsize: 1024, performance: 8120.5 GFLOPS (cuBLAS: 17.6502 TFLOPS)",
        "size: 1024\nmine: 0.2645 ms, 8120.5 GFLOPS\ncuBLAS: 0.1217 ms, 17650.2 GFLOPS",
        "size: 1024\n  mine    8120.5 GFLOPS\n  cuBLAS 17650.2 GFLOPS",
        "[12:00:01] mine N=1024 8120.5 GFLOPS\n[12:00:02] cublas N=1024 17650.2 GFLOPS",
        "Matrix Size, Mine GFLOPS, cuBLAS GFLOPS, peak GFLOPS\n1024, 8120.5, 17650.2, 35580",
        "n,mine_ms,cublas_ms,gflops_mine,gflops_cublas\n1024,0.2645,0.1217,8120.5,17650.2",
        "method,n,gflops\nmine,1024,8120.5\ncublas,1024,17650.2",
        "kernel_id,kernel_name,size,gflops\n1,mine,1024,8120.5\n2,cublas,1024,17650.2",
        "kernel,name,size,gflops\n1,mine,1024,8120.5\n2,cublas,1024,17650.2",
    ],
)
def test_each_rate_goes_to_its_own_kernel(read, text):
    assert read(text) == BOTH


def test_rates_are_named_by_their_words_and_not_by_their_places(read):
    log = (
        "size: 1024, mine: 8120.5 GFLOPS, cuBLAS: 17650.2 GFLOPS\n"
        "size: 2048, cuBLAS: 21040.8 GFLOPS, mine: 9433.1 GFLOPS\n"
    )
    assert read(log) == sorted([*BOTH, ("cublas", "2048", 21040.8), ("mine", "2048", 9433.1)])


@pytest.mark.parametrize(
    ("titles", "cells"),
    [
        ("size,achieved_gflops_per_s,peak_gflops", f"{WIDE},9120.4,35580"),
        ("size,Theoretical TFLOP/s,GFLOP/s,% of peak GFLOPS", f"{WIDE},35.6,9120.4,26"),
        ("size,min_gflops,median_gflops,max_gflops", f"{WIDE},9000,9120.4,9200"),
        ("size,gflops_std,gflops_mean,gflops/W", f"{WIDE},3,9120.4,26"),
        ("size,gflop,gflops,tflops", f"{WIDE},2.1,9120.4,9.1"),
        ("size,cublas_gflops,our_gflops", f"{WIDE},20000,9120.4"),
        ("size,min_ms,median_ms,median_gflops", f"{WIDE},0.1,0.2355,9120.4"),
        ("size_m,size_n,size_k,gflops", "2048,512,1024,9120.4"),
        ("m_rows,n,k_inner,gflops", "2048,512,1024,9120.4"),
        ("K dim,M dim,N dim,block_size,gflops", "1024,2048,512,32,9120.4"),
        ("shape (MxKxN),gflops", "2048x1024x512,9120.4"),
        ("shape,gflops", '"(2048, 512, 1024)",9120.4'),
    ],
)
def test_a_tables_size_and_rate_are_told_from_its_other_columns(read, titles, cells):
    assert read(f"kernel,{titles}\ntiled,{cells}\n") == [("tiled", WIDE, 9120.4)]


@pytest.mark.parametrize(
    "text",
    [
        f"\nsize: 2048x512, {RATE}",
        f"\nsize: 2048 x 512, {RATE}",
        f"\nsize: (2048, 512), {RATE}",
        f"size: 2048x512\n{RATE}",
        f"\nM=2048 N=512 {RATE}",
        f"\nM=2048 {RATE}",
        f"\nsize: 2048, K=1024, {RATE}",
        f"\nsize: 2048x2048, K=1024, {RATE}",
        "size,gflops\n2048x512,9120.4",
        "m,n,gflops\n2048,512,9120.4",
        "size,k,gflops\n2048,1024,9120.4",
        "rows,n,gflops\n2048,512,9120.4",
    ],
)
def test_a_partial_size_is_refused_until_the_option_gives_the_whole(read, text):
    for size in (None, "4096"):
        with pytest.raises(StudyError, match=r"line 2:.*2048.*--size"):
            read(text, size)
    assert read(text, WIDE) == [("old", WIDE, 9120.4)]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (f"size: 4k, {RATE}", "'4k'"),
        (f"size: 2^12, {RATE}", r"'2\^12'"),
        (f"size: 16x128x128x64, {RATE}", "16.*--size"),
        (f"128x128x8 2048x512x1024 {RATE}", "128.*2048"),
        ("size: 1024, 8120.5 GFLOPS, 17650.2 GFLOPS", "8120.5.*17650.2"),
        ("size: 1024, 8120.5 / 17650.2 GFLOPS", "17650.2.*8120.5"),
        ("size: 1024, mine: 8120.5, cuBLAS: 17650.2 GFLOPS", "17650.2.*8120.5"),
        ("size: 1024, perf: 8120.5 of 35580 GFLOPS", "35580.*8120.5"),
        ("size: 1024, perf: 8120.5 (max 9000) GFLOPS", "9000.*8120.5"),
        ("size: 1024, 8000-8200 GFLOPS", "8200.*8000"),
        ("size: 1024, GFLOPS: 8120.5 17650.2", "8120.5.*17650.2"),
        ("size: 1024, min: 8000 GFLOPS, max: 8200 GFLOPS", "8000.*8200"),
        ("size: 1024, bs 32 168.6 GFLOPS", "32 168.6"),
        ("size: 1024, 12_168.6 GFLOPS", "GFLOP/s"),
        ("kernel,size,peak_gflops\ntiled,2048,35580", "peak_gflops"),
        ("kernel,size,cublas_gflops\ntiled,2048,20000", "cublas_gflops.*--rate"),
        ("kernel,size,min_gflops,max_gflops\ntiled,2048,1,2", "min_gflops.*max_gflops.*--rate"),
    ],
)
def test_what_can_be_read_two_ways_is_refused_with_the_line(read, text, says):
    with pytest.raises(StudyError, match=f"line 1:.*{says}"):
        read(text)


@pytest.mark.parametrize(
    ("text", "option"),
    [
        ("size,max_gflops\n2048,9433.1", "max_gflops"),
        ("size,Maximum GFLOP/s,time_ms\n2048,9433.1,7.5", "Maximum GFLOP/s"),
        ("size: 2048\nMax performance: 9433.1 GFLOPS", "max"),
    ],
)
def test_a_lone_maximum_may_be_the_peak_so_it_takes_the_option(tmp_path, text, option):
    (path := tmp_path / "old.txt").write_text(text)
    with pytest.raises(StudyError, match=f"line 2:.*--rate '?{option}"):
        read_source(path)
    assert [rate.gflops for rate in read_source(path, rate=option).rates] == [9433.1]


@pytest.mark.parametrize(
    "text",
    [
        "size,max_gflops,min_time_ms\n2048,9433.1,1.821",
        "size,best_gflops\n2048,9433.1",
        "Max performance: 35580 GFLOPS\nsize: 2048, performance: 9433.1 GFLOPS",
    ],
)
def test_a_maximum_that_cannot_be_mistaken_needs_no_option(read, text):
    assert read(text) == [("old", "2048", 9433.1)]


@pytest.mark.parametrize(
    ("text", "dtypes"),
    [
        ("size,precision,gflops\n8,FP16,1\n8,fp32,2\n8,tf32,3", "float16 float32 tf32"),
        ("size,Data type,gflops\n8,torch.bfloat16,1\n8,__half,2\n8,,3", "bfloat16 float16 float32"),
        ("size,precision,gflops\n8,1e-5,1\n8,0.32,2\n8,64,3", "float32 float32 float64"),
        ("size,type,gflops\n8,double,1\n8,tiled,2\n8,double buffered,3", "float64 float32 float32"),
        ("m,n,k,A,GFLOPs\n8,8,8,f16:column,1", "float16"),
        ("size,fp16_tflops,fp32_tflops\n8,2,1", "float16 float32"),
        ("precision: half\nsize: 8, 2 GFLOPS\ndtype=fp32 size: 8, 1 GFLOPS", "float16 float32"),
        ("HGEMM size: 8, 2 GFLOPS\ndouble buffering, size: 8, 1 GFLOPS", "float16 float32"),
    ],
)
def test_a_rate_has_the_type_that_its_file_states(tmp_path, text, dtypes):
    (path := tmp_path / "old.txt").write_text(text)
    assert [rate.dtype for rate in read_source(path).rates] == dtypes.split()


def test_a_spreadsheets_total_is_no_kernel(read):
    assert read("kernel,size,gflops\na,8,1\nTotal,8,1") == [("a", "8", 1)]


def test_the_column_of_rates_can_be_chosen(read):
    table = "kernel,size,cold_gflops,warm_gflops\ntiled,2048,1,2"
    assert read(table, column="Warm GFLOPS") == [("tiled", "2048", 2)]
    with pytest.raises(StudyError, match="cold_gflops, warm_gflops"):
        read(table, column="hot")


def imported(capsys, *rows):
    Path("old.csv").write_text("\n".join(["kernel,size,dtype,gflops", *rows]))
    assert gemm_ladder("import", "old.csv", "--gpu", "RTX 3090") == 0
    return capsys.readouterr().out


def test_the_summary_gives_the_median_of_repeats(study, capsys):
    said = imported(capsys, *(f"tiled,2048,,{gflops}" for gflops in (9400, 9500, 6100)))
    assert "9,400.0" in said and "6,100" not in said


@pytest.mark.parametrize(
    ("dtype", "gflops", "peak"),
    [("", 3558000, "35,600"), ("", 35000, ""), ("float16", 60000, ""), ("bf16", 80000, "71,000")],
)
def test_a_rate_above_its_types_peak_is_stored_with_a_warning(study, capsys, dtype, gflops, peak):
    said = imported(capsys, f"tiled,2048,{dtype},{gflops}")
    ((row,),) = (one.rates for one in stored_imports(study.results))
    assert row.gflops == gflops and peak in row.warning
    assert bool(re.search(f"Warning.*{peak}", said)) == bool(row.warning) == bool(peak)
