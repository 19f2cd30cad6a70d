"""A kernel's hash, and the released hashes that still stand for the same code."""

import json
import re
import struct
import zipfile

import pytest
from rows import RUN, timing
from studies import REPOSITORY, add_kernel

from gemm_ladder.core.compile.nvrtc import compile_kernel
from gemm_ladder.core.describe import kernels
from gemm_ladder.core.describe.kernels import load_kernels
from gemm_ladder.core.describe.sources import python_code, tokens
from gemm_ladder.core.folders import Study
from gemm_ladder.study.released.hashes import builds, is_current, read_table, released_hashes
from gemm_ladder.study.released.kernels import ARCHIVE
from gemm_ladder.study.results.publish import publish
from gemm_ladder.study.results.rows import Finalist
from gemm_ladder.study.results.staged import StagedRows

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
    kernel = load_kernels(study)["mine"]
    hashes = [kernel.code_hash, *released_hashes(kernel)]
    assert all(is_current(kernel, each) for each in hashes)
    monkeypatch.setattr(kernels, "NVRTC", kernels.NVRTC._replace(version=2))
    assert not any(is_current(load_kernels(study)["mine"], each) for each in hashes)


@pytest.fixture
def released(tmp_path):
    """The released kernels, with the release's tuning winner of a kernel that is in the table."""
    study = Study(tmp_path / "released")
    with zipfile.ZipFile(ARCHIVE) as archive:
        archive.extractall(study.kernels)
    code_hash = released_hashes(load_kernels(study)["blocktile_2d"])[0]
    row = timing("blocktile_2d", 4096, code_hash=code_hash).model_dump()
    winner = Finalist(**row, parameters="blocks_per_sm=4 thread_n=4 tile_n=64", won=True)
    publish(study.results / "h100", [StagedRows(runs=[RUN], rows=[winner])])
    return study


@pytest.mark.parametrize("name", ["naive", "warptile", "add", "tensor_split"])
def test_a_users_copy_of_a_released_kernel_stays_fresh_beside_our_new_headers(
    study, released, name
):
    for path in released.kernels.glob(f"{name}.*"):
        (study.kernels / path.name).write_bytes(path.read_bytes())
    stored = released_hashes(load_kernels(released)[name])[0]
    assert is_current(load_kernels(study)[name], stored)
    rewrite(study.kernels / "include/gemm.cuh", "long long", "long")
    assert not is_current(load_kernels(study)[name], stored)


def machine_code(cubin):
    """The executable sections of the ELF file. The others hold the names of things."""
    start, size, count = struct.unpack_from("<Q10xHH", cubin, 40)
    sections = (struct.unpack_from("<8xQ8xQQ", cubin, start + i * size) for i in range(count))
    code = [cubin[at : at + length] for flags, at, length in sections if flags & 4]
    assert code
    return sorted(code)


def what_runs(kernel):
    """The machine code, its launch, and the launcher's code up to its choice of names."""
    if kernel.offered or kernel.configurations:
        parts = (*kernel.offered, *kernel.configurations.values(), *kernel.winners.values())
        return list(map(what_runs, parts))
    names = {}
    launcher = kernel.launcher_path and python_code(kernel.launcher_path.read_text())
    return (
        kernel.sources and machine_code(compile_kernel(kernel, 90).cubin),
        kernel.description.model_dump(include={"entries", "parameters", "multiple_of"}),
        re.sub(
            r'(?<="id": )\S+|(?<="arg": )\S+',
            lambda name: str(names.setdefault(name[0].strip(",}]"), len(names))),
            json.dumps(launcher),
        ),
    )


def test_the_table_maps_a_hash_only_to_the_same_machine_code(released, tmp_path):
    upgraded = Study(tmp_path)
    upgraded.kernels.symlink_to(REPOSITORY.kernels)
    upgraded.results.symlink_to(released.results)
    table, now = read_table(upgraded.kernels), builds(upgraded)
    then = {released_hashes(kernel)[0]: (key, kernel) for key, kernel in builds(released).items()}
    assert len(table) >= 10
    for old, new in table.items():
        key, kernel = then[old]
        assert now[key].code_hash == new, f"{key} has changed: remove {old} from the table"
        if kernel.name != "cublas":  # test_cublas.py holds it to the released call
            assert what_runs(now[key]) == what_runs(kernel), key
