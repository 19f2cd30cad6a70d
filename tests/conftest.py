import gc
import os

# Before NumPy loads. Its idle threads spin, and the other worker needs that core.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import ml_dtypes  # noqa: F401 (for the tests that compute in bfloat16 and open no card)
import pytest
from fake_gpu import SEAM
from hypothesis import settings
from jinja2 import Environment
from studies import RTX3090, copy_study
from template_cache import compile_template

from gemm_ladder.core.errors import NoCardError
from gemm_ladder.study import gpu

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

# The files whose tests run Snakemake, a compiler or a browser, or render the report. They go first,
# so that the workers end together.
SLOW = """
    a_study_without_copies article as_written basics basics_faults bf16_general claims code_quality
    compile exchange experiments_of_auto fused_split halves halves_on_host init_and_new installed
    jobs kernels_on_host machine_faults machines own_kernel own_rule pipelined programs readme
    release report report_bytes report_of_rungs rivals sensors slurm strided_kernels tensor_split
    training try_and_info tuning upgrade vectors_on_host web_page workflow
""".split()  # noqa: SIM905 (a line for each would fill a screen)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.stem.removeprefix("test_") in SLOW or item.get_closest_marker("gpu"):
            item.add_marker(pytest.mark.slow)
    items.sort(key=lambda item: not item.get_closest_marker("slow"))
    marks = [pytest.mark.xdist_group("gpu")]  # one at a time on the card
    try:
        gpu.find_card()
    except NoCardError as reason:
        marks.append(pytest.mark.skip(reason=str(reason)))
    for item in items:
        if item.get_closest_marker("gpu"):
            for mark in marks:
                item.add_marker(mark)


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks through all that has been imported


@pytest.fixture(scope="session", autouse=True)
def cache_of_our_own(tmp_path_factory, worker_id):
    """Compiles afresh in each run of the tests, and leaves the user's cache alone."""
    base = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str((base if worker_id == "master" else base.parent) / "c"))
        patch.setattr(Environment, "compile", compile_template)
        yield


@pytest.fixture
def study(tmp_path, monkeypatch):
    root = tmp_path / "my study"
    root.mkdir()
    monkeypatch.chdir(root)
    return copy_study(root)


@pytest.fixture
def fake_card(monkeypatch):
    """Puts the fake's RTX 3090 into this process."""
    for name, function in SEAM.items():
        monkeypatch.setattr(gpu, name, function)
    monkeypatch.setenv("FAKE_CARD", RTX3090)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.fixture
def torch():
    """For a test on the card."""
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch was built without CUDA")
    return torch
