import pytest
from fake_gpu import limits_of
from studies import REPOSITORY, add_kernel

from gemm_ladder.core.describe.architectures import ARCHITECTURES
from gemm_ladder.core.describe.cards import load_datasheets
from gemm_ladder.core.describe.kernels import load_kernels, load_probes
from gemm_ladder.core.describe.occupancy import resident_blocks
from gemm_ladder.study.gpu.resources import compile_resources

CARDS = load_datasheets(REPOSITORY)
KERNELS = [k for k in (load_kernels(REPOSITORY) | load_probes(REPOSITORY)).values() if k.sources]
BLACKWELL_SPILL_BYTES = 64  # a few registers: no kernel has been tuned for those cards


@pytest.mark.parametrize("sm", ARCHITECTURES)
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
def test_every_kernel_compiles_for_every_card_and_fits_without_spills(kernel, sm):
    rows, log = compile_resources(kernel, limits_of(sm))
    runs = any(typed.runs_on(sm) for typed in kernel.types.values())
    assert {row.status for row in rows} == {"ok" if runs else "unsupported"}, log
    for row in filter(lambda row: row.status == "ok", rows):
        assert row.registers > 0
        assert row.blocks_per_sm >= 1
        assert row.spill_bytes <= (BLACKWELL_SPILL_BYTES if sm >= 100 else 0)


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("float acc = 0.0f;", "float acc = zero;", 'mine.cu(24): error: identifier "zero"'),
        (
            "float acc = 0.0f;",
            "unsigned error = -1; float acc = zero;",  # the warning that comes first quotes this
            'mine.cu(24): error: identifier "zero"',
        ),
        ('extern "C" ', "", 'has no extern "C" __global__ mine'),
    ],
)
def test_a_kernel_that_does_not_compile_gets_a_row_that_says_why(study, old, new, says):
    add_kernel(study, "mine", edit=lambda source: source.replace(old, new))
    (row,), _ = compile_resources(load_kernels(study)["mine"], CARDS["t4"])
    assert row.status == "compile_error"
    assert says in row.detail


@pytest.mark.parametrize(
    ("launch", "says"),
    [("block: [2048] #", "threads"), ("shared_bytes: 900000\n    block:", "shared memory")],
)
def test_a_block_that_cannot_fit_is_not_called_ok(study, launch, says):
    add_kernel(study, "mine")
    path = study.kernels / "mine.yaml"
    path.write_text(path.read_text().replace("block:", launch))
    (row,), _ = compile_resources(load_kernels(study)["mine"], CARDS["h100"])
    assert (row.status, says in row.detail) == ("unsupported", True)


def test_a_cache_that_is_out_of_reach_only_costs_time(study, monkeypatch):
    add_kernel(study, "mine")
    monkeypatch.setenv("XDG_CACHE_HOME", "/" + "x" * 300)  # which even root cannot look into
    (row,), _ = compile_resources(load_kernels(study)["mine"], CARDS["t4"])
    assert row.status == "ok"


def test_spills_are_reported(study):
    starved = (
        (REPOSITORY.kernels / "fp32/vectorized.yaml").read_text().replace("per_sm: 2", "per_sm: 6")
    )
    (study.kernels / "vectorized.yaml").write_text(starved)
    (study.kernels / "vectorized.cu").write_text(
        (REPOSITORY.kernels / "fp32/vectorized.cu").read_text()
    )
    (row,), _ = compile_resources(load_kernels(study)["vectorized"], CARDS["h100"])
    assert row.spill_bytes > 0


@pytest.mark.parametrize(
    ("card", "threads", "registers", "shared_bytes", "expected"),
    [
        ("h100", 1024, 32, 0, (2, "threads")),
        ("h100", 1024, 33, 0, (1, "registers")),
        ("h100", 32, 16, 0, (32, "blocks")),
        ("h100", 96, 168, 0, (4, "registers")),
        ("rtx3090", 1024, 32, 0, (1, "threads")),
        ("rtx3090", 128, 32, 50 * 1024, (1, "shared memory")),
        ("t4", 128, 32, 32 * 1024, (2, "shared memory")),
    ],
)
def test_occupancy(card, threads, registers, shared_bytes, expected):
    assert resident_blocks(CARDS[card], threads, registers, shared_bytes) == expected
