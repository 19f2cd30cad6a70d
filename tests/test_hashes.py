"""What a kernel's hash follows, and what it does not."""

import pytest
from studies import add_kernel

from gemm_ladder.core.describe import kernel
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.describe.sources import tokens

CUBLAS = "rivals/cublas.py"


def rewrite(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("file", "old", "new", "changes"),
    [
        ("mine.cu", "acc = 0.0f", "acc = 0.f", True),
        ("include/gemm.cuh", "long long", "long", True),
        ("mine.yaml", "tile_m: ", "tile_m: 1", True),
        ("mine.yaml", "cdiv(m, tile_m)", "cdiv(m + 1, tile_m)", True),
        (CUBLAS, "true_fp32_mode()", "0", True),
        ("mine.yaml", "title: ", "title: Very ", False),
        ("mine.yaml", "cdiv(m, tile_m)", "cdiv( m,tile_m )", False),
        ("include/float4.cuh", "float4", "int4", False),
        ("include/gemm.cuh", "// ", "// Note: ", False),
        ("mine.cu", "acc = 0.0f", "acc/* the sum */\n=0.0f", False),
        ("mine.cu", "\n", "\r\n", False),
        (CUBLAS, '"""The', '# A remark.\n"""Not the', False),
        (CUBLAS, "true_fp32_mode()", "\n true_fp32_mode( )\n", False),
    ],
)
def test_the_hash_follows_the_code_and_nothing_else(study, file, old, new, changes):
    add_kernel(study, "mine")
    name = "cublas" if file == CUBLAS else "mine"
    before = load_kernels(study)[name].code_hash
    rewrite(study.kernels / file, old, new)
    assert (load_kernels(study)[name].code_hash != before) == changes


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("a + ++b", "a++ + b"),
        ("#define F(x) x", "#define F (x) x"),
        ("#define A 1\n+ 2", "#define A 1 + 2"),
        ('asm("a // b")', 'asm("a // c")'),
        ('asm("a  b")', 'asm("a b")'),
        ("1'000; a; 1'000", "1'000; b; 1'000"),
        ('R"(" // a)"', 'R"(" // b)"'),
    ],
)
def test_what_only_looks_like_layout_or_a_comment_counts(one, other):
    assert tokens(one) != tokens(other)


def test_a_files_place_does_not_count(study):
    add_kernel(study, "mine")
    before = load_kernels(study)["mine"].code_hash
    (folder := study.kernels / "drafts").mkdir()
    rewrite(study.kernels / "mine.cu", "gemm.cuh", "common.cuh")
    (study.kernels / "include/gemm.cuh").rename(folder / "common.cuh")
    for path in list(study.kernels.glob("mine.*")):
        path.rename(folder / path.name)
    assert load_kernels(study)["mine"].code_hash == before


def test_a_new_version_of_the_launching_code_makes_every_earlier_hash_stale(study, monkeypatch):
    add_kernel(study, "mine")
    before = load_kernels(study)["mine"].code_hash
    monkeypatch.setattr(kernel, "NVRTC", kernel.NVRTC._replace(version=2))
    assert load_kernels(study)["mine"].code_hash != before
