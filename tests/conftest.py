import gc
import os

# Before NumPy loads. Its idle threads spin, and the other worker needs that core.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import pytest
from fake_gpu import SEAM
from hypothesis import settings
from jinja2 import Environment
from studies import RTX3090, copy_study
from template_cache import compile_template

from gemm_ladder.core.gpu.interface import NoCardError
from gemm_ladder.study import gpu

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

# These go first, so that the workers end together. The later ones use what test_compile has cached.
LONG = ("code_quality", "compile", "own_kernel", "own_rule", "pipelined", "tuning", "workflow")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.stem.removeprefix("test_") not in LONG)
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
